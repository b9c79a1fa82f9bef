//! A PostgreSQL database that any number of replicas share.

mod appender;
mod connection;
mod connector;
mod hosts;
mod listener;
mod migrate;
mod pool;
mod pooler;
mod timeouts;
pub(super) mod url;
mod watchdog;
mod writes;

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use async_trait::async_trait;
pub(super) use migrate::Purpose;
use sqlx::postgres::PgConnectOptions;
use tokio::time::timeout;

use self::{
    appender::HeadConnection,
    connection::PostgresConnection,
    connector::{Connector, NO_LIMITS},
    migrate::{DatabaseInfo, prepare},
    pool::ConnectionPool,
};
use super::{
    access_mode::AccessMode,
    backend::{Appender, LogEnd, ReaderPool, Sharing, Store},
    error::{OpenError, Result},
    reader::Reader,
    schema,
    transaction::Transaction,
};

pub(crate) struct PostgresStore {
    connector: Connector,
    callers: Arc<ConnectionPool>,
    service: Arc<ConnectionPool>,
    /// Polls the log. This is not the writer's connection, so that a read waits for no commit.
    poller: HeadConnection,

    is_first_replica: bool,
}

impl PostgresStore {
    pub(super) async fn open(
        hosts: &[PgConnectOptions],
        purpose: Purpose,
    ) -> Result<Self, OpenError> {
        let connector = Connector::new(hosts, purpose.access()).await?;
        let DatabaseInfo { format, is_first_replica } = prepare(&connector, purpose).await?;
        schema::require_current(format)?;
        Ok(Self {
            callers: ConnectionPool::new(connector.clone()),
            service: ConnectionPool::new(connector.clone()),
            poller: HeadConnection::new(connector.clone()),
            connector,
            is_first_replica,
        })
    }

    fn reader_on(&self, session: PostgresConnection) -> Reader {
        Reader { connection: Box::new(session) }
    }
}

#[async_trait]
impl Store for PostgresStore {
    fn appender(&self) -> Arc<dyn Appender> {
        // After a failure, the writer starts from what the primary holds, even if a failover lost
        // writes.
        self.connector.last_seen_position.store(0, SeqCst);
        Arc::new(HeadConnection::new(self.connector.clone()))
    }

    async fn reader(&self, pool: ReaderPool) -> Result<Reader> {
        let pool = if pool == ReaderPool::Callers { &self.callers } else { &self.service };
        Ok(self.reader_on(PostgresConnection::new(pool.acquire().await?)))
    }

    async fn begin(&self, access: AccessMode) -> Result<Transaction> {
        let statements: &[&'static str] = match access {
            AccessMode::Read => &["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NO_LIMITS],
            AccessMode::Write => &[
                &writes::PREPARE,
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on",
                NO_LIMITS,
                "LOCK TABLE head IN EXCLUSIVE MODE",
            ],
        };
        let mut session =
            PostgresConnection::for_transaction(self.callers.acquire().await?).await?;
        for &sql in statements {
            session.run(sql.into()).await?;
        }
        Ok(Transaction(self.reader_on(session)))
    }

    async fn log_end(&self) -> Result<Option<LogEnd>> {
        self.poller.read_log_end().await.map(Some)
    }

    fn sharing(&self) -> Sharing {
        Sharing::Shared { is_first_replica: self.is_first_replica }
    }

    async fn run_in_background(&self, on_append: &(dyn Fn() + Sync)) {
        let listening = listener::listen(&self.connector, on_append);
        tokio::join!(listening, self.connector.hosts.keep_following_primary());
    }

    async fn close(&self) {
        let all = async { tokio::join!(self.callers.close(), self.service.close()) };
        // A connection that has stopped answering cannot be closed cleanly, and need not be.
        let _ = timeout(Duration::from_secs(1), all).await;
    }
}
