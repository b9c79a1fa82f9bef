//! Connections, and how long to wait for them.

use std::time::Duration;

use sqlx::{
    ConnectOptions, PgConnection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use crate::store::error::{Result, StoreError};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Longer than any timeout set in PostgreSQL, so it only ends waits on a dead link.
pub(super) const PATIENCE: Duration = Duration::from_secs(8);

/// Every statement here is meant to use an index. A plan cached while the tables were empty would
/// scan them instead.
const SETTINGS: &str = "
    SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off;
    SELECT CASE current_setting('synchronous_commit')
        WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END";

pub(super) fn pool(options: &PgConnectOptions, size: u32) -> PgPool {
    PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(CONNECT_TIMEOUT)
        .after_connect(|link, _| Box::pin(set_up(link)))
        .connect_lazy_with(options.clone())
}

/// A connection outside any pool, which closes at once when it is dropped.
pub(super) async fn single(
    options: &PgConnectOptions,
    script: &'static str,
) -> Result<PgConnection> {
    within(CONNECT_TIMEOUT, async {
        let mut link = options.connect().await?;
        set_up(&mut link).await?;
        sqlx::raw_sql(script).execute(&mut link).await?;
        Ok(link)
    })
    .await
}

pub(super) async fn within<T>(
    limit: Duration,
    call: impl Future<Output = sqlx::Result<T>>,
) -> Result<T> {
    Ok(tokio::time::timeout(limit, call).await.map_err(|_| StoreError::Timeout)??)
}

async fn set_up(link: &mut PgConnection) -> sqlx::Result<()> {
    sqlx::raw_sql(SETTINGS).execute(link).await.map(drop)
}
