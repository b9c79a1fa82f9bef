//! Appends under the lock on the row of `head`: one round trip to claim, and one to commit.

use std::sync::atomic::Ordering::SeqCst;

use async_trait::async_trait;
use sqlx::{AssertSqlSafe, PgConnection, Row, postgres::PgRow};
use tokio::sync::Mutex;

use super::{
    connect::{BEHIND, Connector, PATIENCE, within},
    writes,
};
use crate::{
    engine::Time,
    store::{
        changes::Changes,
        contract::{Appender, Tip},
        error::{Result, StoreError},
        rows::HeadRow,
        schema::FORMAT,
    },
};

const PREPARE: &str = "
    PREPARE lock_head AS SELECT FROM head FOR UPDATE;
    PREPARE read_tip AS SELECT *, (SELECT max(version) FROM _sqlx_migrations) AS format,
        (SELECT coalesce(max(number), 0) FROM outages) AS outages,
        (extract(epoch FROM clock_timestamp()) * 1000000)::int8 AS now FROM head;";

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

pub(super) struct Writer {
    connector: Connector,
    writing: Mutex<Option<PgConnection>>,
    /// So that a read waits for no commit.
    reading: Mutex<Option<PgConnection>>,
}

impl Writer {
    pub fn new(connector: Connector) -> Self {
        // After a failure the writer starts from what the primary holds, even if a failover lost writes.
        connector.seen.store(0, SeqCst);
        Self { connector, writing: Mutex::new(None), reading: Mutex::new(None) }
    }

    async fn tip(&self, slot: &Mutex<Option<PgConnection>>, sql: &str) -> Result<Option<Tip>> {
        let mut slot = slot.lock().await;
        if slot.is_none() {
            *slot = Some(self.connector.single([PREPARE, &writes::PREPARE].concat()).await?);
        }
        let unfit = |problem: &str| StoreError::Unfit(problem.into());
        let seen = self.connector.seen.load(SeqCst);
        let row = run(&mut slot, sql.into()).await?.pop().filter(|row| row.len() > 1);
        let row = row.ok_or_else(|| unfit("`head` has no row; run `tictactoe rebuild`"))?;
        let head = HeadRow {
            position: row.try_get("position")?,
            alive_time: row.try_get("alive_time")?,
            checksum: row.try_get("checksum")?,
        };
        if row.try_get::<i64, _>("format")? != FORMAT {
            return Err(unfit("another release has upgraded the database; upgrade this replica"));
        }
        if !head.is_intact() {
            return Err(unfit("the row of `head` is wrong; run `tictactoe rebuild`"));
        }
        if head.position < seen {
            return Err(unfit(BEHIND));
        }
        self.connector.seen.fetch_max(head.position, SeqCst);
        let outages = usize::try_from(row.try_get::<i64, _>("outages")?).unwrap_or(0);
        Ok(Some(Tip { head, outages, now: Time(row.try_get("now")?) }))
    }
}

#[async_trait]
impl Appender for Writer {
    async fn claim(&self) -> Result<Option<Tip>> {
        self.tip(&self.writing, CLAIM).await
    }

    async fn latest(&self) -> Result<Option<Tip>> {
        self.tip(&self.reading, "EXECUTE read_tip").await
    }

    async fn commit(&self, changes: &Changes) -> Result<()> {
        let mut slot = self.writing.lock().await;
        let notify = if changes.is_empty() { "" } else { "NOTIFY tictactoe;" };
        run(&mut slot, format!("{}{notify} COMMIT", writes::script(changes))).await?;
        self.connector.seen.fetch_max(changes.head.map_or(0, |head| head.position), SeqCst);
        Ok(())
    }
}

/// A call that fails or is dropped takes the connection with it, and so frees the lock.
async fn run(slot: &mut Option<PgConnection>, sql: String) -> Result<Vec<PgRow>> {
    let mut link = slot.take().ok_or(StoreError::Unfit("the claim was lost".into()))?;
    let rows = within(PATIENCE, sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut link)).await?;
    *slot = Some(link);
    Ok(rows)
}
