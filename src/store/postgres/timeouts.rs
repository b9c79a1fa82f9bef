//! How long to wait for PostgreSQL.

use std::time::Duration;

use tokio::time::timeout;

use crate::store::error::{Result, StoreError};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// This is longer than every timeout that is set in PostgreSQL, so it only ends waits on a
/// connection that has stopped answering.
pub(super) const QUERY_TIMEOUT: Duration = Duration::from_secs(8);

pub(super) async fn with_timeout<T>(
    limit: Duration,
    call: impl Future<Output = sqlx::Result<T>>,
) -> Result<T> {
    Ok(timeout(limit, call).await.map_err(|_| StoreError::Timeout)??)
}
