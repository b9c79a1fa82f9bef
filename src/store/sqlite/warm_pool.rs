//! A pool that serves one reader at a time from the same connection.
//!
//! sqlx's pool takes its connections in rotation, and pings each one that comes back. Each has a
//! thread of its own, so a short query would wake a cold thread twice.

use std::sync::Arc;

use sqlx::{Sqlite, SqlitePool, pool::PoolConnection};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::connection::BorrowedConnection;
use crate::store::{
    connection::SqlConnection,
    error::{Result, StoreError},
};

pub(super) struct WarmPool {
    pool: SqlitePool,
    /// The first choice, which stays out of `pool` once it has been used.
    warm: Arc<Mutex<Option<PoolConnection<Sqlite>>>>,
}

impl WarmPool {
    pub fn new(pool: SqlitePool) -> Self {
        Self { pool, warm: Arc::default() }
    }

    /// Not for a transaction, which would outlive its reader.
    pub async fn acquire(&self) -> Result<Box<dyn SqlConnection>> {
        let Ok(mut slot) = self.warm.clone().try_lock_owned() else {
            return Ok(Box::new(BorrowedConnection(acquire(&self.pool).await?)));
        };
        let connection = match slot.take() {
            Some(connection) => connection,
            None => acquire(&self.pool).await?,
        };
        let guard = OwnedMutexGuard::map(slot, |slot| &mut **slot.insert(connection));
        Ok(Box::new(BorrowedConnection(guard)))
    }

    pub async fn close(&self) {
        // The pool is closed from here on, and then waits for its connections.
        let closing = self.pool.close();
        self.warm.lock().await.take();
        closing.await;
    }
}

pub(super) async fn acquire(pool: &SqlitePool) -> Result<PoolConnection<Sqlite>> {
    match pool.acquire().await {
        // A pool with no connection at all timed out because it could not connect.
        Err(sqlx::Error::PoolTimedOut) if pool.size() > 0 => Err(StoreError::PoolExhausted),
        connection => Ok(connection?),
    }
}
