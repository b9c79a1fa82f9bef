//! Opens a PostgreSQL database that any number of replicas share.

use std::{convert::Infallible, time::Duration};

use sqlx::{
    ConnectOptions, Connection, PgPool,
    postgres::{PgConnectOptions, PgListener, PgPoolOptions},
};
use tokio::time::{Instant, timeout, timeout_at};

use super::{Access, OpenError, StoreError, schema};

const MIGRATIONS: &[(&str, &str)] =
    &[("log", include_str!("../../migrations/postgres/0001_log.sql"))];
const READERS: u32 = 4;
const CHANNEL: &str = "tictactoe";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// Every statement here is meant to use an index. A plan cached while the tables were empty would
/// scan them instead.
const PLANNER_SETTINGS: &str = "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off";

/// Takes the log's lock, and returns its head. A replica that freezes or is cut off while it holds
/// the lock loses it to these timeouts.
pub(super) const LOCK_HEAD: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT set_config('idle_in_transaction_session_timeout', '2s', true),
           set_config('tcp_user_timeout', '3s', true),
           set_config('lock_timeout', '5s', true),
           set_config('statement_timeout', '6s', true),
           CASE current_setting('synchronous_commit')
               WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END;
    SELECT position FROM checkpoint FOR UPDATE";

/// None of those timeouts fires while PostgreSQL waits for the rest of a statement, so the other
/// replicas end such a holder's connection. Its transaction is then undone.
const EVICT_STUCK_HOLDER: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE usename = current_user AND datname = current_database() AND state = 'active'
      AND wait_event IN ('ClientRead', 'ClientWrite') AND query_start < now() - interval '2s'
      AND pid IN (SELECT pid FROM pg_locks
                  WHERE relation = 'checkpoint'::regclass AND mode = 'RowShareLock' AND granted)";
const EVICT_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Database {
    pub(super) readers: PgPool,
    pub(super) writer: PgPool,
}

impl Database {
    pub async fn open(options: &PgConnectOptions, access: Access) -> Result<Self, OpenError> {
        // Poolers refuse the start-up parameter for floats, and no column holds one.
        let mut options = options.clone().extra_float_digits(None).disable_statement_logging();
        if options.get_application_name().is_none() {
            options = options.application_name("tictactoe");
        }
        migrate(&options, access).await?;
        let pool = |size| {
            PgPoolOptions::new()
                .max_connections(size)
                .acquire_timeout(CONNECT_TIMEOUT)
                .after_connect(|link, _| {
                    Box::pin(async {
                        sqlx::raw_sql(PLANNER_SETTINGS).execute(link).await.map(drop)
                    })
                })
                .connect_lazy_with(options.clone())
        };
        // The writer's spare stands in while a dead link is still being closed.
        Ok(Self { readers: pool(READERS), writer: pool(2) })
    }

    pub async fn listen(&self, wake: impl Fn()) {
        loop {
            let Err(error) = self.relay_notifications(&wake).await;
            tracing::debug!(%error, "lost the notification connection; polling until it is back");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    pub async fn close(&self) {
        let all = async { tokio::join!(self.readers.close(), self.writer.close()) };
        // A dead link cannot say goodbye, and need not.
        let _ = timeout(Duration::from_secs(1), all).await;
    }

    /// Also evicts stuck holders of the lock. The answer to that shows that the link is alive.
    async fn relay_notifications(&self, wake: impl Fn()) -> Result<Infallible, StoreError> {
        // A pool for each attempt, because a listener on a dead link keeps its place in one.
        let options = PgConnectOptions::clone(&self.readers.connect_options());
        let pool = PgPoolOptions::new().max_connections(1).acquire_timeout(CONNECT_TIMEOUT);
        let mut listener = PgListener::connect_with(&pool.connect_lazy_with(options)).await?;
        in_time(listener.listen(CHANNEL)).await?;
        loop {
            let next_check = Instant::now() + EVICT_INTERVAL;
            while let Ok(notification) = timeout_at(next_check, listener.recv()).await {
                notification?;
                wake();
            }
            let evicted = in_time(sqlx::raw_sql(EVICT_STUCK_HOLDER).execute(&mut listener)).await?;
            if evicted.rows_affected() > 0 {
                tracing::warn!("disconnected a replica that fell silent with the log's lock");
            }
        }
    }
}

async fn in_time<T>(call: impl Future<Output = sqlx::Result<T>>) -> Result<T, StoreError> {
    Ok(timeout(CONNECT_TIMEOUT, call).await.map_err(|_| StoreError::Timeout)??)
}

/// Moves the head, tells the other replicas, and gives up the lock, in one round trip.
pub(super) fn commit_at(head: i64) -> String {
    format!("UPDATE checkpoint SET position = {head}; NOTIFY {CHANNEL}; COMMIT")
}

/// One transaction under one lock, so that replicas can start together.
async fn migrate(options: &PgConnectOptions, access: Access) -> Result<(), OpenError> {
    let connecting = timeout(3 * CONNECT_TIMEOUT, options.connect());
    let mut link = connecting.await.map_err(|_| StoreError::Timeout)??;
    let mut transaction = link.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
    let lock = "SET LOCAL idle_in_transaction_session_timeout = '5s';
                SET LOCAL client_min_messages = warning;
                SELECT pg_advisory_xact_lock(hashtext('tictactoe.' || current_schema()))";
    sqlx::raw_sql(lock).execute(&mut *transaction).await?;
    let tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()";
    let tables: Vec<String> = sqlx::query_scalar(tables).fetch_all(&mut *transaction).await?;
    let mut applied = Vec::new();
    if tables.iter().any(|name| name == schema::MIGRATIONS_TABLE) {
        applied = sqlx::query_as(schema::APPLIED).fetch_all(&mut *transaction).await?;
    }
    let mut migrator = schema::migrator(MIGRATIONS);
    if schema::check(&migrator, &tables, &applied, access)? {
        migrator.set_locking(false).run_direct(None, &mut *transaction, false).await?;
    }
    transaction.commit().await?;
    Ok(link.close().await?)
}
