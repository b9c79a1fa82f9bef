//! Helpers for the subcommands that work on a database directly, with no server.

use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::terminal::with_progress;
use crate::store::{self, AccessMode, Location, ProgressCallback, Store};

/// Opens a database for writing, runs the work on it with a progress bar, and closes it.
pub(super) async fn with_store<T>(
    location: &Location,

    work: impl AsyncFnOnce(&dyn Store, ProgressCallback) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    with_progress(async |progress: ProgressCallback| {
        let store = store::open(location, AccessMode::Write, progress).await;
        let store = store.with_context(|| format!("cannot use the database {location}"))?;
        let result = work(&*store, progress).await;
        store.close().await;
        result
    })
    .await
}

/// Fails if a SQLite file is missing. Opening a mistyped path for writing would create a database.
pub(super) fn check_file_exists(location: &Location) -> anyhow::Result<()> {
    if let Location::Sqlite(path) = location {
        ensure!(path.exists(), "there is no database {}", path.display());
    }
    Ok(())
}

/// The file that an argument names. `None` for `-`, which means standard input or output.
pub(super) fn named_file(argument: Option<PathBuf>) -> Option<PathBuf> {
    argument.filter(|path| path.as_os_str() != "-")
}
