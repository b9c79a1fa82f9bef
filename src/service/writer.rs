//! The one task that changes games: decide and apply, append and sync, publish, reply.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::mpsc;

use super::{
    Health, Shared,
    batch::Batch,
    checkpoint::Pace,
    error::{Cause, Result},
    job::{Job, Reply},
    memory::Memory,
};
use crate::{
    metrics,
    store::{Appender, Found, GameId, StoreError},
};

/// A turn stops taking jobs at this many operations, which bounds the time of a commit.
const TURN_OPS: usize = 8192;
/// With nothing to do for this long, the writer checkpoints, polls other replicas or probes a
/// failed database.
const IDLE: Duration = Duration::from_millis(500);

pub(super) enum Message {
    Job(Job),
    Loaded(Box<Load>),
    /// Another replica may have appended.
    Wake,
    Stop,
}

/// Jobs that waited for games to be read from the store, and those games.
pub(super) struct Load {
    epoch: u64,
    jobs: Vec<Job>,
    games: Result<Vec<(GameId, Found)>>,
}

pub(super) struct Writer {
    shared: Arc<Shared>,
    inbox: mpsc::UnboundedReceiver<Message>,
    memory: Memory,
    appender: Option<Appender>,
    /// Memory may differ from the log, and must be rebuilt before anything is answered.
    stale: bool,
    /// Each failed write costs a rebuild. Pausing writes leaves most of the time to reads.
    writes_resume: Instant,
    next_probe: Instant,
    loads_under_way: usize,
    stopping: bool,
    jobs: Vec<Job>,
    loads: Vec<Load>,
    /// Replies that wait for this turn's commit.
    decided: Vec<(Job, Vec<Result<Reply>>)>,
}

impl Writer {
    pub fn new(shared: Arc<Shared>, inbox: mpsc::UnboundedReceiver<Message>) -> Self {
        Self {
            memory: Memory::new(shared.options.cache_bytes),
            shared,
            inbox,
            appender: None,
            stale: true,
            writes_resume: Instant::now(),
            next_probe: Instant::now(),
            loads_under_way: 0,
            stopping: false,
            jobs: Vec::new(),
            loads: Vec::new(),
            decided: Vec::new(),
        }
    }

    pub async fn run(mut self) {
        if let Err(error) = self.start().await {
            self.fail(&error);
        }
        loop {
            let is_idle = !self.gather().await;
            let is_last = self.stopping
                && self.loads_under_way == 0
                && self.jobs.is_empty()
                && self.loads.is_empty();
            let pace = if is_last || self.shared.store.is_shared() {
                Pace::Everything
            } else if is_idle || self.memory.cache.is_over_budget() {
                Pace::Soon
            } else {
                Pace::WhenDue
            };
            if let Err(error) = self.turn(pace).await {
                self.fail(&error);
            }
            if is_last {
                return;
            }
        }
    }

    async fn start(&mut self) -> Result<(), StoreError> {
        self.memory.recover(&self.shared.store, &self.shared.feed).await?;
        self.memory.warm(&self.shared.store).await?;
        self.stale = false;
        self.tidy();
        self.shared.set_health(Health::Serving);
        Ok(())
    }

    /// Takes whatever has queued, and never sleeps to fill a batch. False if nothing came.
    async fn gather(&mut self) -> bool {
        let has_work = (self.memory.checkpoints.is_running() && !self.stale && !self.is_failing())
            || (self.stopping && self.loads_under_way == 0);
        let mut next = self.inbox.try_recv().ok();
        if next.is_none() && !has_work {
            next = tokio::time::timeout(IDLE, self.inbox.recv()).await.ok().flatten();
        }
        // While calls keep coming, those that have already arrived get to join this commit.
        if !self.inbox.is_empty() {
            tokio::task::yield_now().await;
        }
        let (came, mut ops) = (next.is_some(), 0);
        while let Some(message) = next {
            match message {
                Message::Job(job) if self.stopping => job.answer(Err(Cause::ShuttingDown.into())),
                Message::Job(job) if job.reply.is_closed() => {}
                Message::Job(job) => {
                    ops += job.ops.len();
                    self.jobs.push(job);
                }
                Message::Loaded(load) => {
                    ops += load.jobs.iter().map(|job| job.ops.len()).sum::<usize>();
                    self.loads_under_way -= 1;
                    self.loads.push(*load);
                }
                Message::Wake => self.shared.wake_is_queued.store(false, super::Ordering::SeqCst),
                Message::Stop => self.stopping = true,
            }
            next = if ops < TURN_OPS { self.inbox.try_recv().ok() } else { None };
        }
        came
    }

