//! Notices when one of the database's files is moved, deleted or overwritten while in use. SQLite
//! would go on committing to a file that no later run could read.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use sqlx::{Connection, SqliteConnection};
use tokio::sync::Mutex;

use super::{
    files::with_suffix,
    rescue,
    run_id::RunId,
    wal::{self, CheckpointMode},
};
use crate::store::error::{Result, StoreError};

/// The guarded files. Without the `.lock` file a second server could start, and without the `-shm`
/// file a reader in another process would not know which pages are current.
const SUFFIXES: [&str; 4] = ["", "-wal", "-shm", ".lock"];
/// How long closing waits for readers. The query of a cancelled chore can outlive its pool.
const CLOSE_WAIT: Duration = Duration::from_secs(1);

const ADVICE_BEFORE_CHECKPOINT: &str = "Put it back, and the server goes on by itself. Or stop the server with \
    SIGTERM and let it finish: it saves a whole copy. Do not kill it: recent writes are only in the \
    WAL, because a reader such as `export` is in the way, or the disk has failed.";
const ADVICE_AFTER_CHECKPOINT: &str = "Put it back, and the server goes on by itself. Or stop the server with \
    SIGTERM: the database file that it opened now holds every acknowledged write, and if that file \
    is gone, it saves a copy.";
const ADVICE_IF_OVERWRITTEN: &str = "Stop the server, and move the -wal file away before you start it again. \
    The writes that the new file lacks are lost.";

/// Holds the first connection to be opened and the last to be closed. While that is open, SQLite
/// keeps the same WAL, and the system gives no other file one of these inode numbers.
pub(super) struct FileGuard {
    files: Vec<GuardedFile>,
    state: Mutex<GuardState>,
    run_id: RunId,
}

struct GuardedFile {
    path: PathBuf,
    identity: FileIdentity,
}

/// A device number and an inode number.
type FileIdentity = (u64, u64);

struct GuardState {
    connection: Option<SqliteConnection>,
    /// What the operator was last told to do.
    advice: &'static str,
}

impl FileGuard {
    pub fn new(connection: SqliteConnection, path: &Path, run_id: RunId) -> io::Result<Self> {
        let identify = |suffix| {
            let file = with_suffix(path, suffix);
            let missing =
                |error| io::Error::other(format!("cannot use {}: {error}", file.display()));
            let identity = identity(&file).map_err(missing)?;
            Ok(GuardedFile { path: file, identity })
        };
        let files = SUFFIXES.map(identify).into_iter().collect::<io::Result<_>>()?;
        Ok(Self {
            files,
            state: Mutex::new(GuardState { connection: Some(connection), advice: "" }),
            run_id,
        })
    }

    /// Fails for as long as a file is not under its name, or the database has been overwritten.
    pub async fn check(&self) -> Result<()> {
        let is_overwritten = self.run_id.was_overwritten();
        let lost = self.files.iter().find(|file| file.is_lost());
        let mut state = self.state.lock().await;
        let (loss, advice) = if is_overwritten {
            (
                format!("{} was written over while in use", self.files[0].path.display()),
                ADVICE_IF_OVERWRITTEN,
            )
        } else if let Some(file) = lost {
            let loss =
                format!("{} was moved, deleted or replaced while in use", file.path.display());
            (
                loss,
                if state.checkpoint_wal().await {
                    ADVICE_AFTER_CHECKPOINT
                } else {
                    ADVICE_BEFORE_CHECKPOINT
                },
            )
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

    /// Saves what would be lost when this connection closes. Call it after the last commit.
    pub async fn rescue(&self) {
        let [database, wal, ..] = &self.files[..] else { return };
        if self.run_id.was_overwritten() || !(database.is_lost() || wal.is_lost()) {
            return;
        }
        let mut state = self.state.lock().await;
        let is_checkpointed = state.checkpoint_wal().await;
        let Some(connection) = &mut state.connection else { return };
        let path = &database.path;
        let saved = if database.is_lost() {
            rescue::save_beside(connection, path).await
        } else if !is_checkpointed {
            rescue::replace(connection, path).await.map(|()| path.clone())
        } else {
            return;
        };
        match saved {
            Ok(copy) => tracing::warn!("saved every acknowledged write in {}", copy.display()),
            Err(error) => tracing::error!("cannot save a copy of {}: {error}", path.display()),
        }
    }

    /// Moves every commit into the database file, and closes the last connection.
    pub async fn close(&self) {
        let Some(mut connection) = self.state.lock().await.connection.take() else { return };
        if self.run_id.was_overwritten() {
            // Our WAL must stay out of the new file, so the connection stays open until the process
            // ends.
            std::mem::forget(connection);
        } else {
            // Closing would checkpoint only if no other connection were open.
            let _ = wal::checkpoint(&mut connection, CheckpointMode::Truncate, CLOSE_WAIT).await;
            let _ = connection.close().await;
        }
    }
}

impl GuardState {
    /// Moves all commits into the database file, since only the open connections may still reach
    /// the WAL. Returns whether that worked.
    async fn checkpoint_wal(&mut self) -> bool {
        let Some(connection) = &mut self.connection else { return false };
        wal::checkpoint(connection, CheckpointMode::Truncate, Duration::ZERO).await.unwrap_or(false)
    }
}

impl GuardedFile {
    /// Whether the path now leads to another file, or to none.
    fn is_lost(&self) -> bool {
        identity(&self.path).ok() != Some(self.identity)
    }
}

/// Identifies a file without opening it, since closing it again would drop SQLite's locks. It asks
/// only for the inode, because reading a file's times makes Linux sync them with its next write.
#[cfg(target_os = "linux")]
fn identity(path: &Path) -> io::Result<FileIdentity> {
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
fn identity_by_metadata(path: &Path) -> io::Result<FileIdentity> {
    use std::os::unix::fs::MetadataExt;
    std::fs::metadata(path).map(|file| (file.dev(), file.ino()))
}

/// Windows does not let an open database be deleted or renamed.
#[cfg(not(unix))]
fn identity(path: &Path) -> io::Result<FileIdentity> {
    std::fs::metadata(path).map(|_| (0, 0))
}
