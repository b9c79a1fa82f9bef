//! A transaction, for the work that covers a whole database.

use std::ops::{Deref, DerefMut};

use super::{
    changes::Changes,
    columns::Value,
    error::Result,
    reader::{Reader, json_list},
    rows::TagRow,
};
use crate::{
    engine::Version,
    log::{EventRow, Position},
};

/// A [`Reader`] inside a transaction. Its statements have no timeout, because they can take as long
/// as the database is large.
pub(crate) struct Transaction(pub(super) Reader);

/// All events of a damaged game, on every branch of its history.
pub(crate) struct DamagedEvents {
    pub positions: Vec<Position>,
    /// The highest version among those events that can be read.
    pub last_version: Version,
}

impl Transaction {
    /// The rows of `game_tags` for these games.
    pub async fn tags_at(&mut self, keys: &[i64]) -> Result<Vec<TagRow>> {
        let from = format!("game_tags WHERE game {}", self.in_list());
        self.select_rows(&from, &[Value::text(&json_list(keys))]).await
    }

    pub async fn count_games(&mut self) -> Result<u64> {
        self.count("games").await
    }

    /// Counts the rows of `games` whose creation is missing from the log.
    pub async fn count_games_without_events(&mut self) -> Result<u64> {
        self.count("games WHERE NOT EXISTS (SELECT 1 FROM events WHERE position = games.game)")
            .await
    }

    pub async fn count_tags(&mut self) -> Result<u64> {
        self.count("game_tags").await
    }

    /// Finds a damaged game's events, by a search of the log from the game's creation to its end.
    pub async fn damaged_events(&mut self, key: Position) -> Result<DamagedEvents> {
        // A row that is linked to the game's rows may be one of them, whatever its own `game` says.
        let candidates = "(
            WITH own AS (SELECT position, previous FROM events WHERE position >= $1 AND game = $1)
            SELECT * FROM events WHERE position >= $1 AND (position = $1 OR game = $1 OR previous = $1
                OR position IN (SELECT previous FROM own) OR previous IN (SELECT position FROM own))
        ) AS candidates";
        let mut rows = self.select_events(candidates, &[Value::number(key.0)]).await?;
        let is_damaged_creation = |row: &EventRow| row.position == key.0 && row.decode().is_err();
        rows.retain(|row| row.true_game_key(Some(key)) == key || is_damaged_creation(row));
        let versions = rows.iter().filter_map(|row| Some(row.decode().ok()?.version));
        Ok(DamagedEvents {
            positions: rows.iter().map(|row| Position(row.position)).collect(),
            last_version: versions.max().unwrap_or_default(),
        })
    }

    pub async fn write(&mut self, changes: &Changes) -> Result<()> {
        self.connection.write(changes).await
    }

    pub async fn commit(mut self) -> Result<()> {
        self.connection.execute("COMMIT").await
    }
}

impl Deref for Transaction {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.0
    }
}

impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut Reader {
        &mut self.0
    }
}