    async fn turn(&mut self, pace: Pace) -> Result<(), StoreError> {
        let shared = self.shared.clone();
        if self.stale {
            let started = Instant::now();
            self.memory.recover(&shared.store, &shared.feed).await?;
            self.stale = false;
            if !shared.store.is_shared() {
                self.writes_resume = Instant::now() + 3 * started.elapsed();
            }
        }
        let waiting = self.loads.iter().flat_map(|load| &load.jobs);
        let wants_to_write = !self.jobs.iter().chain(waiting).all(Job::only_reads);
        // Reads come first and need no connection of the writer's, unless others can append.
        if shared.store.is_shared() {
            let appender = connected(&mut self.appender, &shared).await?;
            let head =
                if wants_to_write { appender.lock().await? } else { appender.peek().await? };
            self.memory.catch_up(head, appender.connection(), &shared.feed).await?;
        }

        self.land_loads();
        self.park_jobs_that_miss();
        let mut batch = Batch::new(self.memory.head, shared.clock.now());
        // Before any write is applied, all of memory is durable and can be shown at once.
        let (reads, writes): (Vec<_>, _) =
            mem::take(&mut self.jobs).into_iter().partition(Job::only_reads);
        for mut job in reads {
            let replies = self.decide(&mut job, &mut batch);
            job.answer(Ok(replies));
        }
        if Instant::now() < self.writes_resume {
            refuse(writes);
        } else {
            for mut job in writes {
                let replies = self.decide(&mut job, &mut batch);
                self.decided.push((job, replies));
            }
            self.commit(batch, pace, wants_to_write).await?;
        }
        self.tidy();
        Ok(())
    }

    fn land_loads(&mut self) {
        let cache = &mut self.memory.cache;
        let mut landed = Vec::new();
        for Load { epoch, jobs, games } in self.loads.drain(..) {
            if epoch == self.memory.epoch {
                let games = games.map(|games| {
                    games.into_iter().for_each(|(id, found)| cache.admit(&id, found, false));
                });
                jobs.iter().flat_map(Job::needs).for_each(|id| cache.unpin(id));
                if let Err(error) = games {
                    jobs.into_iter().for_each(|job| job.answer(Err(error.clone())));
                    continue;
                }
            }
            landed.extend(jobs);
        }
        // They came first, so they run first.
        self.jobs.splice(..0, landed);
    }

    /// Sends jobs whose games are not in memory off with a load, so that the others need not wait.
    fn park_jobs_that_miss(&mut self) {
        let cache = &mut self.memory.cache;
        let misses = |job: &mut Job| !job.needs().all(|id| cache.contains(id));
        let jobs: Vec<_> = self.jobs.extract_if(.., misses).collect();
        if jobs.is_empty() {
            return;
        }
        let mut missing = Vec::new();
        for id in jobs.iter().flat_map(Job::needs) {
            cache.pin(id);
            missing.extend((!cache.contains(id)).then(|| id.clone()));
        }
        let (shared, epoch) = (self.shared.clone(), self.memory.epoch);
        self.loads_under_way += 1;
        tokio::spawn(async move {
            let games = async { Ok(shared.store.reader().await?.load(missing).await?) }.await;
            shared.send(Message::Loaded(Box::new(Load { epoch, jobs, games })));
        });
    }

