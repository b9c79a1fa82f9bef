//! What a database must do. Everything else in this folder is built on these three traits.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use super::{
    changes::Changes, columns::Value, error::Result, reader::Reader, rows::HeadRow,
    schema::AccessMode, transaction::Transaction,
};
use crate::engine::Time;

pub(super) const POOL_CONNECTIONS: usize = 3;
/// A reader that has waited this long for a connection gives up.
pub(super) const POOL_WAIT_TIMEOUT: Duration = Duration::from_secs(10);

#[async_trait]
pub(crate) trait Store: Send + Sync {
    /// After any error, drop it and take a new one.
    fn appender(&self) -> Arc<dyn Appender>;
    /// Do not hold one while waiting for anything else.
    async fn reader(&self, pool: ReaderPool) -> Result<Reader>;
    /// One that reads sees one moment of the database, and holds up no server. One that writes
    /// keeps all other writers out, and is undone unless it is committed.
    async fn begin(&self, access: AccessMode) -> Result<Transaction>;
    /// Where other processes have left the log, if they can append. It also checks that the
    /// database is still there.
    async fn log_end(&self) -> Result<Option<LogEnd>>;
    fn sharing(&self) -> Sharing;

    /// Does the database's own upkeep, and never ends. Calls `wake` when another process may have
    /// appended, which is a hint, and can miss some.
    async fn run_in_background(&self, wake: &(dyn Fn() + Sync));
    /// Saves what `close` would lose, because a file was deleted while in use. It can take as long
    /// as a backup.
    async fn rescue(&self) {}
    async fn close(&self);
}

/// Whether other processes can append to the log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    /// Only this process writes, as with SQLite.
    Exclusive {
        /// The most events that a start after a crash should have to read again.
        max_lag_events: usize,
    },
    /// Any number of replicas write in turn, as with PostgreSQL.
    Shared {
        /// No other replica was serving when this one opened the database.
        is_first_replica: bool,
    },
}

/// Each has connections of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReaderPool {
    Callers,
    /// The writer's loads, and the sweeps.
    Service,
}

/// The writer's way to the log. Where no other process can append, there is never a `Tip`.
#[async_trait]
pub(crate) trait Appender: Send + Sync {
    /// Call it once, first. An appender never connects again, since that could lead to another log.
    async fn connect(&self) -> Result<()>;
    /// Keeps other writers out until the next commit. Only that commit proves that the claim held.
    async fn lock(&self) -> Result<Option<LogEnd>>;
    /// Makes the changes durable, or fails with an unknown outcome.
    async fn commit(&self, changes: &Changes) -> Result<()>;
}

/// Where other processes have left the log.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LogEnd {
    pub head: HeadRow,
    pub outages: usize,
    /// By a clock that all processes share.
    pub now: Time,
}

/// One connection.
#[async_trait]
pub(super) trait SqlConnection: Send {
    fn dialect(&self) -> &'static Dialect;
    /// Runs a query that gives one string of bytes, or null.
    async fn fetch_bytes(
        &mut self,
        sql: String,
        arguments: &[Value<'_>],
    ) -> Result<Option<Vec<u8>>>;
    async fn execute(&mut self, sql: &'static str) -> Result<()>;
    /// Inside a transaction that has begun.
    async fn write(&mut self, changes: &Changes) -> Result<()>;
}

/// The few things that each database's SQL spells in its own way.
pub(super) struct Dialect {
    /// The function that makes a JSON array of its arguments.
    pub array: &'static str,
    /// Joins an expression's values in all rows into one string of bytes.
    pub concat: fn(&str) -> String,
    /// Follows a column, to look it up in its index for each row of a query.
    pub among: fn(&str) -> String,
    /// A table whose column `value` has the items of the JSON array in `$1`.
    pub items: &'static str,
    /// Follows `events.game_id`, so that its index is used.
    pub collation: &'static str,
}
