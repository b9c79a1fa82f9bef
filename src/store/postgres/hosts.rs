//! Finds the primary among the hosts of a URL, and follows it through a failover.
//!
//! libpq tries the hosts in turn for each connection. Here all connections go to one host, so that
//! a replica never reads from one server and writes to another.

use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use futures_util::future::join_all;
use sqlx::{ConnectOptions, Connection, PgConnection, Row, postgres::PgConnectOptions};
use tokio::{sync::watch, time::sleep};

use super::{
    timeouts::{CONNECT_TIMEOUT, with_timeout},
    url::address_of,
};
use crate::store::{
    access_mode::AccessMode,
    error::{Result, StoreError},
};

const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// A primary that does not answer within this counts as failed.
const CHECK_TIMEOUT: Duration = Duration::from_secs(2);
/// The name of a WAL file begins with its timeline, which a standby cannot give.
const SELECT_STATUS: &str = "SELECT
    CASE WHEN NOT pg_is_in_recovery()
        THEN ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int8 END AS timeline,
    current_setting('transaction_read_only') = 'on' AS is_read_only";

pub(super) struct PostgresHosts {
    all: Vec<PgConnectOptions>,
    access: AccessMode,
    primary: watch::Sender<PrimaryHost>,
    /// The latest check of the primary has failed.
    has_primary_failed: AtomicBool,
}

/// The host that connections go to.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct PrimaryHost {
    index: usize,
    /// PostgreSQL raises this at each promotion, so an old primary that comes back has a lower one.
    timeline: i64,
}

impl PostgresHosts {
    /// Chooses the primary with the highest timeline, and among equals the first. A single host is
    /// not checked here, and can be a standby.
    pub async fn find_primary(all: Vec<PgConnectOptions>, access: AccessMode) -> Result<Self> {
        let primary = watch::Sender::default();
        let hosts = Self { all, access, primary, has_primary_failed: AtomicBool::new(false) };
        if hosts.all.len() == 1 {
            return Ok(hosts);
        }
        let timelines = join_all((0..hosts.all.len()).map(|index| hosts.check_once(index))).await;
        let mut primaries = Vec::new();
        let mut problems = Vec::new();
        for (index, timeline) in timelines.into_iter().enumerate() {
            match timeline {
                Ok(timeline) => primaries.push(PrimaryHost { index, timeline }),
                Err(error) => problems.push(format!("{}: {error}", address_of(&hosts.all[index]))),
            }
        }
        let Some(newest) = primaries.into_iter().min_by_key(|primary| -primary.timeline) else {
            return Err(StoreError::Unusable(format!(
                "no host is the primary; {}",
                problems.join("; ")
            )));
        };
        hosts.primary.send_replace(newest);
        Ok(hosts)
    }

    pub fn primary(&self) -> PrimaryHost {
        *self.primary.borrow()
    }

    /// The options for a new connection to the primary.
    pub fn options(&self) -> PgConnectOptions {
        self.options_of(self.primary().index)
    }

    /// Runs `work`, and gives it up at a failover. An old primary may never answer.
    pub async fn unless_failover<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut primary = self.primary.subscribe();
        tokio::select! {
            biased;
            result = work => result,
            _ = primary.changed() => Err(StoreError::Unusable("the primary has changed".into())),
        }
    }

    /// Checks each of several hosts for good, and moves on when another becomes the primary.
    pub async fn keep_following_primary(&self) {
        if self.all.len() > 1 {
            tracing::info!("the database's primary is {}", address_of(&self.options()));
            join_all((0..self.all.len()).map(|index| self.keep_checking(index))).await;
        }
    }

    async fn keep_checking(&self, index: usize) {
        let mut connection = None;
        loop {
            let timeline = self.check(index, &mut connection).await.ok();
            self.on_checked(index, timeline);
            sleep(CHECK_INTERVAL).await;
        }
    }

    /// `timeline` is `None` unless the host is a primary. A later timeline wins even while the old
    /// primary runs on, as it does at the start, so that all replicas end on the same host.
    fn on_checked(&self, index: usize, timeline: Option<i64>) {
        let current = self.primary();
        if index == current.index {
            self.has_primary_failed.store(timeline.is_none(), SeqCst);
        }
        let Some(timeline) = timeline else { return };
        let found = PrimaryHost { index, timeline };
        // Two addresses of one server have the same timeline.
        let stands_in = timeline == current.timeline && self.has_primary_failed.load(SeqCst);
        if found != current && (index == current.index || timeline > current.timeline || stands_in)
        {
            tracing::warn!("the database's primary is now {}", address_of(&self.all[index]));
            self.has_primary_failed.store(false, SeqCst);
            self.primary.send_replace(found);
        }
    }

    async fn check_once(&self, index: usize) -> Result<i64> {
        let mut connection = None;
        let timeline = self.check(index, &mut connection).await;
        if let Some(connection) = connection {
            // A connection that is only dropped would put a line in PostgreSQL's log.
            let _ = with_timeout(CHECK_TIMEOUT, connection.close()).await;
        }
        timeline
    }

    /// A host's timeline, if it is a primary. The connection stays in `kept` while it answers.
    async fn check(&self, index: usize, kept: &mut Option<PgConnection>) -> Result<i64> {
        let mut connection = match kept.take() {
            Some(connection) => connection,
            None => with_timeout(CONNECT_TIMEOUT, self.options_of(index).connect()).await?,
        };
        let query = sqlx::raw_sql(SELECT_STATUS).fetch_one(&mut connection);
        let row = with_timeout(CHECK_TIMEOUT, query).await?;
        *kept = Some(connection);
        let Some(timeline) = row.try_get("timeline")? else {
            return Err(StoreError::Unusable("it is a standby".into()));
        };
        if self.access == AccessMode::Write && row.try_get("is_read_only")? {
            return Err(StoreError::Unusable("it is read-only".into()));
        }
        Ok(timeline)
    }

    /// Setting a TLS option makes sqlx read the TLS files again.
    fn options_of(&self, index: usize) -> PgConnectOptions {
        let options = &self.all[index];
        options.clone().ssl_mode(options.get_ssl_mode())
    }
}
