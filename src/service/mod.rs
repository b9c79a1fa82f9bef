//! Referees games on top of the store. Knows nothing of gRPC, HTTP or SQL.
//!
//! A call in `calls/` puts a request in the `queue/` and waits. The one `writer/` judges it,
//! commits its event and answers. The caller does none of the work, so a call that is cancelled
//! cannot leave a change half done.
//!
//! `streams/` hands durable events to watchers, `chores/` does what no caller asks for, and
//! `uptime/` finds the outages that clocks must not count.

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

pub(crate) use calls::{EventPage, GameFilter, ListQuery, StatusFilter, UserFilter};
pub(crate) use clock::{Clock, SystemClock};
pub(crate) use error::{Error, ErrorKind, Result};
pub(crate) use published::Health;
pub(crate) use queue::{ListedGame, MoveResult, NewGame, Snapshot};
pub(crate) use streams::{FeedFilter, GameStreamItem, LogStreamItem};
use tokio::sync::{Mutex, Notify, Semaphore, SemaphorePermit, mpsc, watch};
use tokio_util::sync::CancellationToken;

use self::{
    chores::{MetricsCache, SearchPool},
    clock::DatabaseClock,
    published::Published,
    queue::{Job, JobClass, Permit, Queue, Reply, Request, WriterMessage},
    streams::FeedCursors,
};
use crate::{
    auth::Principal,
    engine::Time,
    log::GameId,
    metrics::{self, DatabaseMetrics, Metrics},
    store::{Reader, ReaderPool, Store},
};

/// How long an overloaded server asks callers to wait.
pub(crate) const RETRY_DELAY: Duration = Duration::from_millis(100);
/// The most lists and histories that may be running or waiting for a connection.
const MAX_STORE_READS: usize = 1024;

/// The settings of `tictactoe serve` that concern the service.
#[derive(Clone)]
pub(crate) struct ServiceOptions {
    pub cache_bytes: usize,
    /// The queue's capacity in commands, so a batch takes as much of it as its items.
    pub max_queue: usize,
    pub max_watchers: usize,
    pub abort_idle: Option<Duration>,
    pub retention: Option<Duration>,
    pub search_threads: usize,
    /// Whether the writer may keep a core busy, to answer a lone caller sooner.
    pub may_busy_poll: bool,
}

/// A handle to the service, for one kind of caller. It is cheap to clone.
#[derive(Clone)]
pub(crate) struct Service {
    shared: Arc<Shared>,
    /// The class of the jobs that this handle sends.
    class: JobClass,
    principal: Principal,
}

/// What all handles and the writer's driver have in common.
struct Shared {
    options: ServiceOptions,
    store: Arc<dyn Store>,
    clock: DatabaseClock,
    queue: Queue,
    published: Arc<Published>,
    /// A permit for each open stream.
    watchers: Arc<Semaphore>,
    /// A permit for each caller's read of the store.
    store_reads: Semaphore,
    /// Streams catch up one at a time, which leaves the other connections to calls.
    stream_reads: Semaphore,
    feed_cursors: FeedCursors,
    metrics_cache: MetricsCache,
    search_pool: SearchPool,
    /// The games in which a bot has come on turn.
    bot_turns: Mutex<mpsc::Receiver<GameId>>,
    log_may_have_grown: Notify,
    draining: CancellationToken,
}

