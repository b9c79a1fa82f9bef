//! Connections, and the checks that they lead to the database that holds the log.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
    time::Duration,
};

use sqlx::{
    AssertSqlSafe, ConnectOptions, PgConnection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use crate::store::{
    error::{Result, StoreError},
    schema::Access,
};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Longer than any timeout set in PostgreSQL, so it only ends waits on a dead link.
pub(super) const PATIENCE: Duration = Duration::from_secs(8);
pub(super) const BEHIND: &str =
    "the address led to a standby, or to a server that is behind the log";

/// Every statement here is meant to use an index. A plan cached while the tables were empty would
/// scan them instead. And a connection that is kept for the next move must not be closed as idle.
const SETTINGS: &str = "
    SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off;
    SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout'";

/// Lifts, for this transaction, the limits that a role may have for ordinary queries.
pub(super) const NO_LIMITS: &str = "SELECT set_config(name, '0', true) FROM pg_settings WHERE name IN
    ('statement_timeout', 'lock_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout')";

#[derive(Clone)]
pub(super) struct Connector {
    pub options: PgConnectOptions,
    access: Access,
    /// The last position that this process has seen committed.
    pub seen: Arc<AtomicI64>,
}

impl Connector {
    pub fn new(options: PgConnectOptions, access: Access) -> Self {
        Self { options, access, seen: Arc::default() }
    }

    /// It checks each connection as it hands it out, in the round trip that a ping would take.
    pub fn pool(&self, size: u32) -> PgPool {
        let for_new = self.clone();
        let for_idle = self.clone();
        PgPoolOptions::new()
            .max_connections(size)
            .acquire_timeout(CONNECT_TIMEOUT)
            .test_before_acquire(false)
            .after_connect(move |link, _| Box::pin(for_new.clone().set_up(link)))
            .before_acquire(move |link, _| Box::pin(for_idle.clone().check(link)))
            .connect_lazy_with(self.options.clone())
    }

    /// A connection outside any pool, which closes at once when it is dropped.
    pub async fn single(&self, script: String) -> Result<PgConnection> {
        within(CONNECT_TIMEOUT, async {
            let mut link = self.options.connect().await?;
            self.clone().set_up(&mut link).await?;
            sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut link).await?;
            Ok(link)
        })
        .await
    }

    async fn set_up(self, link: &mut PgConnection) -> sqlx::Result<()> {
        sqlx::raw_sql(SETTINGS).execute(&mut *link).await?;
        if self.check(link).await? {
            Ok(())
        } else {
            Err(sqlx::Error::Configuration(BEHIND.into()))
        }
    }

    /// An address may point at a standby for a moment, and a connection outlives that moment.
    async fn check(self, link: &mut PgConnection) -> sqlx::Result<bool> {
        // `verify` and `export` see one moment of whichever server they are given.
        if self.access == Access::Read {
            return Ok(true);
        }
        let sql = "SELECT NOT pg_is_in_recovery() AND NOT EXISTS (SELECT FROM head WHERE id = 1 AND position < $1)";
        sqlx::query_scalar(sql).bind(self.seen.load(SeqCst)).fetch_one(link).await
    }
}

pub(super) async fn within<T>(
    limit: Duration,
    call: impl Future<Output = sqlx::Result<T>>,
) -> Result<T> {
    Ok(tokio::time::timeout(limit, call).await.map_err(|_| StoreError::Timeout)??)
}
