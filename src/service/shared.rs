//! What callers, chores and the writer have in common.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use tokio::sync::{Semaphore, SemaphorePermit, watch};
use tokio_util::sync::CancellationToken;

use super::{
    clock::Clock,
    error::{Cause, Result},
    feed::Feed,
    pool::Pool,
    queue::{Post, Queue},
};
use crate::{
    engine::{Outages, Time},
    metrics::Metrics,
    store::Store,
};

/// Lists and histories under way, or waiting for a connection.
const MOST_STORE_READS: usize = 1024;

#[derive(Clone)]
pub(crate) struct Options {
    pub cache_bytes: usize,
    /// Counted in commands, so a batch takes as much room as its items.
    pub max_queue: u32,
    pub max_watchers: usize,
    pub abort_idle: Option<Duration>,
    pub retention: Option<Duration>,
    pub search_threads: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Health {
    Starting,
    Serving,
    StorageFailed,
    Draining,
}

pub(super) struct Shared {
    pub options: Options,
    pub store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    /// How far the clock that replicas share is ahead of this one, in microseconds.
    skew: AtomicI64,
    /// Those that are durable.
    pub outages: watch::Sender<Arc<Outages>>,
    pub metrics: Metrics,
    pub queue: Queue,
    pub watchers: Arc<Semaphore>,
    store_reads: Semaphore,
    /// Streams that catch up on their games wait here, which leaves calls a connection.
    pub stream_reads: Semaphore,
    pub feed: Arc<Feed>,
    pub bots: Pool,
    pub health: watch::Sender<Health>,
    pub draining: CancellationToken,
}

impl Shared {
    pub fn new(store: Arc<dyn Store>, options: Options, clock: Arc<dyn Clock>) -> (Self, Post) {
        let (queue, post) = Queue::new(options.max_queue);
        let shared = Self {
            store,
            clock,
            skew: AtomicI64::new(0),
            outages: watch::Sender::default(),
            metrics: Metrics::new(),
            queue,
            watchers: Arc::new(Semaphore::new(options.max_watchers)),
            store_reads: Semaphore::new(MOST_STORE_READS),
            stream_reads: Semaphore::new(1),
            feed: Arc::new(Feed::new()),
            bots: Pool::new(options.search_threads),
            health: watch::Sender::new(Health::Starting),
            draining: CancellationToken::new(),
            options,
        };
        (shared, post)
    }

    pub fn now(&self) -> Time {
        Time(self.clock.now().0.saturating_add(self.skew.load(Ordering::Relaxed)))
    }

    pub fn set_now(&self, now: Time) {
        self.skew.store(now.0.saturating_sub(self.clock.now().0), Ordering::Relaxed);
    }

    /// Tells streams, whose last deadline may no longer be the true one.
    pub fn publish_outages(&self, outages: &Arc<Outages>) {
        if self.outages.send_replace(outages.clone()).0.len() != outages.0.len() {
            self.feed.reread();
        }
    }

    /// Returns whether that is a change. Nothing follows `Draining`.
    pub fn set_health(&self, new: Health) -> bool {
        self.health.send_if_modified(|health| {
            if *health == new || *health == Health::Draining {
                return false;
            }
            if *health == Health::StorageFailed && new == Health::Serving {
                tracing::info!("the database works again");
            }
            *health = new;
            true
        })
    }

    pub fn room_to_read(&self) -> Result<SemaphorePermit<'_>> {
        let room = self.store_reads.try_acquire();
        Ok(room.map_err(|_| Cause::Overloaded("too many reads wait for the database"))?)
    }
}
