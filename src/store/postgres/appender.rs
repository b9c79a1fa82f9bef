//! Appends under the lock on the row of `head`: one round trip to lock, and one to commit.

use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use async_trait::async_trait;
use sqlx::{AssertSqlSafe, Row, postgres::PgRow};
use tokio::sync::Mutex;

use super::{
    connector::{Connector, ReusableConnection, STANDBY_OR_BEHIND},
    timeouts::QUERY_TIMEOUT,
    writes,
};
use crate::{
    engine::Time,
    store::{
        backend::{Appender, LogEnd},
        changes::Changes,
        error::{Result, StoreError},
        rows::HeadRow,
        schema::FORMAT,
    },
};

/// `head` has one row, and yet is read by its key. Every update leaves a dead version of that row,
/// and while a long transaction keeps those from being vacuumed, a scan would read them all.
const PREPARE: &str = "
    PREPARE read_log_end AS SELECT *, (SELECT max(version) FROM _sqlx_migrations) AS format,
        (SELECT coalesce(max(number), 0) FROM outages) AS outages,
        (extract(epoch FROM clock_timestamp()) * 1000000)::int8 AS now FROM head WHERE id = 1;";

/// Sets up the writer's connection.
///
/// - The timeouts take the lock from a replica that freezes or is cut off. That holds in the middle
///   of a commit too, since PostgreSQL counts a connection as idle until a whole query has arrived.
/// - A generic plan spares planning each prepared statement again.
/// - Each commit must wait for the disk, even if the role or the server has turned that off since.
const PREPARE_WRITER: &str = "
    SET idle_in_transaction_session_timeout = '2s'; SET tcp_user_timeout = '3s';
    SET lock_timeout = '5s'; SET statement_timeout = '6s'; SET plan_cache_mode = force_generic_plan;
    PREPARE lock_head AS SELECT CASE current_setting('synchronous_commit')
        WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END
        FROM head WHERE id = 1 FOR UPDATE;";

/// Begins a transaction, takes the lock and reads where the log ends.
const LOCK: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; EXECUTE lock_head; EXECUTE read_log_end";

/// A poll comes often and waits for no commit, so it is the first to find that the database has
/// stopped answering.
const POLL_TIMEOUT: Duration = Duration::from_secs(4);

/// A connection for the row of `head`. The writer has one as its [`Appender`], and the polls
/// another.
///
/// A call takes the connection out of its slot, and puts it back only on success. So a call that
/// fails or is cancelled closes it, which frees the lock.
pub(super) struct HeadConnection {
    connector: Connector,
    connection: Mutex<Option<ReusableConnection>>,
}

impl HeadConnection {
    pub fn new(connector: Connector) -> Self {
        Self { connector, connection: Mutex::new(None) }
    }

    /// Reads where the log ends, without taking the lock.
    pub async fn read_log_end(&self) -> Result<LogEnd> {
        let mut slot = self.connection.lock().await;
        let connection = match slot.take().filter(|reusable| self.connector.may_reuse(reusable)) {
            Some(connection) => connection,
            None => self.connector.connect(PREPARE).await?,
        };
        let (log_end, connection) =
            self.query_log_end(connection, "EXECUTE read_log_end", POLL_TIMEOUT).await?;
        *slot = Some(connection);
        Ok(log_end)
    }

    async fn query_log_end(
        &self,
        mut connection: ReusableConnection,
        sql: &str,
        limit: Duration,
    ) -> Result<(LogEnd, ReusableConnection)> {
        let seen = self.connector.last_seen_position.load(SeqCst);
        let log_end = parse_log_end(self.run(&mut connection, sql.into(), limit).await?.pop())?;
        if log_end.head.position < seen {
            return Err(StoreError::Unusable(STANDBY_OR_BEHIND.into()));
        }
        self.connector.last_seen_position.fetch_max(log_end.head.position, SeqCst);
        Ok((log_end, connection))
    }

    async fn run(
        &self,
        reusable: &mut ReusableConnection,
        sql: String,
        limit: Duration,
    ) -> Result<Vec<PgRow>> {
        let call = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut reusable.connection);
        self.connector.await_answer(limit, call).await
    }
}

#[async_trait]
impl Appender for HeadConnection {
    async fn connect(&self) -> Result<()> {
        let script = [PREPARE, PREPARE_WRITER, &writes::PREPARE].concat();
        let connection = self.connector.connect(&script).await?;
        *self.connection.lock().await = Some(connection);
        Ok(())
    }

    async fn lock(&self) -> Result<Option<LogEnd>> {
        let mut slot = self.connection.lock().await;
        let connection = slot.take().filter(|reusable| self.connector.may_reuse(reusable));
        // The writer must recover before it connects again.
        let given_up =
            || StoreError::Unusable("a query timed out, or the primary has changed".into());
        let connection = connection.ok_or_else(given_up)?;
        let (log_end, connection) = self.query_log_end(connection, LOCK, QUERY_TIMEOUT).await?;
        *slot = Some(connection);
        Ok(Some(log_end))
    }

    async fn commit(&self, changes: &Changes) -> Result<()> {
        let mut slot = self.connection.lock().await;
        let mut connection =
            slot.take().ok_or_else(|| StoreError::Unusable("the lock was lost".into()))?;
        let notify = format!("NOTIFY tictactoe, '{}'; COMMIT", self.connector.replica_id);
        let end = if changes.is_empty() { "COMMIT" } else { &notify };
        for sql in writes::scripts(changes, end) {
            self.run(&mut connection, sql, QUERY_TIMEOUT).await?;
        }
        self.connector
            .last_seen_position
            .fetch_max(changes.head.map_or(0, |head| head.position), SeqCst);
        *slot = Some(connection);
        Ok(())
    }
}

/// Reads the last row that a round trip gave, which is from `read_log_end`.
fn parse_log_end(row: Option<PgRow>) -> Result<LogEnd> {
    let unusable = |problem: &str| Err(StoreError::Unusable(problem.into()));
    let Some(row) = row else {
        return unusable("`head` has no row; run `tictactoe rebuild`");
    };
    if row.try_get::<i64, _>("format")? != FORMAT {
        return unusable("another release has upgraded the database; upgrade this replica");
    }
    let head = HeadRow {
        position: row.try_get("position")?,
        alive_time: row.try_get("alive_time")?,
        checksum: row.try_get("checksum")?,
    };
    if !head.matches_checksum() {
        return unusable("the row of `head` is wrong; run `tictactoe rebuild`");
    }
    let outages = usize::try_from(row.try_get::<i64, _>("outages")?).unwrap_or(0);
    Ok(LogEnd { head, outages, now: Time(row.try_get("now")?) })
}
