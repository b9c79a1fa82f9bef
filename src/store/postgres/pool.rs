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

use super::connector::{Connector, Kept};
use crate::store::{
    backend::{LANE_CONNECTIONS, POOL_WAIT_TIMEOUT},
    error::{Result, StoreError},
};

pub(super) struct Pool {
    pub connector: Connector,
    turns: Arc<Semaphore>,
    idle: Mutex<Vec<Kept>>,
}

/// A turn at the pool. Its connection goes back with it, unless it was discarded.
pub(super) struct Lease {
    pub pool: Arc<Pool>,
    kept: Option<Kept>,
    pub goes_back: bool,
    _turn: OwnedSemaphorePermit,
}

impl Pool {
    pub fn new(connector: Connector) -> Arc<Self> {
        let turns = Arc::new(Semaphore::new(LANE_CONNECTIONS));
        Arc::new(Self { connector, turns, idle: Mutex::default() })
    }

    pub async fn lease(self: &Arc<Self>) -> Result<Lease> {
        let turn = timeout(POOL_WAIT_TIMEOUT, self.turns.clone().acquire_owned()).await;
        let _turn = turn.ok().and_then(Result::ok).ok_or(StoreError::Busy)?;
        let kept = self.take_idle();
        let mut lease = Lease { pool: self.clone(), kept, goes_back: true, _turn };
        if let Some(kept) = &mut lease.kept
            && self.connector.check(&mut kept.link).await.is_err()
        {
            lease.kept = None;
        }
        if lease.kept.is_none() {
            lease.kept = Some(self.connector.connect("").await?);
        }
        Ok(lease)
    }

    pub async fn close(&self) {
        while let Some(kept) = self.take_idle() {
            // PostgreSQL only logs a connection that says no goodbye.
            let _ = kept.link.close().await;
        }
    }

    fn take_idle(&self) -> Option<Kept> {
        let mut idle = self.idle.lock();
        idle.retain(|kept| self.connector.trusts(kept));
        idle.pop()
    }
}

impl Lease {
    pub fn link(&mut self) -> Result<&mut PgConnection> {
        let kept = self.kept.as_mut().ok_or(sqlx::Error::PoolClosed)?;
        Ok(&mut kept.link)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let kept = self.kept.take().filter(|_| self.goes_back);
        self.pool.idle.lock().extend(kept);
    }
}
