//! Saves a database that only an open connection can still read whole, because a file was deleted.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use sqlx::SqliteConnection;

use super::files::{PRIVATE_MODE, create_like, mode_of, owner_of, sync_folder_of, with_suffix};
use crate::store::error::{OpenError, Result};

/// Puts a copy in place of the database file, which is incomplete without its WAL.
pub(super) async fn replace(
    connection: &mut SqliteConnection,
    path: &Path,
) -> Result<(), OpenError> {
    let copy = write_copy(connection, path, mode_of(&fs::metadata(path)?)).await?;
    // These describe the old file, which a reader may still have open.
    remove_if_present(&with_suffix(path, "-wal"))?;
    remove_if_present(&with_suffix(path, "-shm"))?;
    fs::rename(copy, path)?;
    Ok(sync_folder_of(path)?)
}

/// Saves a copy under a new name, which it returns. The old name may be meant for another file.
pub(super) async fn save_beside(
    connection: &mut SqliteConnection,
    path: &Path,
) -> Result<PathBuf, OpenError> {
    let copy = write_copy(connection, path, PRIVATE_MODE).await?;
    let saved = with_suffix(path, &format!(".rescued-{}", uuid::Uuid::now_v7().simple()));
    fs::rename(copy, &saved)?;
    sync_folder_of(path)?;
    Ok(saved)
}

async fn write_copy(
    connection: &mut SqliteConnection,
    path: &Path,
    mode: u32,
) -> Result<PathBuf, OpenError> {
    let copy = with_suffix(path, ".rescuing");
    remove_if_present(&copy)?;
    let file = create_like(&copy, &owner_of(path)?, mode)?;
    sqlx::query("VACUUM INTO $1").bind(copy.to_string_lossy()).execute(connection).await?;
    file.sync_all()?;
    Ok(copy)
}

fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
