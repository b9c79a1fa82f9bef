//! Notices a file that has lost its name. SQLite goes on writing to it, and nobody could read that.

use std::{
    io,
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
        let is_lost = |(file, known): &&(PathBuf, _)| identity(file).ok() != Some(*known);
        if self.loss.get().is_none()
            && let Some((file, _)) = self.files.iter().find(is_lost)
        {
            self.note_loss(file).await?;
        }
        self.loss.get().map_or(Ok(()), |loss| Err(StoreError::Unfit(loss.clone())))
    }

    async fn note_loss(&self, file: &Path) -> Result<()> {
        let (database, _) = &self.files[0];
        let advice = if file == database {
            "stop the server, move its -wal file away, and put the database back or restore it"
        } else {
            "restart the server"
        };
        let loss = format!("{} was deleted or replaced while in use; {advice}", file.display());
        let is_first = self.loss.set(loss).is_ok();
        if is_first && let Some(link) = self.link.lock().await.as_mut() {
            // Earlier commits are in a WAL that only the open connections can still reach.
            sqlx::raw_sql("PRAGMA wal_checkpoint(FULL)").execute(link).await?;
        }
        Ok(())
    }

    /// The last connection folds the WAL into the database and removes it.
    pub async fn close(&self) {
        if let Some(link) = self.link.lock().await.take() {
            let _ = link.close().await;
        }
    }
}

/// By its name alone: opening the file and closing it again would drop SQLite's locks. And only the
/// inode is asked for, since a look at a file's times makes Linux sync them with its next write.
#[cfg(target_os = "linux")]
fn identity(path: &Path) -> io::Result<(u64, u64)> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};
    let file = statx(CWD, path, AtFlags::empty(), StatxFlags::INO)?;
    Ok((makedev(file.stx_dev_major, file.stx_dev_minor), file.stx_ino))
}

#[cfg(all(unix, not(target_os = "linux")))]
fn identity(path: &Path) -> io::Result<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    std::fs::metadata(path).map(|file| (file.dev(), file.ino()))
}

/// Windows does not let an open database be deleted or renamed.
#[cfg(not(unix))]
fn identity(path: &Path) -> io::Result<(u64, u64)> {
    std::fs::metadata(path).map(|_| (0, 0))
}