impl Service {
    /// Also returns the writer, a future that recovers from the log and then serves until `stop`.
    pub fn new(
        store: Arc<dyn Store>,
        options: ServiceOptions,
        clock: Arc<dyn Clock>,
    ) -> (Self, impl Future<Output = ()> + Send + 'static) {
        let (queue, receivers) = Queue::new(options.max_queue, store.sharing());
        let (published, bot_turns) = Published::new();
        let shared = Arc::new(Shared {
            store,
            clock: DatabaseClock::new(clock),
            queue,
            published: Arc::new(published),
            watchers: Arc::new(Semaphore::new(options.max_watchers)),
            store_reads: Semaphore::new(MAX_STORE_READS),
            stream_reads: Semaphore::new(1),
            feed_cursors: FeedCursors::default(),
            metrics_cache: MetricsCache::default(),
            search_pool: SearchPool::new(options.search_threads),
            bot_turns: Mutex::new(bot_turns),
            log_may_have_grown: Notify::new(),
            draining: CancellationToken::new(),
            options,
        });
        let service =
            Self { shared: shared.clone(), class: JobClass::Caller, principal: Principal::Key };
        (service, writer::drive(shared, receivers))
    }

    /// A handle for the holder of a token. All calls of a seat's token are in the class of moves.
    pub fn on_behalf_of(&self, principal: Principal) -> Self {
        let class = if principal.player().is_some() { JobClass::Player } else { JobClass::Caller };
        Self { shared: self.shared.clone(), class, principal }
    }

    /// The first step of a shutdown: fails health checks, and serves on.
    pub fn announce_drain(&self) {
        self.shared.published.set_health(Health::Draining);
    }

    /// The second step: ends streams and chores, and refuses new calls. Queued calls still finish.
    pub fn drain(&self) {
        self.announce_drain();
        self.shared.queue.close();
        self.shared.queue.send(WriterMessage::Drain);
        self.shared.draining.cancel();
    }

    /// The last step: lets the writer finish its jobs, save a checkpoint and exit.
    pub fn stop(&self) {
        self.drain();
        self.shared.queue.send(WriterMessage::Stop);
    }

    /// Runs `work` until it ends or the service drains.
    pub async fn until_drained(&self, work: impl Future<Output = ()>) {
        self.shared.draining.run_until_cancelled(work).await;
    }

    /// Notes that a connection was refused. It may have been a player's, so that can be an outage.
    pub fn note_refused_connection(&self) {
        self.shared.queue.note_refused_player();
    }

    pub fn health(&self) -> watch::Receiver<Health> {
        self.shared.published.health()
    }

    /// Sends a heartbeat at once, for a test that moves the clock faster than real time.
    #[cfg(test)]
    pub fn send_heartbeat(&self) {
        self.shared.queue.send(self.shared.queue.heartbeat());
    }

    /// The time by which games are judged.
    pub fn now(&self) -> Time {
        self.shared.clock.now()
    }

    pub fn metrics(&self) -> &Metrics {
        &self.shared.published.metrics
    }

    pub fn render_metrics(&self, from_database: Option<DatabaseMetrics>) -> String {
        let metrics = self.metrics();
        metrics::set_gauge(&metrics.queue_depth, self.shared.queue.depth());
        metrics::set_gauge(&metrics.watchers, self.max_watchers() - self.free_watchers());
        metrics.render(from_database)
    }

    /// Sends the writer a request. Its result comes once all that it depends on is durable.
    fn ask_writer<T, F: FnOnce(Reply<T>) -> Request>(
        &self,
        permit: Permit,
        request: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let (reply, result) = Reply::channel();
        let token = match self.principal {
            Principal::Game(token) => Some(token),
            Principal::Key | Principal::Round(_) => None,
        };
        self.shared.queue.submit(Job::new(request(reply), permit, token));
        // A job is dropped unanswered only if the writer has exited.
        async { result.await.map_err(|_| ErrorKind::ShuttingDown)? }
    }

    /// A permit for a caller to read the store, or a refusal at once.
    fn read_permit(&self) -> Result<SemaphorePermit<'_>> {
        let permit = self.shared.store_reads.try_acquire();
        Ok(permit.map_err(|_| ErrorKind::Overloaded("too many reads wait for the database"))?)
    }

    /// A connection from the pool for callers' reads.
    async fn reader(&self) -> Result<Reader> {
        Ok(self.shared.store.reader(ReaderPool::Callers).await?)
    }
}
