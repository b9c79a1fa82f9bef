//! A PostgreSQL database that any number of replicas share.

mod appender;
mod connect;
mod reads;
mod writes;

use std::{convert::Infallible, sync::Arc, time::Duration};

use async_trait::async_trait;
use sqlx::{
    ConnectOptions, Connection, PgPool,
    postgres::{PgConnectOptions, PgListener},
};
use tokio::time::timeout;

use self::{
    connect::{CONNECT_TIMEOUT, PATIENCE, within},
    reads::Session,
};
use super::{
    contract::{Appender, Lane, Link, Store},
    error::{OpenError, Result},
    schema::{self, Access, FORMAT},
};

const LISTENER_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Database {
    options: PgConnectOptions,
    callers: PgPool,
    service: PgPool,
    format: i64,
    was_alone: bool,
}

impl Database {
    pub(super) async fn open(
        options: &PgConnectOptions,
        access: Access,
    ) -> Result<Self, OpenError> {
        // Poolers refuse the start-up parameter for floats, and no column holds one.
        let mut options = options.clone().extra_float_digits(None).disable_statement_logging();
        if options.get_application_name().is_none() {
            options = options.application_name("tictactoe");
        }
        let (format, was_alone) = migrate(&options, access).await?;
        let pool = || connect::pool(&options, 3);
        Ok(Self { callers: pool(), service: pool(), options, format, was_alone })
    }

    /// For maintenance, whose statements take as long as the database is large.
    async fn begin(&self, statements: &[&'static str]) -> Result<Link> {
        let mut link = self.callers.acquire().await?;
        // It may be dropped in the middle of its transaction.
        link.close_on_drop();
        for &sql in statements {
            sqlx::raw_sql(sql).execute(&mut *link).await?;
        }
        Ok(Box::new(Session { link, format: self.format, patience: Duration::MAX }))
    }

    async fn relay_notifications(&self, wake: &(dyn Fn() + Sync)) -> Result<Infallible> {
        // A pool for each attempt, because a listener on a dead link keeps its place in one.
        let mut listener = PgListener::connect_with(&connect::pool(&self.options, 1)).await?;
        // A replica that starts learns from this that another is serving.
        let serving =
            "SELECT pg_advisory_lock_shared(hashtext('tictactoe serving.' || current_schema()))";
        within(CONNECT_TIMEOUT, sqlx::raw_sql(serving).execute(&mut listener)).await?;
        loop {
            // Asking again does no harm, and the answer shows that the link is alive.
            within(CONNECT_TIMEOUT, sqlx::raw_sql("LISTEN tictactoe").execute(&mut listener))
                .await?;
            while let Ok(notification) = timeout(LISTENER_CHECK_INTERVAL, listener.recv()).await {
                notification?;
                wake();
            }
        }
    }
}

#[async_trait]
impl Store for Database {
    fn appender(&self) -> Arc<dyn Appender> {
        Arc::new(appender::Writer::new(self.options.clone()))
    }

    async fn reader(&self, lane: Lane) -> Result<Link> {
        let pool = if lane == Lane::Callers { &self.callers } else { &self.service };
        Ok(Box::new(Session {
            link: pool.acquire().await?,
            format: self.format,
            patience: PATIENCE,
        }))
    }

    async fn snapshot(&self) -> Result<Link> {
        self.begin(&["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"]).await
    }

    async fn exclusive(&self) -> Result<Link> {
        let lock = "BEGIN ISOLATION LEVEL READ COMMITTED; LOCK TABLE head IN EXCLUSIVE MODE";
        self.begin(&[writes::PREPARE, lock]).await
    }

    fn most_lag_events(&self) -> usize {
        0
    }

    fn was_alone(&self) -> bool {
        self.was_alone
    }

    async fn listen(&self, wake: &(dyn Fn() + Sync)) {
        loop {
            let Err(error) = self.relay_notifications(wake).await;
            tracing::debug!(%error, "lost the notification connection; polling until it is back");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn close(&self) {
        let all = async { tokio::join!(self.callers.close(), self.service.close()) };
        // A dead link cannot say goodbye, and need not.
        let _ = timeout(Duration::from_secs(1), all).await;
    }
}

/// One transaction under one lock, so that replicas can start together. Returns the format, and
/// whether no replica is serving.
async fn migrate(options: &PgConnectOptions, access: Access) -> Result<(i64, bool), OpenError> {
    let mut link = within(3 * CONNECT_TIMEOUT, options.connect()).await?;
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
    let mut migrator = schema::migrator([
        include_str!("../../../migrations/postgres/0001_log.sql"),
        include_str!("../../../migrations/postgres/0002_checked_tables.sql"),
    ]);
    let mut format = schema::check(&migrator, &tables, &applied, access)?;
    if access == Access::Write && std::mem::replace(&mut format, FORMAT) < FORMAT {
        migrator.set_locking(false).run_direct(None, &mut *transaction, false).await?;
    }
    let alone =
        "SELECT pg_try_advisory_xact_lock(hashtext('tictactoe serving.' || current_schema()))";
    let is_alone = sqlx::query_scalar(alone).fetch_one(&mut *transaction).await?;
    transaction.commit().await?;
    link.close().await?;
    Ok((format, is_alone))
}
