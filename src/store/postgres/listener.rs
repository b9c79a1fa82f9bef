//! Listens for other replicas' commits, and holds the advisory lock that shows this one is serving.

use std::time::Duration;

use sqlx::{
    AssertSqlSafe,
    postgres::{PgListener, PgPoolOptions},
};
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::{
    connector::{Connector, SETTINGS},
    timeouts::{CONNECT_TIMEOUT, with_timeout},
};
use crate::store::error::Result;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const TAKE_SERVING_LOCK: &str =
    "SELECT pg_advisory_lock_shared(hashtext('tictactoe serving.' || current_schema()))";

pub(super) async fn listen(connector: &Connector, on_append: &(dyn Fn() + Sync)) {
    let mut attempts = interval(CHECK_INTERVAL);
    attempts.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        attempts.tick().await;
        let error = connector.hosts.unless_failover(relay(connector, on_append)).await.err();
        tracing::debug!(?error, "lost the notification connection; polling until it is back");
    }
}

/// Passes other replicas' notifications on until its connection fails.
async fn relay(connector: &Connector, on_append: &(dyn Fn() + Sync)) -> Result<()> {
    // A listener needs a pool. It gets a new one each time, since a dead connection keeps its
    // place.
    let pool = PgPoolOptions::new().max_connections(1).connect_lazy_with(connector.hosts.options());
    let mut listener = with_timeout(CONNECT_TIMEOUT, PgListener::connect_with(&pool)).await?;
    // sqlx's own reconnection would not take the advisory lock again.
    listener.eager_reconnect(false);
    let set_up = sqlx::raw_sql(AssertSqlSafe([SETTINGS, TAKE_SERVING_LOCK].concat()));
    with_timeout(CONNECT_TIMEOUT, set_up.execute(&mut listener)).await?;
    let own_payload = connector.replica_id.to_string();
    loop {
        // Repeating this does no harm, and the answer shows that the connection is alive.
        with_timeout(CONNECT_TIMEOUT, sqlx::raw_sql("LISTEN tictactoe").execute(&mut listener))
            .await?;
        while let Ok(received) = timeout(CHECK_INTERVAL, listener.try_recv()).await {
            let Some(notification) = received? else { return Ok(()) };
            if notification.payload() != own_payload {
                on_append();
            }
        }
    }
}
