//! The one connection that writes. Nobody else can, so a claim needs nothing.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use sqlx::{Row, Sqlite, SqlitePool, pool::PoolConnection};
use tokio::sync::Mutex;

use super::{anchor::Anchor, files::beside, writes};
use crate::store::{
    changes::Changes,
    contract::{Appender, Tip},
    error::Result,
};

/// SQLite restarts its WAL only when no reader is in it, and busy readers can always overlap.
const WAL_LIMIT_BYTES: u64 = 64 << 20;
const WAL_CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// A commit that makes the WAL longer takes twice as long as one that writes over its start. Large
/// commits gain more from a long WAL, but small ones should come round to the start soon.
const WAL_COMMITS: u64 = 512;

pub(super) struct Writer {
    pool: SqlitePool,
    wal: PathBuf,
    anchor: Option<Arc<Anchor>>,
    session: Mutex<Option<Session>>,
}

struct Session {
    link: PoolConnection<Sqlite>,
    commits: u64,
    next_wal_check: Instant,
}

impl Writer {
    pub fn new(pool: SqlitePool, path: &Path, anchor: Option<Arc<Anchor>>) -> Self {
        Self { pool, wal: beside(path, "-wal"), anchor, session: Mutex::new(None) }
    }

    async fn open_session(&self) -> Result<Session> {
        self.check_files().await?;
        let mut link = self.pool.acquire().await?;
        // It may be dropped in the middle of a transaction.
        link.close_on_drop();
        Ok(Session { link, commits: 0, next_wal_check: Instant::now() })
    }

    async fn check_files(&self) -> Result<()> {
        match &self.anchor {
            Some(anchor) => anchor.check().await,
            None => Ok(()),
        }
    }
}

impl Session {
    /// Lets the WAL start over when that is due, and waits briefly for readers once it is too long.
    async fn trim(&mut self, wal: &Path) -> Result<()> {
        self.commits += 1;
        if self.commits.is_multiple_of(WAL_COMMITS) {
            // If a reader is in the way, the WAL only grows on.
            sqlx::raw_sql("PRAGMA wal_checkpoint(PASSIVE)").execute(&mut *self.link).await?;
        }
        if Instant::now() < self.next_wal_check {
            return Ok(());
        }
        let mut pause = WAL_CHECK_INTERVAL;
        if fs::metadata(wal).is_ok_and(|wal| wal.len() > WAL_LIMIT_BYTES) {
            let sql = "PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(RESTART);
                       PRAGMA busy_timeout = 5000";
            let answers = sqlx::raw_sql(sql).fetch_all(&mut *self.link).await?;
            if answers.get(1).is_none_or(|blocked| blocked.try_get(0).unwrap_or(true)) {
                // A long reader such as a backup is in the way. Do not stall moves for it often.
                pause *= 8;
            }
        }
        self.next_wal_check = Instant::now() + pause;
        Ok(())
    }
}

#[async_trait]
impl Appender for Writer {
    /// The first commit connects. Any connection leads to the one file that was opened.
    async fn connect(&self) -> Result<()> {
        Ok(())
    }

    async fn claim(&self) -> Result<Option<Tip>> {
        Ok(None)
    }

    async fn commit(&self, changes: &Changes) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut slot = self.session.lock().await;
        let session = match &mut *slot {
            Some(session) => session,
            None => slot.insert(self.open_session().await?),
        };
        session.trim(&self.wal).await?;
        writes::commit(&mut session.link, changes).await?;
        // After the sync, so that no moment is left in which a file could go unnoticed.
        self.check_files().await
    }
}
