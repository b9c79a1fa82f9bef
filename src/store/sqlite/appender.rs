//! The one connection that writes, and the upkeep of its WAL.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use async_trait::async_trait;
use sqlx::{Sqlite, SqlitePool, pool::PoolConnection};
use tokio::{sync::Mutex, time::sleep};

use super::{
    file_guard::FileGuard,
    files::with_suffix,
    wal::{self, CheckpointMode},
    writes,
};
use crate::store::{
    backend::{Appender, LogEnd},
    changes::Changes,
    error::Result,
};

/// Past this size, a commit waits briefly for readers to leave the WAL. SQLite can reuse its WAL
/// only when no reader is in it, and busy readers can overlap for ever.
const MAX_WAL_BYTES: u64 = 64 << 20;
const WAL_CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// The WAL is checkpointed after this many commits, so that small commits soon reuse its start. A
/// commit that makes the WAL longer takes twice as long as one that overwrites part of it.
const COMMITS_PER_CHECKPOINT: u64 = 512;
/// How long a checkpoint waits for readers, and so holds up moves.
const READER_WAIT_TIMEOUT: Duration = Duration::from_millis(100);
/// After a deletion, the WAL is emptied within this time. It must then grow again, which is too
/// slow to do for each deletion.
const ERASE_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct SqliteAppender {
    pool: SqlitePool,
    wal: PathBuf,
    file_guard: Option<Arc<FileGuard>>,
    /// Taken out while in use. A use that fails or is cancelled drops it, which ends its
    /// transaction.
    writing: Mutex<Option<WriteConnection>>,
    /// The WAL may hold earlier copies of pages, with rows that have been deleted since.
    holds_deleted_rows: AtomicBool,
}

struct WriteConnection {
    connection: PoolConnection<Sqlite>,
    commits: u64,
    next_wal_check: Instant,
}

impl SqliteAppender {
    pub fn new(pool: SqlitePool, path: &Path, file_guard: Option<Arc<FileGuard>>) -> Self {
        let wal = with_suffix(path, "-wal");
        // The last run may have been killed just after a deletion.
        let holds_deleted_rows = AtomicBool::new(wal::length(&wal) > 0);
        Self { pool, wal, file_guard, writing: Mutex::new(None), holds_deleted_rows }
    }

    /// Empties the WAL soon after each deletion, or as soon as no reader is in the way.
    pub async fn keep_erasing_deleted_rows(&self) {
        loop {
            sleep(ERASE_INTERVAL).await;
            if self.holds_deleted_rows.load(SeqCst)
                && let Err(error) = self.empty_wal().await
            {
                tracing::debug!(%error, "cannot empty the WAL for now");
            }
        }
    }

    /// Gives the connection back, since closing the pool waits for that.
    pub async fn close(&self) {
        self.writing.lock().await.take();
    }

    async fn empty_wal(&self) -> Result<()> {
        self.check_files().await?;
        let mut slot = self.writing.lock().await;
        let mut writing = self.take_connection(&mut slot).await?;
        if wal::checkpoint(&mut writing.connection, CheckpointMode::Truncate, READER_WAIT_TIMEOUT)
            .await?
        {
            self.holds_deleted_rows.store(false, SeqCst);
        }
        *slot = Some(writing);
        Ok(())
    }

    async fn take_connection(&self, slot: &mut Option<WriteConnection>) -> Result<WriteConnection> {
        if let Some(writing) = slot.take() {
            return Ok(writing);
        }
        self.check_files().await?;
        let mut connection = self.pool.acquire().await?;
        // The connection may be dropped in the middle of a transaction, and must not be reused.
        connection.close_on_drop();
        Ok(WriteConnection { connection, commits: 0, next_wal_check: Instant::now() })
    }

    async fn check_files(&self) -> Result<()> {
        match &self.file_guard {
            Some(file_guard) => file_guard.check().await,
            None => Ok(()),
        }
    }
}

impl WriteConnection {
    /// Checkpoints the WAL when that is due, and waits briefly for readers once it is too long.
    async fn keep_wal_short(&mut self, wal: &Path) -> Result<()> {
        self.commits += 1;
        if self.commits.is_multiple_of(COMMITS_PER_CHECKPOINT) {
            // If a reader is in the way, the WAL only grows on.
            sqlx::raw_sql("PRAGMA wal_checkpoint(PASSIVE)").execute(&mut *self.connection).await?;
        }
        if Instant::now() < self.next_wal_check {
            return Ok(());
        }
        let mut interval = WAL_CHECK_INTERVAL;
        if wal::length(wal) > MAX_WAL_BYTES
            && !wal::checkpoint(&mut self.connection, CheckpointMode::Restart, READER_WAIT_TIMEOUT)
                .await?
        {
            // A long reader such as a backup is in the way. Do not stall moves for it often.
            interval *= 8;
        }
        self.next_wal_check = Instant::now() + interval;
        Ok(())
    }
}

#[async_trait]
impl Appender for SqliteAppender {
    /// The first commit connects. That is safe, since every connection leads to the same guarded
    /// file.
    async fn connect(&self) -> Result<()> {
        Ok(())
    }

    /// No other process can write, so there is nothing to lock.
    async fn lock(&self) -> Result<Option<LogEnd>> {
        Ok(None)
    }

    async fn commit(&self, changes: &Changes) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut slot = self.writing.lock().await;
        let mut writing = self.take_connection(&mut slot).await?;
        writing.keep_wal_short(&self.wal).await?;
        if !changes.removed_games.is_empty() {
            self.holds_deleted_rows.store(true, SeqCst);
        }
        writes::commit(&mut writing.connection, changes).await?;
        *slot = Some(writing);
        // Only after the sync, or a file could be lost unnoticed between the check and the commit.
        self.check_files().await
    }
}
