//! The one thread that changes games: claim, decide, commit, publish, reply.
//!
//! It decides the next batch while the last one is committed, whenever the store's claim lets it.
//! So memory can be ahead of the log, and each reply waits for the last event that it rests on.

use std::{
    collections::HashSet,
    future::poll_fn,
    mem,
    sync::Arc,
    task::{Poll, ready},
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use tokio::time::{Interval, MissedTickBehavior, interval};

use super::{
    batch::Batch,
    checkpoint::Pace,
    error::{Cause, Error},
    job::Job,
    jobs::Jobs,
    memory::Memory,
    queue::{Message, Post},
    shared::{Health, Shared},
};
use crate::{
    engine::Time,
    log::{OutageRow, Position},
    metrics,
    store::{Appender, HeadRow, Lane, Result, StoreError, Tip},
};

/// A batch takes no more jobs at this many operations, which bounds the time of a commit.
const BATCH_OPS: usize = 8192;
/// This often, the writer polls other replicas, probes a failed database, and checkpoints if idle.
const TICK: Duration = Duration::from_millis(500);

type Pending<T> = Option<BoxFuture<'static, T>>;

pub(super) struct Writer {
    shared: Arc<Shared>,
    post: Post,
    memory: Memory,
    appender: Arc<dyn Appender>,
    jobs: Jobs,
    /// The batch that is being decided, and how many operations it has taken.
    open: Batch,
    open_ops: usize,
    /// The last position of the batch that is being committed, if one is.
    in_flight: Option<Position>,
    commit: Pending<Result<Batch>>,
    claim: Pending<Result<Option<Tip>>>,
    latest: Pending<Result<Option<Tip>>>,
    ticks: Interval,
    /// Memory may differ from the log, and must be rebuilt before anything is answered.
    is_stale: bool,
    /// No write has worked since the last error.
    is_failing: bool,
    /// Each failed write costs a rebuild. Pausing writes leaves most of the time to reads.
    writes_resume: Instant,
    /// The open batch took jobs while a commit was under way, or the stored time is due.
    must_commit: bool,
    must_probe: bool,
    must_poll: bool,
    /// A tick has come since the last look at whether any clock still runs.
    must_count_clocks: bool,
    /// Ticks since the last job.
    quiet_ticks: u32,
    is_stopping: bool,
}

impl Writer {
    pub fn new(shared: Arc<Shared>, post: Post) -> Self {
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            memory: Memory::new(shared.clone()),
            appender: shared.store.appender(),
            shared,
            post,
            jobs: Jobs::default(),
            open: Batch { number: 1, ..Batch::default() },
            open_ops: 0,
            in_flight: None,
            commit: None,
            claim: None,
            latest: None,
            ticks,
            is_stale: true,
            is_failing: false,
            writes_resume: Instant::now(),
            must_commit: false,
            must_probe: false,
            must_poll: false,
            must_count_clocks: false,
            quiet_ticks: 0,
            is_stopping: false,
        }
    }

    pub async fn run(mut self) {
        loop {
            if self.is_stale
                && let Err(error) = self.recover().await
            {
                self.fail(&error);
                self.take_arrivals(None);
                refuse(self.jobs.take_undecided());
            }
            if !self.is_stale {
                self.begin_work();
            }
            let is_busy = [&self.claim, &self.latest].iter().any(|it| it.is_some())
                || self.commit.is_some()
                || self.memory.load.is_some();
            if self.is_stopping && !is_busy {
                return;
            }
            if let Err(error) = self.take_news().await {
                self.fail(&error);
            }
            if !self.jobs.done.is_empty() {
                let _ = self.post.answers.send(mem::take(&mut self.jobs.done));
            }
        }
    }

    async fn recover(&mut self) -> Result<()> {
        let started = Instant::now();
        self.memory.recover().await?;
        (self.is_stale, self.open.head) = (false, self.memory.head);
        self.jobs.start_over();
        if !self.is_failing {
            self.shared.set_health(Health::Serving);
        } else {
            self.writes_resume = Instant::now() + (3 * started.elapsed()).min(10 * TICK);
        }
        self.tidy();
        Ok(())
    }

    /// Starts whatever the jobs in hand call for. It never sleeps to fill a batch.
    fn begin_work(&mut self) {
        let jobs = &mut self.jobs;
        for job in mem::take(&mut jobs.arrived).into_iter().filter(|job| !job.is_abandoned()) {
            match (self.memory.prepare(&job), job.writes()) {
                (false, _) => jobs.load.push(job),
                (true, false) => jobs.next_latest.push(job),
                (true, true) if Instant::now() < self.writes_resume => refuse([job]),
                (true, true) => jobs.await_claim(job),
            }
        }
        self.memory.begin_load();
        let appender = &self.appender;
        if self.latest.is_none() && (mem::take(&mut self.must_poll) | !jobs.next_latest.is_empty())
        {
            jobs.latest = mem::take(&mut jobs.next_latest);
            let appender = appender.clone();
            self.latest = Some(Box::pin(async move { appender.latest().await }));
        }
        let has_writes =
            jobs.wants_claim() && self.open_ops < BATCH_OPS && !self.is_stuck(self.shared.now());
        // A failing database is not asked to take a checkpoint until a write has worked again.
        let has_chores = self.commit.is_none()
            && Instant::now() >= self.writes_resume
            && (self.must_probe
                || self.must_commit
                || (!self.is_failing && self.memory.checkpoints.has_work(self.pace())));
        if self.claim.is_none() && (has_writes || has_chores) {
            let appender = self.appender.clone();
            self.claim = Some(Box::pin(async move { appender.claim().await }));
        }
    }

    async fn take_news(&mut self) -> Result<()> {
        tokio::select! {
            biased;
            batch = finished(&mut self.commit) => self.land(batch?),
            _ = self.ticks.tick() => {
                self.quiet_ticks += 1;
                (self.must_poll, self.must_probe, self.must_count_clocks) = (true, self.is_failing, true);
            }
            loaded = finished(&mut self.memory.load) => match self.memory.land_load(loaded) {
                Ok(()) => self.jobs.arrived.splice(..0, self.jobs.load.drain(..)).for_each(drop),
                Err(error) => {
                    let error = Error::from(error);
                    self.jobs.load.drain(..).for_each(|job| job.answer(Some(error.clone())));
                }
            },
            tip = finished(&mut self.latest) => {
                self.read(tip).await.inspect_err(|_| refuse(self.jobs.latest.drain(..)))?;
            }
            tip = finished(&mut self.claim) => self.write(tip?).await?,
            () = self.shared.queue.wake.notified() => self.must_poll = true,
            bundle = self.post.arrivals.recv() => self.take_arrivals(bundle),
        }
        self.take_arrivals(None);
        Ok(())
    }

    fn take_arrivals(&mut self, first: Option<Vec<Message>>) {
        for message in first
            .into_iter()
            .chain(std::iter::from_fn(|| self.post.arrivals.try_recv().ok()))
            .flatten()
        {
            match message {
                Message::Job(job) if self.is_stopping => {
                    job.answer(Some(Cause::ShuttingDown.into()))
                }
                Message::Job(job) => {
                    self.quiet_ticks = 0;
                    self.jobs.arrived.push(job);
                }
                Message::Stop => self.is_stopping = true,
            }
        }
    }

    async fn read(&mut self, tip: Result<Option<Tip>>) -> Result<()> {
        if let Some(tip) = tip? {
            let is_news = |memory: &Memory| {
                tip.head.position > memory.head.0 || tip.outages > memory.uptime.outages.0.len()
            };
            // Only the end of the commit tells whether these positions went to its events.
            if is_news(&self.memory) && self.commit.is_some() {
                let batch = finished(&mut self.commit).await?;
                self.land(batch);
            }
            // A tip that a later commit or claim has overtaken has nothing to add.
            if is_news(&self.memory) && tip.head.position >= self.memory.head.0 {
                self.catch_up(tip).await?;
            } else if tip.head.position == self.memory.head.0 && self.commit.is_none() {
                self.memory.uptime.alive = tip.head.alive();
            }
            self.shared.set_now(tip.now);
        }
        let (uptime, now) = (&self.memory.uptime, self.shared.now());
        let can_prove =
            self.commit.is_none() && !self.is_failing && !self.shared.draining.is_cancelled();
        self.must_commit |= can_prove && uptime.is_beat_due(now);
        if can_prove && uptime.is_out(now) {
            // Their deadlines are right only once the outage is recorded.
            mem::take(&mut self.jobs.latest).into_iter().for_each(|job| self.jobs.await_claim(job));
        }
        self.open.outages = uptime.outages.clone();
        for job in mem::take(&mut self.jobs.latest) {
            self.decide(job, false);
        }
        self.tidy();
        Ok(())
    }

    async fn write(&mut self, tip: Option<Tip>) -> Result<()> {
        if let Some(tip) = tip {
            self.shared.set_now(tip.now);
            self.catch_up(tip).await?;
        }
        let now = tip.map_or_else(|| self.shared.now(), |tip| tip.now);
        if self.is_stuck(now) {
            return Ok(());
        }
        self.set_time(now).await?;
        while self.open_ops < BATCH_OPS
            && let Some(job) = self.jobs.next_claimed()
        {
            self.open_ops += job.weight();
            // Where others can append, even a refusal counts only if the claim held.
            self.decide(job, tip.is_some());
            // A commit has several steps, and must not wait long for the next.
            if self.commit.is_some() && self.open_ops > BATCH_OPS / 16 {
                break;
            }
        }
        self.must_commit = self.commit.is_some();
        if self.commit.is_none() {
            self.launch();
        }
        Ok(())
    }

    /// Gives the open batch its time, and records an outage before anything is judged by it.
    async fn set_time(&mut self, now: Time) -> Result<()> {
        self.open.now = now;
        let is_out = self.memory.uptime.is_out(now);
        let durable = self.durable_batch();
        let uptime = &mut self.memory.uptime;
        if (mem::take(&mut self.must_count_clocks) || is_out)
            && uptime.alive.is_some()
            && uptime.clock_in <= durable
            && !self.open.starts_clock
            && !self.shared.store.reader(Lane::Service).await?.has_clocks().await?
        {
            (uptime.alive, uptime.has_restarted, self.open.moves_alive) = (None, false, true);
        } else if is_out {
            uptime.record_outage(&mut self.open);
        }
        self.open.outages = uptime.outages.clone();
        Ok(())
    }

    async fn catch_up(&mut self, tip: Tip) -> Result<()> {
        if !self.memory.catch_up(tip).await? {
            self.jobs.start_over();
        }
        self.open.head = self.memory.head;
        Ok(())
    }

    /// An outage lasts for as long as a commit hangs, so nothing can be judged until that ends.
    fn is_stuck(&self, now: Time) -> bool {
        self.commit.is_some() && self.memory.uptime.is_out(now)
    }

    fn durable_batch(&self) -> u64 {
        self.open.number - 1 - u64::from(self.in_flight.is_some())
    }

    fn decide(&mut self, mut job: Job, must_wait: bool) {
        let rows = self.open.changes.len();
        let rests_on = job.decide(&mut self.memory.cache, &mut self.open);
        // An outage that is not durable yet may have moved any deadline.
        let outage_in = self.memory.uptime.outage_in;
        if must_wait || outage_in == self.open.number || self.open.changes.len() > rows {
            self.jobs.open_batch.push(job);
        } else if rests_on <= self.memory.head && outage_in <= self.durable_batch() {
            self.jobs.done.push(job);
        } else if self.in_flight.is_some_and(|head| rests_on <= head) {
            self.jobs.commit.push(job);
        } else {
            self.jobs.open_batch.push(job);
        }
    }

    /// Begins to commit the open batch.
    fn launch(&mut self) {
        let (pace, mut batch) = (self.pace(), self.open.seal());
        let Memory { checkpoints, cache, uptime, .. } = &mut self.memory;
        let checkpoint = checkpoints.position;
        let most_lag = self.shared.store.most_lag_events();
        let has_slice = !(self.is_failing && batch.changes.is_empty())
            && checkpoints.advance(cache, &mut batch, pace, most_lag);
        uptime.renew(&mut batch, !self.shared.draining.is_cancelled());
        // Nobody sends writes to a server that reports ill health, so it must find out itself.
        if mem::take(&mut self.must_probe)
            || batch.moves_alive
            || checkpoints.position != checkpoint
        {
            batch.changes.head = Some(HeadRow::new(checkpoints.position, uptime.alive));
        }
        (self.in_flight, self.open_ops) = (Some(batch.head), 0);
        self.jobs.commit = mem::take(&mut self.jobs.open_batch);
        let (appender, shared) = (self.appender.clone(), self.shared.clone());
        self.commit = Some(Box::pin(async move {
            let started = Instant::now();
            appender.commit(&batch.changes).await?;
            shared.metrics.count_commit(batch.changes.notices.len(), started.elapsed(), has_slice);
            Ok(batch)
        }));
    }

    fn land(&mut self, batch: Batch) {
        (self.memory.head, self.in_flight) = (batch.head, None);
        if self.is_failing && !batch.changes.is_empty() {
            self.is_failing = false;
            self.shared.set_health(Health::Serving);
        }
        self.tidy();
        self.shared.feed.publish(batch.changes.notices);
        if let Some(OutageRow { start_time, end_time, .. }) = batch.changes.outages.last() {
            let span = Time(*start_time).until(Time(*end_time));
            tracing::warn!("recorded an outage: thinking clocks do not count {span:.1?}");
            self.shared.publish_outages(&batch.outages);
        }
        self.jobs.done.append(&mut self.jobs.commit);
        batch.bot_turns.into_iter().for_each(|id| self.shared.bots.offer(id));
    }

    fn tidy(&mut self) {
        let durable = self.durable_batch();
        let Memory { cache, head, .. } = &mut self.memory;
        if cache.is_crowded() {
            let mut needed = HashSet::new();
            self.jobs.waiting_to_run().for_each(|job| job.needs(&mut |id| _ = needed.insert(id)));
            cache.evict(durable, |id| needed.contains(id));
        }
        let metrics = &self.shared.metrics;
        metrics::set(&metrics.games_in_memory, cache.len());
        metrics::set(&metrics.cache_bytes, cache.bytes());
        metrics.log_position.set(head.0);
    }

    /// Fails every write in hand. Whether a commit happened is for the log to say.
    fn fail(&mut self, error: &StoreError) {
        if self.shared.set_health(Health::StorageFailed) {
            tracing::error!(%error, "the database failed; writes are refused until it works again");
        }
        self.shared.metrics.storage_failures.inc();
        self.is_failing = true;
        self.is_stale |= self.in_flight.take().is_some() | !self.open.seal().changes.is_empty();
        (self.commit, self.claim, self.latest) = (None, None, None);
        (self.must_commit, self.must_probe, self.open_ops) = (false, false, 0);
        self.appender = self.shared.store.appender();
        refuse(self.jobs.take_failed());
    }

    fn pace(&self) -> Pace {
        if self.is_stopping {
            Pace::Everything
        } else if self.quiet_ticks > 1 || self.memory.cache.is_over_budget() {
            Pace::Soon
        } else {
            Pace::WhenDue
        }
    }
}

/// Waits for the future in the slot and empties it. An empty slot waits for ever.
fn finished<T>(slot: &mut Pending<T>) -> impl Future<Output = T> {
    poll_fn(move |context| {
        let Some(future) = slot else { return Poll::Pending };
        let output = ready!(future.as_mut().poll(context));
        *slot = None;
        Poll::Ready(output)
    })
}

fn refuse(jobs: impl IntoIterator<Item = Job>) {
    jobs.into_iter().for_each(|job| job.answer(Some(Cause::StorageUnavailable.into())));
}