    fn decide(&mut self, job: &mut Job, batch: &mut Batch) -> Vec<Result<Reply>> {
        let run = |(id, op)| self.memory.cache.change(&id, |entry| batch.run(&id, entry, op));
        job.ops.drain(..).map(run).collect()
    }

    async fn commit(
        &mut self,
        mut batch: Batch,
        pace: Pace,
        holds_lock: bool,
    ) -> Result<(), StoreError> {
        let is_failing = self.is_failing();
        let (shared, memory) = (&self.shared, &mut self.memory);
        let is_shared = shared.store.is_shared();
        let mut carries_slice = false;
        // A failing database is not asked to take a checkpoint until a write has worked again.
        if !is_failing || !batch.changes.is_empty() {
            let finished = memory.checkpoints.advance(&mut memory.cache, &mut batch, pace);
            carries_slice = !is_shared && (finished.is_some() || memory.checkpoints.is_running());
            // A shared log moves its checkpoint with every commit.
            batch.changes.checkpoint = finished.filter(|_| !is_shared);
        }
        let has_changes = !batch.changes.is_empty();
        if has_changes || (is_shared && holds_lock) {
            let started = Instant::now();
            self.stale = true;
            connected(&mut self.appender, shared).await?.commit(&batch.changes, batch.head).await?;
            self.stale = false;
            memory.head = batch.head;
            if !batch.changes.notices.is_empty() {
                let seconds = started.elapsed().as_secs_f64();
                shared.metrics.commit_seconds.observe(seconds);
                shared.metrics.batch_events.observe(batch.changes.notices.len() as f64);
                if carries_slice {
                    shared.metrics.checkpoint_commit_seconds.observe(seconds);
                }
            }
        }
        if has_changes {
            shared.set_health(Health::Serving);
        }

        shared.feed.publish(batch.changes.notices);
        for (job, replies) in self.decided.drain(..) {
            job.answer(Ok(replies));
        }
        batch.bot_turns.into_iter().for_each(|id| shared.bots.offer(id));

        if has_changes {
            connected(&mut self.appender, shared).await?.trim_wal().await?;
        } else if is_failing && Instant::now() >= self.next_probe {
            // Nobody sends writes to a server that reports ill health, so it must find out itself.
            self.next_probe = Instant::now() + IDLE;
            connected(&mut self.appender, shared).await?.probe().await?;
            shared.set_health(Health::Serving);
        }
        Ok(())
    }

    fn is_failing(&self) -> bool {
        *self.shared.health.borrow() == Health::StorageFailed
    }

    fn tidy(&mut self) {
        let Memory { cache, head, .. } = &mut self.memory;
        cache.evict();
        let metrics = &self.shared.metrics;
        metrics::set(&metrics.games_in_memory, cache.len());
        metrics::set(&metrics.cache_bytes, cache.bytes());
        metrics.log_position.set(head.0);
    }

    /// Fails the whole turn. Whether its commit happened is for the log to say.
    fn fail(&mut self, error: &StoreError) {
        if self.shared.set_health(Health::StorageFailed) {
            tracing::error!(%error, "the database failed; writes are refused until it works again");
        }
        self.shared.metrics.storage_failures.inc();
        self.appender = None;
        self.next_probe = Instant::now() + IDLE;
        // The loads' pins go with the cache.
        self.stale |= !self.loads.is_empty();
        refuse(self.decided.drain(..).map(|(job, _)| job));
        refuse(self.loads.drain(..).flat_map(|load| load.jobs));
        refuse(self.jobs.drain(..));
    }
}

async fn connected<'a>(
    appender: &'a mut Option<Appender>,
    shared: &Shared,
) -> Result<&'a mut Appender, StoreError> {
    Ok(match appender {
        Some(appender) => appender,
        None => appender.insert(Appender::connect(&shared.store).await?),
    })
}

fn refuse(jobs: impl IntoIterator<Item = Job>) {
    jobs.into_iter().for_each(|job| job.answer(Err(Cause::StorageUnavailable.into())));
}
