//! Notices a file that has lost its name. SQLite goes on writing to it, and nobody could read that.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use sqlx::{Connection, SqliteConnection};
use tokio::sync::Mutex;

use super::files::beside;
use crate::store::error::{Result, StoreError};

/// The first connection and the last. While it is open, SQLite keeps the same WAL, and the system
/// gives no other file the number of one of ours.
pub(super) struct Anchor {
    link: Mutex<Option<SqliteConnection>>,
    files: Vec<(PathBuf, (u64, u64))>,
    /// Once set it stays, since a new connection would mix the old files with the new.
    loss: OnceLock<String>,
}

impl Anchor {
    pub fn new(link: SqliteConnection, path: &Path) -> io::Result<Self> {
        let identify = |suffix| {
            let file = beside(path, suffix);
            let missing =
                |error| io::Error::other(format!("cannot use {}: {error}", file.display()));
            identity(&file).map_err(missing).map(|identity| (file.clone(), identity))
        };
        // Without its lock file, a second server could start.
        let files = ["", "-wal", ".lock"].map(identify).into_iter().collect::<io::Result<_>>()?;
        Ok(Self { link: Mutex::new(Some(link)), files, loss: OnceLock::new() })
    }

    pub async fn check(&self) -> Result<()> {
        let lost = self.files.iter().position(|(file, known)| identity(file).ok() != Some(*known));
        if let Some(lost) = lost.filter(|_| self.loss.get().is_none()) {
            let advice = match lost {
                0 => {
                    "stop the server, move its -wal file away, and put the database back or restore it"
                }
                _ => "restart the server",
            };
            let loss = format!(
                "{} was deleted or replaced while in use; {advice}",
                self.files[lost].0.display()
            );
            if self.loss.set(loss).is_ok()
                && let Some(link) = self.link.lock().await.as_mut()
            {
                // Earlier commits are in a WAL that only the open connections can still reach.
                sqlx::raw_sql("PRAGMA wal_checkpoint(FULL)").execute(link).await?;
            }
        }
        self.loss.get().map_or(Ok(()), |loss| Err(StoreError::Unfit(loss.clone())))
    }

    /// The last connection folds the WAL into the database and removes it.
    pub async fn close(&self) {
        if let Some(link) = self.link.lock().await.take() {
            let _ = link.close().await;
        }
    }
}

/// By its name alone: opening the file and closing it again would drop SQLite's locks.
#[cfg(unix)]
fn identity(path: &Path) -> io::Result<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).map(|file| (file.dev(), file.ino()))
}

/// Windows does not let an open database be deleted or renamed.
#[cfg(not(unix))]
fn identity(path: &Path) -> io::Result<(u64, u64)> {
    fs::metadata(path).map(|_| (0, 0))
}
