//! Opens connections, and checks that they lead to the primary that holds the log.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use sqlx::{AssertSqlSafe, ConnectOptions, PgConnection, Row, postgres::PgConnectOptions};
use uuid::Uuid;

use super::{
    hosts::{PostgresHosts, PrimaryHost},
    timeouts::{CONNECT_TIMEOUT, QUERY_TIMEOUT, with_timeout},
};
use crate::store::{
    access_mode::AccessMode,
    error::{Result, StoreError},
};

pub(super) const STANDBY_OR_BEHIND: &str =
    "the address led to a standby, or to a server that is behind the log";

/// The settings of every connection.
///
/// - Every statement is meant to use an index. A plan that was cached while the tables were empty
///   would scan them instead, and a bitmap scan would read all games of a common tag.
/// - A statement that nobody waits for any more must end.
/// - A connection that is kept for the next move must not be closed as idle.
pub(super) const SETTINGS: &str = "
    SET enable_seqscan = off; SET enable_bitmapscan = off;
    SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off;
    SET statement_timeout = '7s';
    SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout';";

/// Lifts, for this transaction, the limits that a role may have for ordinary queries.
pub(super) const NO_LIMITS: &str = "SELECT set_config(name, '0', true) FROM pg_settings WHERE name IN
    ('statement_timeout', 'lock_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout')";

#[derive(Clone)]
pub(super) struct Connector {
    pub hosts: Arc<PostgresHosts>,
    access: AccessMode,
    /// The payload of this process's notifications, by which it knows them from other replicas'.
    pub replica_id: Uuid,
    /// The last position that this process has seen committed.
    pub last_seen_position: Arc<AtomicI64>,
    /// How often a query has timed out, on any connection.
    timeouts: Arc<AtomicU64>,
}

/// A connection that is kept from one use to the next. Dropping it closes it at once.
pub(super) struct ReusableConnection {
    pub connection: PgConnection,
    timeouts_when_opened: u64,
    primary_when_opened: PrimaryHost,
}

impl Connector {
    pub async fn new(hosts: &[PgConnectOptions], access: AccessMode) -> Result<Self> {
        let hosts =
            PostgresHosts::find_primary(hosts.iter().map(with_own_options).collect(), access)
                .await?;
        Ok(Self {
            hosts: Arc::new(hosts),
            access,
            replica_id: Uuid::now_v7(),
            last_seen_position: Arc::default(),
            timeouts: Arc::default(),
        })
    }

    /// Opens a connection, and runs the settings and `script` on it.
    pub async fn connect(&self, script: &str) -> Result<ReusableConnection> {
        let timeouts_when_opened = self.timeouts.load(SeqCst);
        let primary_when_opened = self.hosts.primary();
        let set_up = async {
            let mut connection = self.hosts.options().connect().await?;
            sqlx::raw_sql(AssertSqlSafe([SETTINGS, script].concat()))
                .execute(&mut connection)
                .await?;
            Ok(connection)
        };
        let mut connection =
            self.hosts.unless_failover(with_timeout(CONNECT_TIMEOUT, set_up)).await?;
        self.check_is_primary(&mut connection).await?;
        Ok(ReusableConnection { connection, timeouts_when_opened, primary_when_opened })
    }

    /// False after a failover, and if any query has timed out since this connection was opened.
    /// Whatever cut off that query's connection has most likely cut off this one too.
    pub fn may_reuse(&self, reusable: &ReusableConnection) -> bool {
        reusable.timeouts_when_opened == self.timeouts.load(SeqCst)
            && reusable.primary_when_opened == self.hosts.primary()
    }

    /// Waits for the answer to a query, and counts a timeout.
    pub async fn await_answer<T>(
        &self,
        limit: Duration,
        call: impl Future<Output = sqlx::Result<T>>,
    ) -> Result<T> {
        let answer = self.hosts.unless_failover(with_timeout(limit, call)).await;
        if matches!(answer, Err(StoreError::Timeout)) {
            self.timeouts.fetch_add(1, SeqCst);
        }
        answer
    }

    /// Fails on a standby, or on a server that is behind what this process has seen. An address may
    /// lead to one for a moment, and a connection outlives that moment.
    pub async fn check_is_primary(&self, connection: &mut PgConnection) -> Result<()> {
        // `verify` and `export` may read a snapshot of any server.
        if self.access == AccessMode::Read {
            return Ok(());
        }
        let sql = "SELECT pg_is_in_recovery()
            OR EXISTS (SELECT FROM head WHERE id = 1 AND position < $1)";
        let asked = sqlx::query_scalar(sql)
            .bind(self.last_seen_position.load(SeqCst))
            .fetch_one(connection);
        let is_behind: bool = self.await_answer(CONNECT_TIMEOUT, asked).await?;
        if is_behind { Err(StoreError::Unusable(STANDBY_OR_BEHIND.into())) } else { Ok(()) }
    }
}

/// The id of a connection's backend process. It is asked for without a prepared statement, which a
/// pooler would leave behind for its next client.
pub(super) async fn backend_pid(connection: &mut PgConnection) -> Result<i32> {
    let query = sqlx::raw_sql("SELECT pg_backend_pid()").fetch_one(connection);
    Ok(with_timeout(QUERY_TIMEOUT, query).await?.try_get(0)?)
}

fn with_own_options(given: &PgConnectOptions) -> PgConnectOptions {
    // Poolers refuse the start-up parameter for floats, and no column holds one.
    let options = given.clone().extra_float_digits(None).disable_statement_logging();
    match options.get_application_name() {
        Some(_) => options,
        None => options.application_name("tictactoe"),
    }
}
