//! A PostgreSQL database that any number of replicas share.

mod appender;
mod connect;
mod link;
mod migrate;
pub(super) mod url;
mod writes;

use std::{
    convert::Infallible,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use async_trait::async_trait;
use sqlx::{
    ConnectOptions, PgPool,
    postgres::{PgConnectOptions, PgListener},
};
use tokio::time::timeout;

use self::{
    appender::HeadLink,
    connect::{CONNECT_TIMEOUT, Connector, NO_LIMITS, PATIENCE, within},
    link::Session,
    migrate::migrate,
};
use super::{
    contract::{Appender, Lane, Store, Tip},
    error::{OpenError, Result},
    reader::Reader,
    schema::Access,
    transaction::Transaction,
};

const LISTENER_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Database {
    connector: Connector,
    callers: PgPool,
    service: PgPool,
    /// Apart from the writer's, so that a read waits for no commit.
    lookout: HeadLink,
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
        let connector = Connector::new(options, access);
        Ok(Self {
            callers: connector.pool(3),
            service: connector.pool(3),
            lookout: HeadLink::new(connector.clone()),
            connector,
            format,
            was_alone,
        })
    }

    fn reader_on(&self, session: Session) -> Reader {
        Reader { link: Box::new(session), format: self.format }
    }

    async fn relay_notifications(&self, wake: &(dyn Fn() + Sync)) -> Result<Infallible> {
        // A pool for each attempt, because a listener on a dead link keeps its place in one.
        let mut listener = PgListener::connect_with(&self.connector.pool(1)).await?;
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
        // After a failure the writer starts from what the primary holds, even if a failover lost writes.
        self.connector.seen.store(0, SeqCst);
        Arc::new(HeadLink::new(self.connector.clone()))
    }

    async fn reader(&self, lane: Lane) -> Result<Reader> {
        let pool = if lane == Lane::Callers { &self.callers } else { &self.service };
        Ok(self.reader_on(Session { link: pool.acquire().await?, patience: PATIENCE }))
    }

    async fn begin(&self, access: Access) -> Result<Transaction> {
        let statements: &[&'static str] = match access {
            Access::Read => &["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NO_LIMITS],
            Access::Write => &[
                &writes::PREPARE,
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on",
                NO_LIMITS,
                "LOCK TABLE head IN EXCLUSIVE MODE",
            ],
        };
        let mut link = self.callers.acquire().await?;
        // It may be dropped in the middle of its transaction.
        link.close_on_drop();
        for &sql in statements {
            sqlx::raw_sql(sql).execute(&mut *link).await?;
        }
        Ok(Transaction(self.reader_on(Session { link, patience: Duration::MAX })))
    }

    async fn tip(&self) -> Result<Option<Tip>> {
        self.lookout.look().await.map(Some)
    }

    fn is_shared(&self) -> bool {
        true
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
