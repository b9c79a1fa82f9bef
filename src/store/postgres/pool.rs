//! A few connections that readers take turns at.
//!
//! sqlx's pool pings a connection as it comes back, with no timeout, so a silent one would keep its
//! place for good. It also reports a long line and a lost database alike.

use std::sync::Arc;

use parking_lot::Mutex;
use sqlx::{Connection, PgConnection};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::connector::{Connector, ReusableConnection};
use crate::store::{
    backend::{POOL_CONNECTIONS, POOL_WAIT_TIMEOUT},
    error::{Result, StoreError},
};

pub(super) struct ConnectionPool {
    pub connector: Connector,
    turns: Arc<Semaphore>,
    idle: Mutex<Vec<ReusableConnection>>,
}

/// A turn at the pool. Its connection goes back with it, unless it was discarded.
pub(super) struct PooledConnection {
    pub pool: Arc<ConnectionPool>,
    kept: Option<ReusableConnection>,
    pub is_reusable: bool,
    _turn: OwnedSemaphorePermit,
}

impl ConnectionPool {
    pub fn new(connector: Connector) -> Arc<Self> {
        let turns = Arc::new(Semaphore::new(POOL_CONNECTIONS));
        Arc::new(Self { connector, turns, idle: Mutex::default() })
    }

    pub async fn acquire(self: &Arc<Self>) -> Result<PooledConnection> {
        let turn = timeout(POOL_WAIT_TIMEOUT, self.turns.clone().acquire_owned()).await;
        let _turn = turn.ok().and_then(Result::ok).ok_or(StoreError::PoolExhausted)?;
        let kept = self.take_idle();
        let mut pooled = PooledConnection { pool: self.clone(), kept, is_reusable: true, _turn };
        if let Some(kept) = &mut pooled.kept
            && self.connector.check_is_primary(&mut kept.connection).await.is_err()
        {
            pooled.kept = None;
        }
        if pooled.kept.is_none() {
            pooled.kept = Some(self.connector.connect("").await?);
        }
        Ok(pooled)
    }

    pub async fn close(&self) {
        while let Some(kept) = self.take_idle() {
            // PostgreSQL only logs a connection that says no goodbye.
            let _ = kept.connection.close().await;
        }
    }

    fn take_idle(&self) -> Option<ReusableConnection> {
        let mut idle = self.idle.lock();
        idle.retain(|kept| self.connector.may_reuse(kept));
        idle.pop()
    }
}

impl PooledConnection {
    pub fn connection(&mut self) -> Result<&mut PgConnection> {
        let kept = self.kept.as_mut().ok_or(sqlx::Error::PoolClosed)?;
        Ok(&mut kept.connection)
    }
}

impl Drop for PooledConnection {
    fn drop(&mut self) {
        let kept = self.kept.take().filter(|_| self.is_reusable);
        self.pool.idle.lock().extend(kept);
    }
}
