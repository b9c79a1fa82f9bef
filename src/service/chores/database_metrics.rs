//! Reads the metrics that only the database knows, when a scrape asks for them.
//!
//! A chore does the reading, because anybody may scrape. So however many scrapes come or are
//! cancelled, at most one query runs.

use std::time::Duration;

use tokio::{
    sync::{Notify, watch},
    time::{Instant, timeout},
};

use crate::{
    metrics::DatabaseMetrics,
    service::{Health, Service},
    store::{ReaderPool, Result},
};

/// A reading serves every scrape for this long.
const MAX_AGE: Duration = Duration::from_secs(2);
/// Half of the time that Prometheus gives a scrape by default.
const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// Where scrapes ask for a reading, and the chore leaves it.
#[derive(Default)]
pub(in crate::service) struct MetricsCache {
    wanted: Notify,
    latest: watch::Sender<Option<MetricsReading>>,
}

#[derive(Clone, Copy)]
struct MetricsReading {
    /// `None` if the database failed.
    metrics: Option<DatabaseMetrics>,
    ended_at: Instant,
}

impl Service {
    /// `None` if the database has failed or is slow, so that a scrape still gets the other metrics.
    pub async fn database_metrics(&self) -> Option<DatabaseMetrics> {
        if matches!(*self.health().borrow(), Health::StorageFailed | Health::Draining) {
            return None;
        }
        let cache = &self.shared.metrics_cache;
        let mut latest = cache.latest.subscribe();
        let mut reading = *latest.borrow_and_update();
        if !is_recent(reading) {
            cache.wanted.notify_one();
            timeout(READ_TIMEOUT, latest.changed()).await.ok()?.ok()?;
            reading = *latest.borrow();
        }
        reading?.metrics
    }

    pub(super) async fn keep_reading_metrics(&self) {
        let cache = &self.shared.metrics_cache;
        loop {
            cache.wanted.notified().await;
            // A scrape that came during the last query has got that query's result.
            if !is_recent(*cache.latest.borrow()) {
                let metrics = self.read_metrics().await.ok();
                cache
                    .latest
                    .send_replace(Some(MetricsReading { metrics, ended_at: Instant::now() }));
            }
        }
    }

    async fn read_metrics(&self) -> Result<DatabaseMetrics> {
        let mut reader = self.shared.store.reader(ReaderPool::Service).await?;
        let games_in_progress = reader.count_games_in_progress().await?;
        let mut feed_lag = Duration::ZERO;
        // Positions skip, so their difference would not say how far a reader is behind.
        if let Some(cursor) = self.shared.feed_cursors.lowest()
            && let Some(oldest_unsent) = reader.time_of_event_after(cursor).await?
        {
            feed_lag = oldest_unsent.until(self.now());
        }
        Ok(DatabaseMetrics { games_in_progress, feed_lag })
    }
}

fn is_recent(reading: Option<MetricsReading>) -> bool {
    reading.is_some_and(|reading| reading.ended_at.elapsed() < MAX_AGE)
}
