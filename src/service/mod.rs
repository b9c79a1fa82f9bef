//! Referees games on top of the store. Knows nothing of gRPC or HTTP.
//!
//! Callers only queue work and wait. Once the writer has taken a job, it finishes it even if the
//! caller has left, so a cancelled call cannot leave memory and log apart.

mod batch;
mod bots;
mod cache;
mod checkpoint;
mod clock;
mod error;
mod feed;
mod follow;
mod job;
mod memory;
mod reads;
mod sweeps;
mod writer;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

pub(crate) use clock::{Clock, SystemClock};
pub(crate) use error::{Cause, Error, Result};
pub(crate) use follow::Follower;
pub(crate) use job::{Played, Snapshot};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit, mpsc, oneshot, watch},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use self::{
    feed::Feed,
    job::{Job, Op, Reply},
    writer::{Message, Writer},
};
use crate::{
    engine::{Command, Move, Rules, Time},
    metrics::{self, Metrics},
    store::{GameId, Store},
};

/// How long an overloaded server asks callers to wait.
pub(crate) const RETRY_DELAY: Duration = Duration::from_millis(100);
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

/// A game to create. Without an id it gets a new one.
pub(crate) struct NewGame {
    pub id: Option<GameId>,
    pub rules: Rules,
}

#[derive(Clone)]
pub(crate) struct Service {
    shared: Arc<Shared>,
}

struct Shared {
    options: Options,
    store: Store,
    clock: Arc<dyn Clock>,
    metrics: Metrics,
    /// Bounded by `queue`, whose permits the jobs hold.
    inbox: mpsc::UnboundedSender<Message>,
    wake_is_queued: AtomicBool,
    queue: Arc<Semaphore>,
    watchers: Arc<Semaphore>,
    store_reads: Semaphore,
    feed: Arc<Feed>,
    bots: bots::Bots,
    health: watch::Sender<Health>,
    draining: CancellationToken,
}

