//! The log and its derived tables. Knows the log's forms, and no protocol.
//!
//! `contract` says what a database must do, and `sqlite` and `postgres` do it. The other files
//! hold the SQL, which is the same for both.

mod backend;
mod changes;
mod columns;
mod derive;
mod error;

mod location;

mod postgres;
mod reader;

mod rows;

mod schema;
pub(crate) mod sqlite;
mod tail;
mod transaction;

use std::sync::Arc;

#[cfg(test)]
pub(crate) use backend::LogEnd;
pub(crate) use backend::{Appender, ReaderPool, Sharing, Store};
pub(crate) use changes::{Changes, SMALL_COMMIT_ROWS, SaveScope};
pub(crate) use derive::{finish_rebuild, rebuild_derived, save_replayed};
pub(crate) use error::{OpenError, Result, StoreError};
pub(crate) use location::Location;
pub(crate) use reader::Reader;
pub(crate) use reader::lists::{DueTime, GameFilter};
pub(crate) use reader::load::{GameLookup, LoadedGame};
pub(crate) use reader::outages::MIN_OUTAGES_TO_EXPIRE;
pub(crate) use reader::scan::{LogScan, PAGE_ROWS, ProgressCallback};
pub(crate) use rows::{GameRow, HeadRow, TagRow, label_tag, tags_of, user_tag};
pub(crate) use schema::{AccessMode, FORMAT};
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
        Location::Postgres(url) => Arc::new(PostgresStore::open(&url.options, purpose).await?),
    };
    if purpose != Purpose::Read {
        derive::rebuild_if_invalid(&*store, progress).await?;
        derive::store_missing_alive_time(&*store).await?;
    }
    Ok(store)
}
