//! Notices a file that has lost its name or its bytes. SQLite goes on writing to it, and nobody could
//! read that.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use sqlx::{Connection, SqliteConnection};
use tokio::sync::Mutex;

use super::{
    files::beside,
    rescue,
    run_id::RunId,
    wal::{self, CheckpointMode},
};
use crate::store::error::{Result, StoreError};

/// Without its `.lock` a second server could start, and without its `-shm` a reader in another
/// process would not know which pages are current.
const SUFFIXES: [&str; 4] = ["", "-wal", "-shm", ".lock"];

const WHILE_IN_WAL: &str = "Put it back, and the server goes on by itself. Or stop the server with \
    SIGTERM and let it finish: it saves a whole copy. Do not kill it: recent writes are only in the \
    WAL, because a reader such as `export` is in the way, or the disk has failed.";
const ONCE_FOLDED: &str = "Put it back, and the server goes on by itself. Or stop the server with \
    SIGTERM: the database file that it opened now holds every acknowledged write, and if that file \
    is gone, it saves a copy.";
const WRITTEN_OVER: &str = "Stop the server, and move the -wal file away before you start it again. \
    The writes that the new file lacks are lost.";

/// The first connection and the last. While it is open, SQLite keeps the same WAL, and the system
/// gives no other file the number of one of ours.
pub(super) struct FileGuard {
    files: Vec<(PathBuf, (u64, u64))>,
    state: Mutex<State>,
    run_id: RunId,
}

struct State {
    connection: Option<SqliteConnection>,
    /// What the operator was last told to do.
    advice: &'static str,
}

impl FileGuard {
    pub fn new(connection: SqliteConnection, path: &Path, run_id: RunId) -> io::Result<Self> {
        let identify = |suffix| {
            let file = beside(path, suffix);
            let missing =
                |error| io::Error::other(format!("cannot use {}: {error}", file.display()));
            identity(&file).map_err(missing).map(|identity| (file.clone(), identity))
        };
        let files = SUFFIXES.map(identify).into_iter().collect::<io::Result<_>>()?;
        Ok(Self {
            files,
            state: Mutex::new(State { connection: Some(connection), advice: "" }),
            run_id,
        })
    }

    /// Fails for as long as a file is not under its name, or the database is not ours.
    pub async fn check(&self) -> Result<()> {
        let is_written_over = self.run_id.was_written_over();
        let lost = self.files.iter().find(|file| is_lost(file));
        let mut state = self.state.lock().await;
        let (loss, advice) = if is_written_over {
            (format!("{} was written over while in use", self.files[0].0.display()), WRITTEN_OVER)
        } else if let Some((file, _)) = lost {
            let loss = format!("{} was moved, deleted or replaced while in use", file.display());
            (loss, if state.fold().await { ONCE_FOLDED } else { WHILE_IN_WAL })
        } else {
            state.advice = "";
            return Ok(());
        };
        if advice != state.advice {
            tracing::error!("{loss}. {advice}");
            state.advice = advice;
        }
        Err(StoreError::Unusable(loss))
    }

    /// Saves what would be lost with this connection. Call it after the last commit.
    pub async fn rescue(&self) {
        let [database, wal, ..] = &self.files[..] else { return };
        if self.run_id.was_written_over() || !(is_lost(database) || is_lost(wal)) {
            return;
        }
        let mut state = self.state.lock().await;
        let is_folded = state.fold().await;
        let Some(connection) = &mut state.connection else { return };
        let path = &database.0;
        let saved = if is_lost(database) {
            rescue::save_beside(connection, path).await
        } else if !is_folded {
            rescue::replace(connection, path).await.map(|()| path.clone())
        } else {
            return;
        };
        match saved {
            Ok(copy) => tracing::warn!("saved every acknowledged write in {}", copy.display()),
            Err(error) => tracing::error!("cannot save a copy of {}: {error}", path.display()),
        }
    }

    /// The last connection folds the WAL into the database and removes it.
    pub async fn close(&self) {
        let Some(connection) = self.state.lock().await.connection.take() else { return };
        if self.run_id.was_written_over() {
            // Our WAL must stay out of that file, so the connection stays open until the process ends.
            std::mem::forget(connection);
        } else {
            let _ = connection.close().await;
        }
    }
}

impl State {
    /// Moves all commits from the WAL, which only the open connections may still reach, into the
    /// database. Returns whether it did.
    async fn fold(&mut self) -> bool {
        let Some(connection) = &mut self.connection else { return false };
        wal::checkpoint(connection, CheckpointMode::Truncate, Duration::ZERO).await.unwrap_or(false)
    }
}

fn is_lost((file, known): &(PathBuf, (u64, u64))) -> bool {
    identity(file).ok() != Some(*known)
}

/// By its name alone: opening the file and closing it again would drop SQLite's locks. And only the
/// inode is asked for, since a look at a file's times makes Linux sync them with its next write.
#[cfg(target_os = "linux")]
fn identity(path: &Path) -> io::Result<(u64, u64)> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};
    match statx(CWD, path, AtFlags::empty(), StatxFlags::INO) {
        Ok(file) => Ok((makedev(file.stx_dev_major, file.stx_dev_minor), file.stx_ino)),
        // Older container profiles do not allow `statx`.
        Err(rustix::io::Errno::NOSYS) => identity_by_metadata(path),
        Err(error) => Err(error.into()),
    }
}

#[cfg(all(unix, not(target_os = "linux")))]
use identity_by_metadata as identity;

#[cfg(unix)]
fn identity_by_metadata(path: &Path) -> io::Result<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    std::fs::metadata(path).map(|file| (file.dev(), file.ino()))
}

/// Windows does not let an open database be deleted or renamed.
#[cfg(not(unix))]
fn identity(path: &Path) -> io::Result<(u64, u64)> {
    std::fs::metadata(path).map(|_| (0, 0))
}
