//! Refuses a connection pooler that does not give each client a session of its own.
//!
//! A replica keeps prepared statements, settings, an advisory lock and `LISTEN` in its sessions.

use sqlx::{ConnectOptions, Connection, PgConnection};

use super::{
    connector::{Connector, backend_pid},
    timeouts::{CONNECT_TIMEOUT, QUERY_TIMEOUT, with_timeout},
};
use crate::store::error::{Result, StoreError};

const NEEDS_SESSION_MODE: &str = "the URL leads to a pooler in transaction or statement mode, and \
    the pool must be in session mode; use the database's direct URL, or set pool_mode = session";
const POOL_TOO_SMALL: &str = "a second connection got no answer in time; if the URL leads to a \
    pooler, its pool must hold 10 connections for each replica";
/// Other clients of a busy pool can make a single round look like session mode.
const ROUNDS: usize = 4;

/// Checks that each of two connections keeps one backend process, and that these differ. A pooler
/// in transaction mode hands out either the backend that was freed last, or each in turn.
pub(super) async fn check_session_mode(
    first: &mut PgConnection,
    connector: &Connector,
) -> Result<()> {
    let mut second = match with_timeout(QUERY_TIMEOUT, connector.hosts.options().connect()).await {
        Ok(connection) => connection,
        // A role with a limit of one connection can still export.
        Err(StoreError::Sql(sqlx::Error::Database(_))) => return Ok(()),
        Err(error) => return Err(error),
    };
    let result = compare_backends(first, &mut second).await;
    let _ = with_timeout(CONNECT_TIMEOUT, second.close()).await;
    result
}

async fn compare_backends(first: &mut PgConnection, second: &mut PgConnection) -> Result<()> {
    let own = backend_pid(first).await?;
    for _ in 0..ROUNDS {
        let other = backend_pid(second).await.map_err(|error| match error {
            StoreError::Timeout => StoreError::Unusable(POOL_TOO_SMALL.into()),
            error => error,
        })?;
        let next_two = [backend_pid(first).await?, backend_pid(first).await?];
        if other == own || next_two != [own; 2] {
            return Err(StoreError::Unusable(NEEDS_SESSION_MODE.into()));
        }
    }
    Ok(())
}
