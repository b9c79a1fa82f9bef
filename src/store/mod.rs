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

/// For writing, also makes the derived tables again if an upgrade or an edit has left them unfit.
pub(crate) async fn open(
    location: &Location,
    access: AccessMode,
    progress: ProgressCallback<'_>,
) -> Result<Arc<dyn Store>, OpenError> {
    let store: Arc<dyn Store> = match location {
        Location::Sqlite(path) => Arc::new(sqlite::SqliteStore::open(path, access).await?),
        Location::Postgres(address) => {
            Arc::new(postgres::PostgresStore::open(&address.options, access).await?)
        }
    };
    if access == AccessMode::Write {
        derive::rebuild_if_invalid(&*store, progress).await?;
        derive::store_missing_alive_time(&*store).await?;
    }
    Ok(store)
}

/// Brings a database to this release's format, also while replicas of an earlier release use it.
pub(crate) async fn migrate(
    location: &Location,
    progress: ProgressCallback<'_>,
) -> Result<(), OpenError> {
    if let Location::Postgres(address) = location {
        postgres::migrate_now(&address.options).await?;
    }
    let store = open(location, AccessMode::Write, progress).await?;
    store.close().await;
    Ok(())
}
