//! The one connection that writes. Nobody else can, so a claim needs nothing.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use sqlx::{Row, Sqlite, SqliteConnection, SqlitePool, pool::PoolConnection};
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

pub(super) struct Writer {
    pool: SqlitePool,
    wal: PathBuf,
    anchor: Option<Arc<Anchor>>,
    /// With the time of the next look at the WAL.
    link: Mutex<Option<(PoolConnection<Sqlite>, Instant)>>,
}

impl Writer {
    pub fn new(pool: SqlitePool, path: &Path, anchor: Option<Arc<Anchor>>) -> Self {
        Self { pool, wal: beside(path, "-wal"), anchor, link: Mutex::new(None) }
    }

    async fn check_files(&self) -> Result<()> {
        match &self.anchor {
            Some(anchor) => anchor.check().await,
            None => Ok(()),
        }
    }

    /// Waits briefly for readers once the WAL has grown past its limit. Returns when to look again.
    async fn trim_wal(&self, link: &mut SqliteConnection) -> Result<Instant> {
        let mut pause = WAL_CHECK_INTERVAL;
        if fs::metadata(&self.wal).is_ok_and(|wal| wal.len() > WAL_LIMIT_BYTES) {
            let sql = "PRAGMA busy_timeout = 100; PRAGMA wal_checkpoint(RESTART);
                       PRAGMA busy_timeout = 5000";
            let answers = sqlx::raw_sql(sql).fetch_all(link).await?;
            if answers.get(1).is_none_or(|blocked| blocked.try_get(0).unwrap_or(true)) {
                // A long reader such as a backup is in the way. Do not stall moves for it often.
                pause *= 8;
            }
        }
        Ok(Instant::now() + pause)
    }
}

#[async_trait]
impl Appender for Writer {
    async fn claim(&self) -> Result<Option<Tip>> {
        Ok(None)
    }

    async fn commit(&self, changes: &Changes) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut held = self.link.lock().await;
        let (link, next_wal_check) = match &mut *held {
            Some(held) => held,
            None => {
                self.check_files().await?;
                let mut link = self.pool.acquire().await?;
                // It may be dropped in the middle of a transaction.
                link.close_on_drop();
                held.insert((link, Instant::now()))
            }
        };
        if Instant::now() >= *next_wal_check {
            *next_wal_check = self.trim_wal(link).await?;
        }
        writes::commit(link, changes).await?;
        // After the sync, so that no moment is left in which a file could go unnoticed.
        self.check_files().await
    }
}
