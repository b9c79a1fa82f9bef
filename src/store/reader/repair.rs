//! Finds a game in the log when its row in `games` is wrong or missing.
//!
//! `events` has no index by game, so this reads the log from the game's creation to its end.

use std::collections::{HashMap, HashSet};

use super::{
    Reader,
    load::{GameLookup, GameToReplay, LoadedGame},
    scan::PAGE_ROWS,
};
use crate::{
    log::{Damage, EventRow, GameId, Position},
    store::{changes::SaveScope, error::Result, rows::GameRow},
};

/// A game whose row cannot be trusted.
pub(in crate::store) struct GameToRepair {
    pub id: GameId,
    pub key: Position,
    /// Its row, if that marks it as damaged.
    pub mark: Option<GameRow>,
}

/// A game's part in a stretch of the log.
#[derive(Default)]
pub(in crate::store) struct EventTally {
    pub last: Position,
    pub events: i64,
    has_ended: bool,
}

/// By the games' keys.
pub(in crate::store) type EventTallies = HashMap<i64, EventTally>;

impl Reader {
    pub(in crate::store) async fn repair(
        &mut self,
        suspects: Vec<GameToRepair>,
    ) -> Result<Vec<LoadedGame>> {
        let (mut found, suspects) = self.confirm_marks(suspects).await?;
        let tails = self.search(&suspects).await?;
        let lead = |GameToRepair { id, key, .. }| {
            let tail = tails.get(&key.0);
            let last = tail.map_or(key, |tail| tail.last);
            GameToReplay { id, key, last, event_count: tail.map_or(1, |tail| tail.events) }
        };
        for replayed in self.replay_all(suspects.into_iter().map(lead).collect()).await? {
            found.push(unless_forked(replayed, &tails));
        }
        Ok(found.into_iter().map(|found| LoadedGame::new(found, Some(SaveScope::Repair))).collect())
    }

    /// Adds the next page of the log to the tails of the games that are `wanted`. Returns where the
    /// page ended, or `None` at the end of the log.
    pub(in crate::store) async fn extend_tails(
        &mut self,
        tails: &mut EventTallies,
        after: Position,
        wanted: impl Fn(i64) -> bool,
    ) -> Result<Option<Position>> {
        let Some(last) = self.page_end(after, PAGE_ROWS).await? else { return Ok(None) };
        for row in self.page(after, last).await?.into_events()? {
            let Position(key) = self.owner(&row).await?;
            if wanted(key) {
                let tail = tails.entry(key).or_default();
                tail.last = Position(row.position);
                tail.events += 1;
                tail.has_ended = row.end_reason.is_some();
            }
        }
        Ok(Some(last))
    }

    /// A mark may be the only sign that a game's last event is missing, so it stands unless the log
    /// is sound as far as the marked row says. Returns the damaged games, and the other suspects.
    async fn confirm_marks(
        &mut self,
        mut all: Vec<GameToRepair>,
    ) -> Result<(Vec<GameLookup>, Vec<GameToRepair>)> {
        let lead = |it: &GameToRepair| Some(GameToReplay::new(it.id.clone(), it.mark.as_ref()?));
        let mut damaged = self.replay_all(all.iter().filter_map(lead).collect()).await?;
        damaged.retain(|found| matches!(found, GameLookup::Damaged(..)));
        all.retain(|suspect| damaged.iter().all(|found| *found.id() != suspect.id));
        Ok((damaged, all))
    }

    async fn search(&mut self, suspects: &[GameToRepair]) -> Result<EventTallies> {
        let mut tails: EventTallies =
            suspects.iter().map(|it| (it.key.0, EventTally::default())).collect();
        let wanted: HashSet<_> = tails.keys().copied().collect();
        let overruled = if suspects.is_empty() { HashSet::new() } else { self.overruled().await? };
        // A marked game may have a second branch, which goes on after the first has ended.
        let may_go_on = |it: &GameToRepair| it.mark.is_some() || overruled.contains(&it.key);
        let is_done =
            |it: &GameToRepair, tails: &EventTallies| tails[&it.key.0].has_ended && !may_go_on(it);
        let mut after = Position(0);
        // Skips the stretches in which none of the games is in progress.
        while let Some(next) =
            suspects.iter().filter(|it| !is_done(it, &tails)).map(|it| it.key).min()
        {
            after = after.max(Position(next.0 - 1));
            match self.extend_tails(&mut tails, after, |key| wanted.contains(&key)).await? {
                Some(last) => after = last,
                None => break,
            }
        }
        Ok(tails)
    }

    async fn owner(&mut self, row: &EventRow) -> Result<Position> {
        let mut linked = None;
        if let Some(previous) = row.previous.filter(|_| !row.is_intact()) {
            linked = self.rows_at(&[previous]).await?.pop().map(|row| Position(row.game));
        }
        Ok(row.owner(linked))
    }
}

/// A chain must hold every event that the search counted for its game.
fn unless_forked(found: GameLookup, tails: &EventTallies) -> GameLookup {
    let GameLookup::Game(chain) = &found else { return found };
    if tails.get(&chain.key().0).is_some_and(|tail| tail.events == found.event_count() as i64) {
        return found;
    }
    let damage = Damage {
        position: chain.last_position(),
        problem: "ends one of two histories of its game",
    };
    GameLookup::Damaged(chain.id().clone(), chain.key(), damage)
}
