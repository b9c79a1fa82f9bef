//! What a database must do for the service. `sqlite/` and `postgres/` implement these two traits.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use super::{
    access_mode::AccessMode, changes::Changes, error::Result, reader::Reader, rows::HeadRow,
    transaction::Transaction,
};
use crate::engine::Time;

/// The connections in each [`ReaderPool`].
pub(super) const POOL_CONNECTIONS: usize = 3;
/// A reader that has waited this long for a connection gives up.
pub(super) const POOL_WAIT_TIMEOUT: Duration = Duration::from_secs(10);

/// An open database.
#[async_trait]
pub(crate) trait Store: Send + Sync {
    /// A new appender for the writer. After any error, drop it and take another.
    fn appender(&self) -> Arc<dyn Appender>;

    /// Takes a connection from a pool. Do not hold it while waiting for anything else.
    async fn reader(&self, pool: ReaderPool) -> Result<Reader>;

    /// Begins a transaction. One for reading sees a snapshot, and holds up no server. One for
    /// writing keeps all other writers out, and is rolled back unless it is committed.
    async fn begin(&self, access: AccessMode) -> Result<Transaction>;

    /// Checks that the database is still there. If it is shared, also says where its log ends.
    async fn log_end(&self) -> Result<Option<LogEnd>>;

    fn sharing(&self) -> Sharing;

    /// Does the database's own upkeep, and never ends. It calls `on_append` when another process
    /// may have appended. That is only a hint, and can miss some.
    async fn run_in_background(&self, on_append: &(dyn Fn() + Sync));

    /// Saves what `close` would lose because a file was deleted while in use. That can take as long
    /// as a backup.
    async fn rescue(&self) {}

    async fn close(&self);
}

/// The writer's connection to the log.
#[async_trait]
pub(crate) trait Appender: Send + Sync {
    /// Call this once, first. An appender never reconnects, because after a failover the same
    /// address can lead to another log.
    async fn connect(&self) -> Result<()>;

    /// Keeps other writers out until the next commit, and says where they have left the log. Only
    /// that commit proves that the lock was held. An exclusive database has nothing to do or say.
    async fn lock(&self) -> Result<Option<LogEnd>>;

    /// Makes the changes durable. After an error, they may or may not have been written.
    async fn commit(&self, changes: &Changes) -> Result<()>;
}

/// Whether other processes can append to the log. `service/sharing.rs` says what follows from that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    /// Only this process writes, as with SQLite.
    Exclusive {
        /// The most events that a start after a crash should have to read again.
        max_lag_events: usize,
    },
    /// Any number of replicas take turns to write, as with PostgreSQL.
    Shared {
        /// No other replica was serving when this one opened the database.
        is_first_replica: bool,
    },
}

/// The two pools of connections for reading. Callers' reads cannot hold up the service's own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReaderPool {
    Callers,
    /// For the writer's loads, and for the chores.
    Service,
}

/// Where the log of a shared database ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LogEnd {
    pub head: HeadRow,
    /// The number of outages.
    pub outages: usize,
    /// The database's time, which all replicas go by.
    pub now: Time,
}
