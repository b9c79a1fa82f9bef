//! The log and its derived tables, in SQLite or PostgreSQL. Knows SQL and the stored forms of
//! events, and nothing of callers or of when to write.
//!
//! `backend.rs` says what a database must do, and `sqlite/` and `postgres/` do it. The SQL is
//! written once for both: `statements.rs` writes, and `reader/` reads.

mod access_mode;
mod backend;
mod changes;
mod columns;
mod connection;
mod dialect;
mod error;
mod location;
mod postgres;
mod reader;
mod rebuild;
mod rows;
mod schema;
pub(crate) mod sqlite;
mod statements;
mod tail;
mod transaction;

use std::sync::Arc;

pub(crate) use access_mode::AccessMode;
#[cfg(test)]
pub(crate) use backend::LogEnd;
pub(crate) use backend::{Appender, ReaderPool, Sharing, Store};
pub(crate) use changes::{Changes, SMALL_COMMIT_ROWS, SaveScope};
pub(crate) use error::{OpenError, Result, StoreError};
pub(crate) use location::Location;
pub(crate) use reader::{
    DueTime, GameLookup, IndexFilter, LoadedGame, LogScan, MIN_OUTAGES_TO_EXPIRE, PAGE_ROWS,
    ProgressCallback, Reader,
};
pub(crate) use rebuild::{OnDamage, finish_rebuild, rebuild_derived, save_replayed};
pub(crate) use rows::{GameRow, HeadRow, TagRow, label_tag, tags_of, user_tag};
pub(crate) use schema::FORMAT;
pub(crate) use tail::{LogTail, Watermark, begin_right_after};
pub(crate) use transaction::{DamagedEvents, Transaction};

use self::{
    postgres::{PostgresStore, Purpose},
    sqlite::SqliteStore,
};

/// Opens a database. For writing, it is first migrated, and its derived tables are made valid.
pub(crate) async fn open(
    location: &Location,
    access: AccessMode,
    progress: ProgressCallback<'_>,
) -> Result<Arc<dyn Store>, OpenError> {
    let purpose = if access == AccessMode::Read { Purpose::Read } else { Purpose::Write };
    open_for(purpose, location, progress).await
}

/// Brings a database to this release's format, even while replicas of an earlier release use it.
pub(crate) async fn migrate(
    location: &Location,
    progress: ProgressCallback<'_>,
) -> Result<(), OpenError> {
    let store = open_for(Purpose::Migrate, location, progress).await?;
    store.close().await;
    Ok(())
}

async fn open_for(
    purpose: Purpose,
    location: &Location,
    progress: ProgressCallback<'_>,
) -> Result<Arc<dyn Store>, OpenError> {
    let store: Arc<dyn Store> = match location {
        Location::Sqlite(path) => Arc::new(SqliteStore::open(path, purpose.access()).await?),
        Location::Postgres(url) => Arc::new(PostgresStore::open(&url.hosts, purpose).await?),
    };
    if purpose != Purpose::Read {
        rebuild::rebuild_if_invalid(&*store, progress).await?;
        rebuild::store_missing_alive_time(&*store).await?;
    }
    Ok(store)
}
