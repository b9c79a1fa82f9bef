//! Hears of other replicas' commits, and holds the lock that tells them that this one is serving.

use std::time::Duration;

use sqlx::{
    AssertSqlSafe,
    postgres::{PgListener, PgPoolOptions},
};
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::connector::{CONNECT_TIMEOUT, Connector, SETTINGS, within};
use crate::store::error::Result;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const SERVING: &str =
    "SELECT pg_advisory_lock_shared(hashtext('tictactoe serving.' || current_schema()))";

pub(super) async fn listen(connector: &Connector, wake: &(dyn Fn() + Sync)) {
    let mut attempts = interval(CHECK_INTERVAL);
    attempts.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        attempts.tick().await;
        let error = relay(connector, wake).await.err();
        tracing::debug!(?error, "lost the notification connection; polling until it is back");
    }
}

/// Ends with its connection.
async fn relay(connector: &Connector, wake: &(dyn Fn() + Sync)) -> Result<()> {
    // A listener can only be made from a pool, and on a dead link it keeps its place in it.
    let pool = PgPoolOptions::new().max_connections(1).connect_lazy_with(connector.options());
    let mut listener = within(CONNECT_TIMEOUT, PgListener::connect_with(&pool)).await?;
    // It would come back without the lock.
    listener.eager_reconnect(false);
    let set_up = sqlx::raw_sql(AssertSqlSafe([SETTINGS, SERVING].concat()));
    within(CONNECT_TIMEOUT, set_up.execute(&mut listener)).await?;
    loop {
        // Asking again does no harm, and the answer shows that the link is alive.
        within(CONNECT_TIMEOUT, sqlx::raw_sql("LISTEN tictactoe").execute(&mut listener)).await?;
        while let Ok(heard) = timeout(CHECK_INTERVAL, listener.try_recv()).await {
            let Some(_) = heard? else { return Ok(()) };
            wake();
        }
    }
}
