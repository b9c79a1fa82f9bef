//! Bounds the wait for a statement that may take as long as the database is large.

use std::time::Duration;

use sqlx::{ConnectOptions, Connection, PgConnection};
use tokio::time::sleep;

use super::{
    connector::{Connector, backend_pid},
    timeouts::{CONNECT_TIMEOUT, with_timeout},
};
use crate::store::error::{Result, StoreError};

const CHECK_INTERVAL: Duration = Duration::from_secs(3);
/// The statement is given up after this many idle reports in a row. A single one can come just as
/// the answer is on its way.
const MAX_IDLE_REPORTS: usize = 3;

/// Watches one connection's backend process through `pg_stat_activity`.
pub(super) struct Watchdog {
    connector: Connector,
    backend_pid: i32,
}

impl Watchdog {
    pub async fn of(connection: &mut PgConnection, connector: &Connector) -> Result<Self> {
        Ok(Self { connector: connector.clone(), backend_pid: backend_pid(connection).await? })
    }

    /// Waits for `work` for as long as the backend is busy.
    pub async fn guard<T, E: From<StoreError>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        tokio::select! {
            biased;
            done = work => done,
            () = Box::pin(self.until_idle()) => Err(StoreError::Timeout.into()),
        }
    }

    async fn until_idle(&self) {
        let mut reports = 0;
        while reports < MAX_IDLE_REPORTS {
            sleep(CHECK_INTERVAL).await;
            match with_timeout(CONNECT_TIMEOUT, self.is_busy()).await {
                // A server that refuses one more connection may well be busy with ours.
                Ok(true) | Err(StoreError::Sql(sqlx::Error::Database(_))) => reports = 0,
                Ok(false) | Err(_) => reports += 1,
            }
        }
    }

    async fn is_busy(&self) -> sqlx::Result<bool> {
        let sql = "SELECT EXISTS (SELECT FROM pg_stat_activity
            WHERE pid = $1 AND wait_event_type IS DISTINCT FROM 'Client')";
        let mut connection = self.connector.hosts.options().connect().await?;
        let is_busy =
            sqlx::query_scalar(sql).bind(self.backend_pid).fetch_one(&mut connection).await?;
        connection.close().await?;
        Ok(is_busy)
    }
}
