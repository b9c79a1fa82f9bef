//! Finds a game's last event by reading through the log, when its row in `games` cannot say.
//!
//! `events` has no index by game, so a search reads the log from the game's creation to its end.

use std::collections::{HashMap, HashSet};

use super::{
    Reader,
    replay::{GameLookup, GameToReplay, LoadedGame},
    scan::PAGE_ROWS,
};
use crate::{
    log::{Damage, EventRow, GameId, Position},
    store::{changes::SaveScope, error::Result, rows::GameRow},
};

/// A game whose row in `games` is missing, wrong or marked as damaged.
pub(super) struct GameToRepair {
    pub id: GameId,
    pub key: Position,
    /// The game's row, if that is marked as damaged.
    pub marked_row: Option<GameRow>,
}

/// What a search has seen of one game's events.
#[derive(Default)]
struct EventTally {
    last_position: Position,
    count: i64,
    has_ended: bool,
}

/// Keyed by the game's key.
type EventTallies = HashMap<i64, EventTally>;

impl Reader {
    /// Replays the games that have events after the checkpoint which their rows lack.
    pub async fn lagging_games(
        &mut self,
        checkpoint: Position,
        last_position: Position,
    ) -> Result<Vec<LoadedGame>> {
        let mut tallies = EventTallies::new();
        let mut after = checkpoint;
        while after < last_position
            && let Some(page_end) = self.tally_page(&mut tallies, after, |_| true).await?
        {
            after = page_end;
        }
        let if_lagging = |row: GameRow| {
            let tally = tallies.get(&row.game)?;
            let mut game = GameToReplay::new(row.checked_id()?, &row);
            if tally.last_position <= game.last_position {
                return None;
            }
            game.last_position = tally.last_position;
            game.event_count += tally.count;
            Some(game)
        };
        let keys = Vec::from_iter(tallies.keys().copied());
        let games = self.games_at(&keys).await?.into_iter().filter_map(if_lagging).collect();
        let replayed = self.replay_all(games).await?.into_iter();
        Ok(replayed.map(|lookup| LoadedGame::new(lookup, Some(SaveScope::Progress))).collect())
    }

    /// Loads games without trusting their rows, which are then to be replaced.
    pub(super) async fn repair(&mut self, mut games: Vec<GameToRepair>) -> Result<Vec<LoadedGame>> {
        let mut lookups = self.take_still_damaged(&mut games).await?;
        let tallies = self.search_log(&games).await?;
        let to_replay = |GameToRepair { id, key, .. }| {
            let tally = tallies.get(&key.0);
            let last_position = tally.map_or(key, |tally| tally.last_position);
            GameToReplay {
                id,
                key,
                last_position,
                event_count: tally.map_or(1, |tally| tally.count),
            }
        };
        for replayed in self.replay_all(games.into_iter().map(to_replay).collect()).await? {
            lookups.push(damaged_if_forked(replayed, &tallies));
        }
        let to_replace = |lookup| LoadedGame::new(lookup, Some(SaveScope::Repair));
        Ok(lookups.into_iter().map(to_replace).collect())
    }

    /// Takes out the marked games that do not replay as far as their rows say. Such a row may be
    /// the only sign that the game's last event is missing, which a search would not notice.
    async fn take_still_damaged(
        &mut self,
        games: &mut Vec<GameToRepair>,
    ) -> Result<Vec<GameLookup>> {
        let as_marked = |game: &GameToRepair| {
            Some(GameToReplay::new(game.id.clone(), game.marked_row.as_ref()?))
        };
        let mut damaged = self.replay_all(games.iter().filter_map(as_marked).collect()).await?;
        damaged.retain(|lookup| matches!(lookup, GameLookup::Damaged(..)));
        games.retain(|game| damaged.iter().all(|lookup| *lookup.id() != game.id));
        Ok(damaged)
    }

    /// Tallies all events of these games. It skips the parts of the log where none is in progress.
    async fn search_log(&mut self, games: &[GameToRepair]) -> Result<EventTallies> {
        let mut tallies: EventTallies =
            games.iter().map(|game| (game.key.0, EventTally::default())).collect();
        if games.is_empty() {
            return Ok(tallies);
        }
        let wanted: HashSet<_> = tallies.keys().copied().collect();
        let overruled = self.overruled_keys().await?;
        // Events can follow an ending: an overrule, or the second branch of a game that was forked.
        let may_go_on =
            |game: &GameToRepair| game.marked_row.is_some() || overruled.contains(&game.key);
        let mut after = Position(0);
        loop {
            let unfinished =
                games.iter().filter(|game| !tallies[&game.key.0].has_ended || may_go_on(game));
            let Some(oldest) = unfinished.map(|game| game.key).min() else { break };
            after = after.max(Position(oldest.0 - 1));
            match self.tally_page(&mut tallies, after, |key| wanted.contains(&key)).await? {
                Some(page_end) => after = page_end,
                None => break,
            }
        }
        Ok(tallies)
    }

    /// Adds the next page of the log to the tallies of the wanted games. Returns where the page
    /// ended, or `None` at the end of the log.
    async fn tally_page(
        &mut self,
        tallies: &mut EventTallies,
        after: Position,
        is_wanted: impl Fn(i64) -> bool,
    ) -> Result<Option<Position>> {
        let Some(page_end) = self.page_end(after, PAGE_ROWS).await? else { return Ok(None) };
        for row in self.page(after, page_end).await?.parse_events()? {
            let Position(key) = self.game_key_of(&row).await?;
            if is_wanted(key) {
                let tally = tallies.entry(key).or_default();
                tally.last_position = Position(row.position);
                tally.count += 1;
                tally.has_ended = row.end_reason.is_some();
            }
        }
        Ok(Some(page_end))
    }

    /// The key of a row's game. If the row fails its checksum, the row before it is asked too.
    async fn game_key_of(&mut self, row: &EventRow) -> Result<Position> {
        let mut linked_game = None;
        if let Some(previous) = row.previous
            && !row.matches_checksum()
        {
            linked_game = self.rows_at(&[previous]).await?.pop().map(|row| Position(row.game));
        }
        Ok(row.true_game_key(linked_game))
    }
}

/// A game whose links lead through fewer events than the search counted has two histories.
fn damaged_if_forked(lookup: GameLookup, tallies: &EventTallies) -> GameLookup {
    let GameLookup::Game(logged_game) = &lookup else { return lookup };
    let tally = tallies.get(&logged_game.key().0);
    if tally.is_some_and(|tally| tally.count == lookup.event_count() as i64) {
        return lookup;
    }
    let position = logged_game.last_position();
    let damage = Damage { position, problem: "ends one of two histories of its game" };
    GameLookup::Damaged(logged_game.id().clone(), logged_game.key(), damage)
}
