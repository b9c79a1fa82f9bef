//! Appends under the lock on the row of `head`: one round trip to claim, and one to commit.

use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use async_trait::async_trait;
use sqlx::{AssertSqlSafe, Row, postgres::PgRow};
use tokio::sync::Mutex;

use super::{
    connector::{BEHIND, Connector, QUERY_TIMEOUT, ReusableConnection},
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

/// `head` is read by its key, since an old snapshot elsewhere can keep many dead rows in it.
const PREPARE: &str = "
    PREPARE lock_head AS SELECT FROM head WHERE id = 1 FOR UPDATE;
    PREPARE read_tip AS SELECT *, (SELECT max(version) FROM _sqlx_migrations) AS format,
        (SELECT coalesce(max(number), 0) FROM outages) AS outages,
        (extract(epoch FROM clock_timestamp()) * 1000000)::int8 AS now FROM head WHERE id = 1;";

/// A replica that freezes or is cut off while it holds the lock loses it to these timeouts. Each
/// trip is one simple query, so PostgreSQL counts a wait for any part of it as idle time.
const CLAIM: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '2s'; SET LOCAL tcp_user_timeout = '3s';
    SET LOCAL lock_timeout = '5s'; SET LOCAL statement_timeout = '6s';
    SET LOCAL plan_cache_mode = force_generic_plan;
    SELECT CASE current_setting('synchronous_commit')
        WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END;
    EXECUTE lock_head; EXECUTE read_tip";

/// A look comes often and waits for no commit, so it is the first to find a link that is silent.
const LOOK_PATIENCE: Duration = Duration::from_secs(4);

/// A connection that is kept from one call to the next. A call that fails or is dropped takes the
/// connection with it, and so frees the lock.
pub(super) struct HeadConnection {
    connector: Connector,
    connection: Mutex<Option<ReusableConnection>>,
}

impl HeadConnection {
    pub fn new(connector: Connector) -> Self {
        Self { connector, connection: Mutex::new(None) }
    }

    /// The tip without a claim.
    pub async fn read_log_end(&self) -> Result<LogEnd> {
        let mut slot = self.connection.lock().await;
        let connection = match slot.take().filter(|kept| self.connector.may_reuse(kept)) {
            Some(connection) => connection,
            None => self.connector.connect(PREPARE).await?,
        };
        let (log_end, connection) =
            self.read_tip(connection, "EXECUTE read_tip", LOOK_PATIENCE).await?;
        *slot = Some(connection);
        Ok(log_end)
    }

    async fn read_tip(
        &self,
        mut connection: ReusableConnection,
        sql: &str,
        limit: Duration,
    ) -> Result<(LogEnd, ReusableConnection)> {
        let seen = self.connector.last_seen_position.load(SeqCst);
        let log_end = tip_in(self.run(&mut connection, sql.into(), limit).await?.pop())?;
        if log_end.head.position < seen {
            return Err(StoreError::Unusable(BEHIND.into()));
        }
        self.connector.last_seen_position.fetch_max(log_end.head.position, SeqCst);
        Ok((log_end, connection))
    }

    async fn run(
        &self,
        kept: &mut ReusableConnection,
        sql: String,
        limit: Duration,
    ) -> Result<Vec<PgRow>> {
        let call = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut kept.connection);
        self.connector.await_answer(limit, call).await
    }
}

#[async_trait]
impl Appender for HeadConnection {
    async fn connect(&self) -> Result<()> {
        let connection = self.connector.connect(&[PREPARE, &writes::PREPARE].concat()).await?;
        *self.connection.lock().await = Some(connection);
        Ok(())
    }

    async fn lock(&self) -> Result<Option<LogEnd>> {
        let mut slot = self.connection.lock().await;
        let connection = slot.take().filter(|kept| self.connector.may_reuse(kept));
        let connection = connection.ok_or(StoreError::Timeout)?;
        let (log_end, connection) = self.read_tip(connection, CLAIM, QUERY_TIMEOUT).await?;
        *slot = Some(connection);
        Ok(Some(log_end))
    }

    async fn commit(&self, changes: &Changes) -> Result<()> {
        let mut slot = self.connection.lock().await;
        let mut connection =
            slot.take().ok_or_else(|| StoreError::Unusable("the claim was lost".into()))?;
        let end = if changes.is_empty() { "COMMIT" } else { "NOTIFY tictactoe; COMMIT" };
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

/// Reads the last row that a trip gave, which is `read_tip`'s if `head` has a row.
fn tip_in(row: Option<PgRow>) -> Result<LogEnd> {
    let unfit = |problem: &str| Err(StoreError::Unusable(problem.into()));
    let Some(row) = row.filter(|row| row.len() > 1) else {
        return unfit("`head` has no row; run `tictactoe rebuild`");
    };
    if row.try_get::<i64, _>("format")? != FORMAT {
        return unfit("another release has upgraded the database; upgrade this replica");
    }
    let head = HeadRow {
        position: row.try_get("position")?,
        alive_time: row.try_get("alive_time")?,
        checksum: row.try_get("checksum")?,
    };
    if !head.is_intact() {
        return unfit("the row of `head` is wrong; run `tictactoe rebuild`");
    }
    let outages = usize::try_from(row.try_get::<i64, _>("outages")?).unwrap_or(0);
    Ok(LogEnd { head, outages, now: Time(row.try_get("now")?) })
}
