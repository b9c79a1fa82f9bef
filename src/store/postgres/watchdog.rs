//! Bounds the wait for a statement that may take as long as the database is large.

use std::time::Duration;

use sqlx::{ConnectOptions, Connection, PgConnection};
use tokio::time::sleep;

use super::connector::{CONNECT_TIMEOUT, Connector, QUERY_TIMEOUT, within};
use crate::store::error::{Result, StoreError};

const ASK_INTERVAL: Duration = Duration::from_secs(3);
/// One may come just as the answer is on its way.
const IDLE_REPORTS: usize = 3;

/// Watches the process in PostgreSQL that serves one connection.
pub(super) struct Watchdog {
    connector: Connector,
    backend: i32,
}

impl Watchdog {
    pub async fn of(connection: &mut PgConnection, connector: &Connector) -> Result<Self> {
        let asked = sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(connection);
        Ok(Self { connector: connector.clone(), backend: within(QUERY_TIMEOUT, asked).await? })
    }

    /// Waits for as long as PostgreSQL is at work for that connection.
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
        while reports < IDLE_REPORTS {
            sleep(ASK_INTERVAL).await;
            match within(CONNECT_TIMEOUT, self.is_at_work()).await {
                // A server that has no room for one more connection may well be at work.
                Ok(true) | Err(StoreError::Sql(sqlx::Error::Database(_))) => reports = 0,
                Ok(false) | Err(_) => reports += 1,
            }
        }
    }

    async fn is_at_work(&self) -> sqlx::Result<bool> {
        let sql = "SELECT EXISTS (SELECT FROM pg_stat_activity
            WHERE pid = $1 AND wait_event_type IS DISTINCT FROM 'Client')";
        let mut connection = self.connector.options().connect().await?;
        let is_at_work =
            sqlx::query_scalar(sql).bind(self.backend).fetch_one(&mut connection).await?;
        connection.close().await?;
        Ok(is_at_work)
    }
}
