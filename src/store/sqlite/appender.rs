//! The one connection that writes. Nobody else can, so a claim needs nothing.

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
    files::beside,
    wal::{self, CheckpointMode},
    writes,
};
use crate::store::{
    backend::{Appender, LogEnd},
    changes::Changes,
    error::Result,
};

/// SQLite restarts its WAL only when no reader is in it, and busy readers can always overlap.
const WAL_LIMIT_BYTES: u64 = 64 << 20;
const WAL_CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// A commit that makes the WAL longer takes twice as long as one that writes over its start. Large
/// commits gain more from a long WAL, but small ones should come round to the start soon.
const WAL_COMMITS: u64 = 512;
/// How long a checkpoint waits for readers, and so holds up moves.
const READER_WAIT: Duration = Duration::from_millis(100);
/// A WAL that was emptied must grow again, which is slow, so it is not done for each deletion.
const ERASE_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct SqliteAppender {
    pool: SqlitePool,
    wal: PathBuf,
    file_guard: Option<Arc<FileGuard>>,
    /// A use that fails or is dropped takes the connection with it, and so ends its transaction.
    session: Mutex<Option<WriteConnection>>,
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
        let wal = beside(path, "-wal");
        // The last run may have been killed just after a deletion.
        let holds_deleted_rows = AtomicBool::new(wal::length(&wal) > 0);
        Self { pool, wal, file_guard, session: Mutex::new(None), holds_deleted_rows }
    }

    /// Empties the WAL soon after each deletion, or as soon as no reader is in the way.
    pub async fn keep_erasing(&self) {
        loop {
            sleep(ERASE_INTERVAL).await;
            if self.holds_deleted_rows.load(SeqCst)
                && let Err(error) = self.erase().await
            {
                tracing::debug!(%error, "cannot empty the WAL for now");
            }
        }
    }

    /// Gives the connection back to the pool, which waits for it to close.
    pub async fn close(&self) {
        self.session.lock().await.take();
    }

    async fn erase(&self) -> Result<()> {
        self.check_files().await?;
        let mut slot = self.session.lock().await;
        let mut session = self.take_session(&mut slot).await?;
        if wal::checkpoint(&mut session.connection, CheckpointMode::Truncate, READER_WAIT).await? {
            self.holds_deleted_rows.store(false, SeqCst);
        }
        *slot = Some(session);
        Ok(())
    }

    async fn take_session(&self, slot: &mut Option<WriteConnection>) -> Result<WriteConnection> {
        if let Some(session) = slot.take() {
            return Ok(session);
        }
        self.check_files().await?;
        let mut connection = self.pool.acquire().await?;
        // It may be dropped in the middle of a transaction.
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
    /// Lets the WAL start over when that is due, and waits briefly for readers once it is too long.
    async fn trim(&mut self, wal: &Path) -> Result<()> {
        self.commits += 1;
        if self.commits.is_multiple_of(WAL_COMMITS) {
            // If a reader is in the way, the WAL only grows on.
            sqlx::raw_sql("PRAGMA wal_checkpoint(PASSIVE)").execute(&mut *self.connection).await?;
        }
        if Instant::now() < self.next_wal_check {
            return Ok(());
        }
        let mut pause = WAL_CHECK_INTERVAL;
        if wal::length(wal) > WAL_LIMIT_BYTES
            && !wal::checkpoint(&mut self.connection, CheckpointMode::Restart, READER_WAIT).await?
        {
            // A long reader such as a backup is in the way. Do not stall moves for it often.
            pause *= 8;
        }
        self.next_wal_check = Instant::now() + pause;
        Ok(())
    }
}

#[async_trait]
impl Appender for SqliteAppender {
    /// The first commit connects. Any connection leads to the one file that was opened.
    async fn connect(&self) -> Result<()> {
        Ok(())
    }

    async fn lock(&self) -> Result<Option<LogEnd>> {
        Ok(None)
    }

    async fn commit(&self, changes: &Changes) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut slot = self.session.lock().await;
        let mut session = self.take_session(&mut slot).await?;
        session.trim(&self.wal).await?;
        if !changes.removed_games.is_empty() {
            self.holds_deleted_rows.store(true, SeqCst);
        }
        writes::commit(&mut session.connection, changes).await?;
        *slot = Some(session);
        // After the sync, so that no moment is left in which a file could go unnoticed.
        self.check_files().await
    }
}
