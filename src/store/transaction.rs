//! What work on a whole database needs, beyond reading it.

use std::ops::{Deref, DerefMut};

use super::{
    changes::Changes,
    error::Result,
    reader::{Reader, list, number, text},
    rows::TagRow,
};
use crate::{
    engine::Version,
    log::{EventRow, Position},
};

/// A connection whose statements may take as long as the database is large.
pub(crate) struct Transaction(pub(super) Reader);

/// All events of a damaged game, on every branch of its history.
pub(crate) struct DamagedEvents {
    pub positions: Vec<Position>,
    /// The highest version among those that can be read.
    pub last_version: Version,
}

impl Transaction {
    pub async fn tags_at(&mut self, keys: &[i64]) -> Result<Vec<TagRow>> {
        let from = format!("game_tags WHERE game {}", self.in_list());
        self.rows(&from, &[text(&list(keys))]).await
    }

    /// The positions of a damaged game's rows, every branch of them, and its highest version.
    /// It searches the log from the game's creation to its end.
    pub async fn damaged_events(&mut self, key: Position) -> Result<DamagedEvents> {
        // A row that is linked to the game's rows may be one of them, whatever it says.
        let suspects = "(
            WITH own AS (SELECT position, previous FROM events WHERE position >= $1 AND game = $1)
            SELECT * FROM events WHERE position >= $1 AND (position = $1 OR game = $1 OR previous = $1
                OR position IN (SELECT previous FROM own) OR previous IN (SELECT position FROM own))
            ) AS suspects";
        let mut rows = self.events(suspects, &[number(key.0)]).await?;
        let is_broken_creation = |row: &EventRow| row.position == key.0 && row.decode().is_err();
        rows.retain(|row| row.owner(Some(key)) == key || is_broken_creation(row));
        let version = |row: &EventRow| Some(row.decode().ok()?.version);
        let highest = rows.iter().filter_map(version).max().unwrap_or_default();
        let positions = rows.iter().map(|row| Position(row.position)).collect();
        Ok(DamagedEvents { positions, last_version: highest })
    }

    pub async fn write(&mut self, changes: &Changes) -> Result<()> {
        self.connection.write(changes).await
    }

    /// Empties `games` and `game_tags`, but may keep the rows that mark a game as damaged.
    pub async fn clear_derived(&mut self, keeps_marks: bool) -> Result<()> {
        self.connection.execute("DELETE FROM game_tags").await?;
        if keeps_marks {
            self.connection.execute("DELETE FROM games WHERE checksum IS NOT NULL").await
        } else {
            self.connection.execute("DELETE FROM games").await
        }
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
