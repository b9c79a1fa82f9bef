//! A small pool of connections for readers.
//!
//! sqlx's pool pings a connection as it comes back, with no timeout, so one that has stopped
//! answering would keep its place for good (`a_connection_that_falls_silent_after_its_answer_…`
//! shows it).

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
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<ReusableConnection>>,
}

/// A connection that is in use. When it is dropped, it goes back to the pool if it `is_reusable`.
pub(super) struct PooledConnection {
    pub pool: Arc<ConnectionPool>,
    reusable: Option<ReusableConnection>,
    pub is_reusable: bool,
    _permit: OwnedSemaphorePermit,
}

impl ConnectionPool {
    pub fn new(connector: Connector) -> Arc<Self> {
        let permits = Arc::new(Semaphore::new(POOL_CONNECTIONS));
        Arc::new(Self { connector, permits, idle: Mutex::default() })
    }

    /// Gives an idle connection if that still leads to the primary, or else a new one.
    pub async fn acquire(self: &Arc<Self>) -> Result<PooledConnection> {
        let permit = timeout(POOL_WAIT_TIMEOUT, self.permits.clone().acquire_owned()).await;
        let _permit = permit.ok().and_then(Result::ok).ok_or(StoreError::PoolExhausted)?;
        let reusable = self.take_idle();
        let mut pooled =
            PooledConnection { pool: self.clone(), reusable, is_reusable: true, _permit };
        if let Some(reusable) = &mut pooled.reusable
            && self.connector.check_is_primary(&mut reusable.connection).await.is_err()
        {
            pooled.reusable = None;
        }
        if pooled.reusable.is_none() {
            pooled.reusable = Some(self.connector.connect("").await?);
        }
        Ok(pooled)
    }

    pub async fn close(&self) {
        while let Some(reusable) = self.take_idle() {
            // The worst that comes of a failure here is a line in PostgreSQL's log.
            let _ = reusable.connection.close().await;
        }
    }

    fn take_idle(&self) -> Option<ReusableConnection> {
        let mut idle = self.idle.lock();
        idle.retain(|reusable| self.connector.may_reuse(reusable));
        idle.pop()
    }
}

impl PooledConnection {
    pub fn connection(&mut self) -> Result<&mut PgConnection> {
        let reusable = self.reusable.as_mut().ok_or(sqlx::Error::PoolClosed)?;
        Ok(&mut reusable.connection)
    }
}

impl Drop for PooledConnection {
    fn drop(&mut self) {
        if self.is_reusable {
            self.pool.idle.lock().extend(self.reusable.take());
        }
    }
}