impl Service {
    /// Starts the writer, which replays the log and then serves. Its task ends after `stop`.
    pub fn start(store: Store, options: Options, clock: Arc<dyn Clock>) -> (Self, JoinHandle<()>) {
        let (inbox, messages) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared {
            store,
            clock,
            metrics: Metrics::new(),
            inbox,
            wake_is_queued: AtomicBool::new(false),
            queue: Arc::new(Semaphore::new(options.max_queue as usize)),
            watchers: Arc::new(Semaphore::new(options.max_watchers)),
            store_reads: Semaphore::new(MOST_STORE_READS),
            feed: Arc::new(Feed::new()),
            bots: bots::Bots::new(options.search_threads),
            health: watch::Sender::new(Health::Starting),
            draining: CancellationToken::new(),
            options,
        });
        let writer = tokio::spawn(Writer::new(shared.clone(), messages).run());
        (Self { shared }, writer)
    }

    /// Does what no caller asks for, until `drain`: sweeps, bots, and following replicas.
    pub async fn run_chores(self) {
        let shared = &self.shared;
        let wake = || {
            if !shared.wake_is_queued.swap(true, Ordering::SeqCst) {
                shared.send(Message::Wake);
            }
        };
        let chores = async {
            tokio::join!(self.keep_sweeping(), self.keep_playing_bots(), shared.store.listen(wake))
        };
        shared.draining.run_until_cancelled(chores).await;
    }

    /// Ends streams and chores, and refuses new calls. Those already queued still finish.
    pub fn drain(&self) {
        self.shared.set_health(Health::Draining);
        self.shared.draining.cancel();
    }

    /// Lets the writer finish what it has, save a checkpoint and end.
    pub fn stop(&self) {
        self.drain();
        self.shared.send(Message::Stop);
    }

    pub fn health(&self) -> watch::Receiver<Health> {
        self.shared.health.subscribe()
    }

    pub fn now(&self) -> Time {
        self.shared.clock.now()
    }

    pub fn metrics(&self) -> &Metrics {
        &self.shared.metrics
    }

    pub fn render_metrics(&self) -> String {
        let Shared { metrics, options, queue, watchers, .. } = &*self.shared;
        metrics::set(&metrics.queue_depth, options.max_queue as usize - queue.available_permits());
        metrics::set(&metrics.watchers, options.max_watchers - watchers.available_permits());
        metrics.render()
    }

    pub async fn create(&self, game: NewGame) -> Result<Snapshot> {
        let (id, op) = game.into_op(true);
        self.run_one(id, op).await?.snapshot()
    }

    pub async fn create_many(
        &self,
        games: Vec<NewGame>,
    ) -> Result<impl Iterator<Item = Result<GameId>>> {
        let ops: Vec<_> = games.into_iter().map(|game| game.into_op(false)).collect();
        let ids: Vec<_> = ops.iter().map(|(id, _)| id.clone()).collect();
        Ok(self.run(ops).await?.into_iter().zip(ids).map(|(reply, id)| reply.map(|_| id)))
    }

    pub async fn play(&self, id: GameId, mark: Move) -> Result<Played> {
        self.run_one(id, Op::Command(Command::Move(mark))).await?.played()
    }

    pub async fn play_many(
        &self,
        moves: Vec<(GameId, Move)>,
    ) -> Result<impl Iterator<Item = Result<Played>>> {
        let ops = moves.into_iter().map(|(id, mark)| (id, Op::Command(Command::Move(mark))));
        Ok(self.run(ops.collect()).await?.into_iter().map(|reply| reply?.played()))
    }

    pub async fn resign(&self, id: GameId, player: i32) -> Result<Snapshot> {
        self.run_one(id, Op::Command(Command::Resign { player })).await?.snapshot()
    }

    pub async fn abort(&self, id: GameId) -> Result<Snapshot> {
        self.run_one(id, Op::Command(Command::Abort)).await?.snapshot()
    }

    pub async fn delete(&self, id: GameId) -> Result<()> {
        self.run_one(id, Op::Delete).await.map(drop)
    }

    async fn run_one(&self, id: GameId, op: Op) -> Result<Reply> {
        self.run(vec![(id, op)]).await?.pop().ok_or(Cause::Bug("an operation got no reply"))?
    }

    /// For callers, who are refused at once when the queue is full.
    async fn run(&self, ops: Vec<(GameId, Op)>) -> Result<Vec<Result<Reply>>> {
        let room = self.shared.queue.clone().try_acquire_many_owned(self.room_for(&ops));
        self.submit(ops, room.map_err(|_| Cause::Overloaded("the server's queue is full"))?).await
    }

    /// For the server's own commands, which wait for room and so go before callers who come later.
    async fn run_patiently(&self, ops: Vec<(GameId, Op)>) -> Result<Vec<Result<Reply>>> {
        let room = self.shared.queue.clone().acquire_many_owned(self.room_for(&ops)).await;
        self.submit(ops, room.map_err(|_| Cause::ShuttingDown)?).await
    }

    /// A batch that is larger than the whole queue goes in when the queue is empty.
    fn room_for(&self, ops: &[(GameId, Op)]) -> u32 {
        u32::try_from(ops.len()).unwrap_or(u32::MAX).clamp(1, self.shared.options.max_queue)
    }

    async fn submit(
        &self,
        ops: Vec<(GameId, Op)>,
        room: OwnedSemaphorePermit,
    ) -> Result<Vec<Result<Reply>>> {
        if *self.shared.health.borrow() == Health::Draining {
            return Err(Cause::ShuttingDown.into());
        }
        let (reply, replies) = oneshot::channel();
        self.shared.send(Message::Job(Job { ops, reply, _room: room }));
        replies.await.map_err(|_| Cause::ShuttingDown)?
    }
}

impl Shared {
    /// Once the writer has ended, a job is dropped, and its caller learns of that.
    fn send(&self, message: Message) {
        let _ = self.inbox.send(message);
    }

    /// Returns whether that is a change. Nothing follows `Draining`.
    fn set_health(&self, new: Health) -> bool {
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

    fn room_to_read(&self) -> Result<SemaphorePermit<'_>> {
        let room = self.store_reads.try_acquire();
        Ok(room.map_err(|_| Cause::Overloaded("too many reads wait for the database"))?)
    }
}

impl NewGame {
    fn into_op(self, wants_game: bool) -> (GameId, Op) {
        let op = Op::Create { rules: self.rules, id_is_new: self.id.is_none(), wants_game };
        (self.id.unwrap_or_else(GameId::generate), op)
    }
}
