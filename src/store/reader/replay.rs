//! Reads a game's events by following their `previous` links, and replays them.

use super::{Reader, json_list};
use crate::{
    log::{Damage, EventRecord, EventRow, GameId, LoggedGame, Position},
    store::{changes::SaveScope, columns::Value, error::Result, rows::GameRow},
};

/// Bounds the time and memory of one query for events. A longer game takes several queries.
const MAX_QUERY_EVENTS: i64 = 16_384;

/// What the log says about an id.
#[derive(Debug)]
pub(crate) enum GameLookup {
    /// The id has never been used.
    Absent(GameId),
    Game(LoggedGame),
    /// The game with this key cannot be replayed.
    Damaged(GameId, Position, Damage),
    /// The game was deleted by the event at this position.
    Deleted(GameId, Position),
}

/// The result of a load for one id.
pub(crate) struct LoadedGame {
    pub lookup: GameLookup,
    /// What the game's derived rows were found to lack.
    pub unsaved: Option<SaveScope>,
}

/// A game whose first and last event are known.
pub(super) struct GameToReplay {
    pub id: GameId,
    pub key: Position,
    pub last_position: Position,
    pub event_count: i64,
}

impl GameLookup {
    pub fn id(&self) -> &GameId {
        match self {
            Self::Game(logged_game) => logged_game.id(),
            Self::Absent(id) | Self::Damaged(id, ..) | Self::Deleted(id, _) => id,
        }
    }

    /// How many events were replayed for the game.
    pub fn event_count(&self) -> usize {
        if let Self::Game(logged_game) = self { logged_game.positions().len() } else { 0 }
    }
}

impl LoadedGame {
    /// A damaged game's row is always to be saved, which marks it so that sweeps pass it by.
    pub fn new(lookup: GameLookup, unsaved: Option<SaveScope>) -> Self {
        let is_damaged = matches!(lookup, GameLookup::Damaged(..));
        Self { lookup, unsaved: if is_damaged { Some(SaveScope::Whole) } else { unsaved } }
    }
}

impl GameToReplay {
    pub fn new(id: GameId, row: &GameRow) -> Self {
        let last_position = Position(row.last_position);
        Self { id, key: Position(row.game), last_position, event_count: row.version }
    }
}

impl Reader {
    pub(super) async fn replay_all(
        &mut self,
        mut games: Vec<GameToReplay>,
    ) -> Result<Vec<GameLookup>> {
        let mut replayed = Vec::new();
        while !games.is_empty() {
            replayed.extend(self.replay_some(&mut games).await?);
        }
        Ok(replayed)
    }

    /// Takes out the first game, and each later one that fits in the same query, and replays them.
    pub(super) async fn replay_some(
        &mut self,
        games: &mut Vec<GameToReplay>,
    ) -> Result<Vec<GameLookup>> {
        let games = take_for_one_query(games);
        if games.is_empty() {
            return Ok(Vec::new());
        }
        let last_positions = Vec::from_iter(games.iter().map(|game| game.last_position.0));
        let rows = self.events_leading_to(&last_positions).await?;
        let mut replayed = Vec::new();
        for game in games {
            let mut records = Vec::new();
            let mut unread = walk_back(game.last_position, &rows, &mut records);
            while let Ok(Some(position)) = unread {
                let earlier_rows = self.events_leading_to(&[position.0]).await?;
                unread = walk_back(position, &earlier_rows, &mut records);
            }
            replayed.push(match unread.and_then(|_| replay(&game, records)) {
                Ok(logged_game) => GameLookup::Game(logged_game),
                Err(damage) => GameLookup::Damaged(game.id, game.key, damage),
            });
        }
        Ok(replayed)
    }

    /// These events and those before them in their games, back to the creation or to a version that
    /// is a multiple of `MAX_QUERY_EVENTS`.
    async fn events_leading_to(&mut self, positions: &[i64]) -> Result<Vec<EventRow>> {
        let from = format!(
            "(WITH RECURSIVE chain AS (SELECT * FROM events WHERE position {} UNION ALL
                SELECT events.* FROM chain JOIN events ON events.position = chain.previous
                WHERE chain.previous < chain.position AND chain.version % {MAX_QUERY_EVENTS} <> 0)
            SELECT * FROM chain) AS found",
            self.in_list()
        );
        self.select_events(&from, &[Value::text(&json_list(positions))]).await
    }
}

fn take_for_one_query(games: &mut Vec<GameToReplay>) -> Vec<GameToReplay> {
    let mut total_events = 0;
    let fits = |game: &mut GameToReplay| {
        let fits = total_events == 0 || total_events + game.event_count <= MAX_QUERY_EVENTS;
        if fits {
            total_events += game.event_count.clamp(1, MAX_QUERY_EVENTS);
        }
        fits
    };
    games.extract_if(.., fits).collect()
}

/// Follows one game's links back through `rows`, which are sorted by position, and adds its events
/// to `records`, latest first. Returns the next position if that must come from another query.
fn walk_back(
    mut position: Position,
    rows: &[EventRow],
    records: &mut Vec<EventRecord>,
) -> Result<Option<Position>, Damage> {
    loop {
        let index = rows.binary_search_by_key(&position.0, |row| row.position);
        let row = &rows[index.map_err(|_| Damage { position, problem: "is missing" })?];
        let record = row.decode()?;
        let previous = record.previous.filter(|&previous| previous < position);
        records.push(record);
        match previous {
            Some(previous) if row.version % MAX_QUERY_EVENTS != 0 => position = previous,
            _ => return Ok(previous),
        }
    }
}

/// Replays a game from its records, which are latest first.
fn replay(game: &GameToReplay, mut records: Vec<EventRecord>) -> Result<LoggedGame, Damage> {
    let damage = |problem| Damage { position: game.last_position, problem };
    let creation = records.pop().ok_or(damage("is missing"))?;
    let mut logged_game = LoggedGame::from_creation(&creation)?;
    if *logged_game.id() != game.id || logged_game.key() != game.key {
        return Err(damage("belongs to another game"));
    }
    for record in records.iter().rev() {
        logged_game.replay(record)?;
    }
    Ok(logged_game)
}
