//! Opens a database to read it, whichever release wrote it.

use std::{env, fs, path::Path, sync::Arc};

use anyhow::Context;

use super::partial_file::PartialFile;
use crate::store::{
    self, AccessMode, Location, OpenError, ProgressCallback, Store,
    sqlite::{self, files::PRIVATE_MODE},
};

struct ReadOnlyStore {
    store: Arc<dyn Store>,
    /// The temporary copy that `store` reads, if there is one. It is removed when this is dropped.
    _copy: Option<PartialFile>,
}

/// Runs `read` on a database, which stays as it is. A SQLite file of an earlier format is read
/// through a temporary copy, which is migrated.
pub(super) async fn with_read_only_store<T>(
    location: &Location,
    progress: ProgressCallback<'_>,
    read: impl AsyncFnOnce(&dyn Store) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let opened = open(location, progress).await;
    let opened = opened.with_context(|| format!("cannot use the database {location}"))?;
    let result = read(&*opened.store).await;
    opened.store.close().await;
    result
}

async fn open(
    location: &Location,
    progress: ProgressCallback<'_>,
) -> anyhow::Result<ReadOnlyStore> {
    match (store::open(location, AccessMode::Read, progress).await, location) {
        (Err(OpenError::Older { .. }), Location::Sqlite(path)) => {
            let folder = env::temp_dir();
            let opened = open_migrated_copy(path, &folder, progress).await;
            opened
                .with_context(|| format!("cannot migrate a copy in {} (TMPDIR)", folder.display()))
        }
        (store, _) => Ok(ReadOnlyStore { store: store?, _copy: None }),
    }
}

async fn open_migrated_copy(
    path: &Path,
    folder: &Path,
    progress: ProgressCallback<'_>,
) -> anyhow::Result<ReadOnlyStore> {
    let copy = PartialFile::new(&folder.join("tictactoe"), &fs::metadata(path)?, PRIVATE_MODE)?;
    sqlite::copy(path, &copy.path).await?;
    let location = Location::Sqlite(copy.path.clone());
    store::migrate(&location, progress).await?;
    let store = store::open(&location, AccessMode::Read, progress).await?;
    Ok(ReadOnlyStore { store, _copy: Some(copy) })
}
