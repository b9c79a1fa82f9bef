//! What the rest of the program may ask of a database.

use std::sync::Arc;

use async_trait::async_trait;

use super::{
    changes::Changes,
    derived::{GameRow, HeadRow},
    error::Result,
    queries::{Due, DueGame, GameFilter},
};
use crate::{
    engine::Time,
    log::{OutageRow, Position, Row},
};

/// A connection. Do not hold one for short reads while waiting for anything else.
pub(crate) type Link = Box<dyn Tables>;

#[async_trait]
pub(crate) trait Store: Send + Sync {
    /// After any error, drop it and take a new one.
    fn appender(&self) -> Arc<dyn Appender>;
    async fn reader(&self, lane: Lane) -> Result<Link>;
    /// Sees one moment of the database, takes as long as it needs, and holds up no server.
    async fn snapshot(&self) -> Result<Link>;
    /// A transaction that keeps all other writers out, and is undone unless it is committed.
    async fn exclusive(&self) -> Result<Link>;
    /// How many events `games` may lag behind the log. Zero if other processes load from it.
    fn most_lag_events(&self) -> usize;
    /// Whether no other server was running when this one opened the database.
    fn was_alone(&self) -> bool;
    /// Calls `wake` when another process may have appended. It is a hint, and can miss some.
    async fn listen(&self, wake: &(dyn Fn() + Sync));
    async fn close(&self);
}

/// Each has connections of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lane {
    Callers,
    /// The writer's loads, and the sweeps.
    Service,
}

/// The writer's way to the log. Where no other process can append, there is never a `Tip`.
#[async_trait]
pub(crate) trait Appender: Send + Sync {
    /// Resolves when it is safe to decide, which may be while a commit is still under way.
    /// A claim lasts until the next commit, and only that commit proves that it held.
    async fn claim(&self) -> Result<Option<Tip>>;
    /// The same without a claim, for reads.
    async fn latest(&self) -> Result<Option<Tip>>;
    /// Makes the changes durable, or fails with an unknown outcome.
    async fn commit(&self, changes: &Changes) -> Result<()>;
}

/// Where other processes have left the log.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tip {
    pub head: HeadRow,
    pub outages: usize,
    /// By a clock that all processes share.
    pub now: Time,
}

/// What the tables say about an id, none of it checked.
pub(crate) struct Named {
    pub id: String,
    /// The position and kind of an event that has the id.
    pub event: Option<(i64, i64)>,
    /// The row for that event or, without one, a row that has the id.
    pub row: Option<GameRow>,
}

/// Rows of `events`, to be unpacked while the database reads the next page.
pub(crate) struct Page {
    /// `None` if there are no rows.
    pub last: Option<Position>,
    pub rows: Box<dyn FnOnce() -> Result<Vec<Row>> + Send>,
}

/// The queries. Rows of `events` come in order of position.
#[async_trait]
pub(crate) trait Tables: Send {
    fn format(&self) -> i64;

    /// The row of `head`, and the last position in `events` or `lost_positions`.
    async fn ends(&mut self) -> Result<(Option<HeadRow>, Position)>;
    /// The first and last of each range.
    async fn lost_positions(&mut self) -> Result<Vec<(i64, i64)>>;
    async fn outages(&mut self) -> Result<Vec<OutageRow>>;
    async fn page_after(&mut self, after: Position, limit: usize) -> Result<Page>;
    /// The same rows and, from the same moment, the earlier creations of their games.
    async fn page_with_creations(&mut self, after: Position, limit: usize) -> Result<Vec<Row>>;
    async fn rows_at(&mut self, positions: &[i64]) -> Result<Vec<Row>>;
    /// These rows, and all that `previous` leads to from them.
    async fn chains(&mut self, lasts: &[i64]) -> Result<Vec<Row>>;
    /// The rows that name this game or are linked to one that does. Searches the log to its end.
    async fn strays(&mut self, key: Position) -> Result<Vec<Row>>;

    /// At least one answer for each id, all from one moment.
    async fn look_up(&mut self, ids: &[&str]) -> Result<Vec<Named>>;
    async fn games_at(&mut self, keys: &[i64]) -> Result<Vec<GameRow>>;
    /// The game, tag and status of each row.
    async fn tags_at(&mut self, keys: &[i64]) -> Result<Vec<(i64, String, i64)>>;
    /// Games created before `before`, newest first. The search follows the first tag.
    async fn list(
        &mut self,
        filter: &GameFilter,
        before: Position,
        limit: usize,
    ) -> Result<Vec<GameRow>>;
    /// Games whose time is at most `until`, soonest first, from after a time and a key.
    async fn due(
        &mut self,
        due: Due,
        until: Time,
        after: (i64, i64),
        limit: usize,
    ) -> Result<Vec<DueGame>>;

    async fn count(&mut self, from: &'static str) -> Result<u64>;
    /// What the database finds wrong with its own pages and indexes.
    async fn file_problems(&mut self) -> Result<Vec<String>>;

    /// For an exclusive transaction, as are the next two.
    async fn write(&mut self, changes: &Changes) -> Result<()>;
    /// Empties `games` and `game_tags`, but may keep the rows that mark a game as damaged.
    async fn clear_derived(&mut self, keeps_marks: bool) -> Result<()>;
    async fn commit(&mut self) -> Result<()>;
}
