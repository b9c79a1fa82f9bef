//! Referees games on top of the store. Knows nothing of gRPC or HTTP.
//!
//! Callers only queue work and wait. Once the writer has run a job, it finishes it even if the
//! caller has left, so a cancelled call cannot leave memory and log apart.

mod calls;
mod chores;
mod clock;
mod error;
mod published;
mod queue;
mod replication;
mod sharing;
mod streams;
mod uptime;
mod writer;

use std::{sync::Arc, time::Duration};

pub(crate) use calls::commands::{NewGame, Played};
pub(crate) use calls::lists::{ListQuery, Listed};
pub(crate) use calls::reads::{EventPage, Snapshot};
pub(crate) use clock::{Clock, SystemClock};
pub(crate) use error::{Cause, Error, Result};
pub(crate) use published::Health;

pub(crate) use streams::watch::{FeedFilter, GameNews, LogNews};
use tokio::sync::{Notify, Semaphore, watch::Receiver};
use tokio_util::sync::CancellationToken;

use self::{
    chores::search_pool::SearchPool,
    clock::SharedClock,
    published::Published,
    queue::{JobClass, Queue},
    writer::WriterInput,
};
use crate::{
    auth::Principal,
    engine::Time,
    metrics::{self, Metrics},
    store::Store,
};

/// How long an overloaded server asks callers to wait.
pub(crate) const RETRY_DELAY: Duration = Duration::from_millis(100);
/// Lists and histories under way, or waiting for a connection.
const MAX_STORE_READS: usize = 1024;

#[derive(Clone)]
pub(crate) struct Options {
    pub cache_bytes: usize,
    /// Counted in commands, so a batch takes as much room as its items.
    pub max_queue: usize,
    pub max_watchers: usize,
    pub abort_idle: Option<Duration>,
    pub retention: Option<Duration>,
    pub search_threads: usize,
}

#[derive(Clone)]
pub(crate) struct Service {
    shared: Arc<Shared>,
    /// Whose share of the queue this handle's jobs take.
    class: JobClass,
    principal: Principal,
}

/// What callers, chores and the writer's driver have in common.
struct Shared {
    options: Options,
    store: Arc<dyn Store>,
    clock: SharedClock,
    queue: Queue,
    published: Arc<Published>,
    watchers: Arc<Semaphore>,
    store_reads: Semaphore,
    /// Streams that catch up on their games wait here, which leaves calls a connection.
    stream_reads: Semaphore,
    search_pool: SearchPool,
    /// Says that another replica may have appended.
    appended: Notify,
    draining: CancellationToken,
}

impl Service {
    /// Also returns the writer, which recovers from the log and then serves until `stop`.
    pub fn new(
        store: Arc<dyn Store>,
        options: Options,
        clock: Arc<dyn Clock>,
    ) -> (Self, impl Future<Output = ()> + Send + 'static) {
        let (queue, inbox) = Queue::new(options.max_queue, store.sharing());
        let (published, bot_turns) = Published::new();
        let shared = Arc::new(Shared {
            store,
            clock: SharedClock::new(clock),
            queue,
            published: Arc::new(published),
            watchers: Arc::new(Semaphore::new(options.max_watchers)),
            store_reads: Semaphore::new(MAX_STORE_READS),
            stream_reads: Semaphore::new(1),
            search_pool: SearchPool::new(options.search_threads, bot_turns),
            appended: Notify::new(),
            draining: CancellationToken::new(),
            options,
        });
        let service =
            Self { shared: shared.clone(), class: JobClass::Caller, principal: Principal::Key };
        (service, writer::drive(shared, inbox))
    }

    /// Does what no caller asks for, until `drain`: sweeps, bots, and the store's own upkeep.
    pub async fn run_chores(mut self) {
        self.class = JobClass::Chore;
        let wake = || self.shared.appended.notify_one();
        let chores = async {
            let upkeep = self.shared.store.run_in_background(&wake);
            let progress = self.shared.published.feed.keep_reporting_progress();
            let bots = self.keep_playing_bots();
            tokio::join!(self.keep_sweeping(), bots, self.warm_up(), upkeep, progress)
        };
        self.shared.draining.run_until_cancelled(chores).await;
    }

    /// Fails health checks, and serves on.
    pub fn announce_drain(&self) {
        self.shared.published.set_health(Health::Draining);
    }

    pub async fn until_drained(&self, work: impl Future<Output = ()>) {
        self.shared.draining.run_until_cancelled(work).await;
    }

    /// Ends streams and chores, and refuses new calls. Those already queued still finish.
    pub fn drain(&self) {
        self.announce_drain();
        self.shared.queue.close();
        self.shared.queue.send(WriterInput::Drain);
        self.shared.draining.cancel();
    }

    /// Lets the writer finish what it has, save a checkpoint and end.
    pub fn stop(&self) {
        self.drain();
        self.shared.queue.send(WriterInput::Stop);
    }

    /// A connection was turned away. It may have been a player's, so that is an outage.
    pub fn note_refused_connection(&self) {
        self.shared.queue.note_refused_player();
    }

    pub fn health(&self) -> Receiver<Health> {
        self.shared.published.health()
    }

    /// For a clock that is set by hand, which the usual pulses cannot keep up with.
    #[cfg(test)]
    pub fn pulse(&self) {
        self.shared.queue.pulse();
    }

    pub fn now(&self) -> Time {
        self.shared.clock.now()
    }

    pub fn metrics(&self) -> &Metrics {
        &self.shared.published.metrics
    }

    pub fn render_metrics(&self) -> String {
        let metrics = self.metrics();
        metrics::set(&metrics.queue_depth, self.shared.queue.depth());
        metrics::set(&metrics.watchers, self.max_watchers() - self.free_watchers());
        metrics.render()
    }
}
