//! The writer as a state machine.
//!
//! A job is always in one of three places: ready or parked among the `waiting` jobs, or decided and
//! in a batch. What is due next is worked out from the state and the time, and never stored.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    LogLock, Recovery, WriterAction, WriterInput,
    batch::SealedBatch,
    busy_polling::{BusyPolling, Step},
    checkpoints::CheckpointPolicy,
    database_status::{DatabaseStatus, RETRY_INTERVAL},
    loader::Loader,
    memory::{CacheState, Memory, SealOptions},
};
use crate::{
    service::{
        ServiceOptions,
        clock::Now,
        error::{Error, ErrorKind},
        published::{Health, Published},
        queue::{Job, WaitingJobs, WriterMessage},
        uptime::{UptimeObservation, UptimeStatus},
    },
    store::{AccessMode, Changes, LoadedGame, LogTail, Sharing, StoreError},
};

/// A lock or a commit that takes this long fails health checks, though it may still succeed.
const HANG_TIMEOUT: Duration = Duration::from_secs(5);
/// With no job for this long, there is time for a checkpoint.
const IDLE_CHECKPOINT_DELAY: Duration = Duration::from_secs(1);
/// After a batch of at least this many jobs, the writer lets the next one gather.
const MIN_JOBS_TO_GATHER: usize = 16;

pub(super) struct Writer {
    state: WriterState,
    database: DatabaseStatus,
    lifecycle: Lifecycle,
    memory: Memory,
    waiting: WaitingJobs,
    loader: Loader,
    /// What other replicas have appended, if a commit or a recovery keeps it from being applied.
    pending_tail: Option<Box<LogTail>>,
    last_job_at: Instant,
    /// `None` if no core can be spared for it.
    busy_polling: Option<BusyPolling>,
    sharing: Sharing,
}

/// Where the writer is in its cycle: `Idle`, `Locking`, `Deciding`, `Committing` and `Idle` again.
enum WriterState {
    /// Memory cannot be trusted. The writer starts here, and comes back after a lock, a commit
    /// or a recovery has failed.
    Stale { retry_at: Instant },
    /// The driver is reading what it takes to rebuild memory from the log.
    Recovering { since: Instant },
    /// Nothing is being written. Reads are answered.
    Idle,
    /// A large batch has been answered, and its callers are likely to come back. The next commit
    /// waits briefly until it has `wanted_jobs`. Reads are answered.
    Gathering { wanted_jobs: usize, has_timer: bool },
    /// The driver is locking the log.
    Locking { since: Instant },
    /// The log is locked, and memory is up to date with it. The next poll runs the ready writes.
    Deciding { may_have_timed_games: bool },
    /// The driver is committing a batch. Reads go on, and the next batch may be decided meanwhile.
    Committing { batch: SealedBatch, since: Instant },
}

/// How far the server's shutdown has come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lifecycle {
    Serving,
    Draining,
    Stopping,
}

impl Writer {
    pub fn new(
        options: &ServiceOptions,
        sharing: Sharing,
        published: Arc<Published>,
        now: Now,
    ) -> Self {
        Self {
            state: WriterState::Stale { retry_at: now.instant },
            database: DatabaseStatus::Working,
            lifecycle: Lifecycle::Serving,
            memory: Memory::new(options.cache_bytes, sharing, published),
            waiting: WaitingJobs::new(options.max_queue, sharing),
            loader: Loader::default(),
            pending_tail: None,
            last_job_at: now.instant,
            busy_polling: options.may_busy_poll.then(|| BusyPolling::new(now.instant)),
            sharing,
        }
    }

    /// Takes in something that has happened. Call [`poll`](Self::poll) afterwards.
    pub fn handle(&mut self, input: WriterInput, now: Now) {
        match input {
            WriterInput::Message(message) => self.on_message(message, now),
            WriterInput::NextTurn => self.memory.answers.send_some(),
            WriterInput::Recovered(Ok(recovery)) => self.on_recovered(*recovery, now),
            WriterInput::Recovered(Err(error)) => {
                self.on_failure(&error, now.instant + RETRY_INTERVAL);
                refuse_as_unavailable(self.waiting.take_all());
            }
            WriterInput::Waited => {
                if matches!(self.state, WriterState::Gathering { .. }) {
                    self.state = WriterState::Idle;
                }
            }
            WriterInput::Locked(Ok(lock)) => self.on_locked(lock, now),
            WriterInput::Committed(Ok(changes)) => self.on_committed(*changes, now),
            WriterInput::Locked(Err(error)) | WriterInput::Committed(Err(error)) => {
                self.on_failure(&error, now.instant);
            }
            WriterInput::Loaded(Ok(games)) => self.on_loaded(games),
            WriterInput::Loaded(Err(error)) => self.on_failed_load(error, now),
        }
    }

    /// Runs the jobs that can be run, and says what I/O to do next. Call it until it gives `None`.
    pub fn poll(&mut self, now: Now) -> Option<WriterAction> {
        self.check_for_hang(now);
        match self.state {
            WriterState::Stale { retry_at } => return self.poll_stale(retry_at, now),
            WriterState::Recovering { .. } => return None,
            WriterState::Deciding { may_have_timed_games } => {
                return Some(self.decide_and_commit(may_have_timed_games, now));
            }
            WriterState::Idle | WriterState::Gathering { .. } | WriterState::Locking { .. } => {
                self.apply_pending_tail(now);
            }
            WriterState::Committing { .. } if self.may_decide_ahead(now) => self.run_writes(now),
            WriterState::Committing { .. } => {}
        }
        if self.may_read(now) {
            self.run_reads(now);
        }
        if let Some(ids) = self.loader.begin(&self.waiting.parked, &self.memory.cache) {
            return Some(WriterAction::Load(ids));
        }
        match self.state {
            WriterState::Idle => self.poll_idle(now),
            WriterState::Gathering { wanted_jobs, has_timer } => {
                self.poll_gathering(wanted_jobs, has_timer, now)
            }
            _ => None,
        }
    }

    /// Whether the driver must come back once the other tasks have run, even if nothing happens.
    pub fn wants_next_turn(&self, now: Instant) -> bool {
        let is_polling = self.busy_polling.as_ref().is_some_and(|polling| polling.is_on(now));
        is_polling || !self.memory.answers.is_empty()
    }

    fn on_message(&mut self, message: WriterMessage, now: Now) {
        match message {
            WriterMessage::Job(job) if self.lifecycle == Lifecycle::Stopping => {
                job.refuse(ErrorKind::ShuttingDown);
            }
            WriterMessage::Job(mut job) => {
                job.arrived_at = Some(now.instant);
                self.last_job_at = now.instant;
                self.observe_pace(Step::JobArrived, now);
                self.enqueue(job);
            }
            WriterMessage::Heartbeat { has_refused_player } => {
                let longest_wait = self.longest_wait_of_a_player(now);
                let is_refusing_moves = has_refused_player || !self.database.is_working();
                let heartbeat = UptimeObservation::Heartbeat { longest_wait, is_refusing_moves };
                self.memory.uptime.observe(heartbeat, now);
            }
            WriterMessage::LogPolled(Ok(tail)) => self.pending_tail = Some(tail),
            // A failed read leaves memory as it was, and drops no commit. The next write will tell.
            WriterMessage::LogPolled(Err(error)) => self.doubt_database(&error, now),
            WriterMessage::OutagesExpired(count) => self.memory.forget_outages(count),
            WriterMessage::Drain => self.lifecycle = self.lifecycle.max(Lifecycle::Draining),
            WriterMessage::Stop => self.lifecycle = Lifecycle::Stopping,
        }
    }

    fn poll_gathering(
        &mut self,
        wanted_jobs: usize,
        has_timer: bool,
        now: Now,
    ) -> Option<WriterAction> {
        if self.jobs_for_next_batch() >= wanted_jobs {
            self.state = WriterState::Idle;
            return self.poll_idle(now);
        }
        self.state = WriterState::Gathering { wanted_jobs, has_timer: true };
        if has_timer { None } else { Some(WriterAction::Wait) }
    }

    fn jobs_for_next_batch(&self) -> usize {
        self.memory.open_batch.jobs.len() + self.waiting.ready_write_count()
    }

    /// Locks the log if there is anything to commit.
    fn poll_idle(&mut self, now: Now) -> Option<WriterAction> {
        if let DatabaseStatus::BackingOff { until } = self.database {
            if now.instant < until {
                refuse_as_unavailable(self.waiting.take_ready_writes());
            } else {
                self.database = DatabaseStatus::retrying_from(until);
            }
        }
        if self.jobs_for_next_batch() > 0 || self.is_own_commit_due(now) {
            self.state = WriterState::Locking { since: now.instant };
            let checks_for_timed_games = self.memory.uptime.status(now) != UptimeStatus::Proven;
            return Some(WriterAction::Lock { known: self.memory.durable, checks_for_timed_games });
        }
        let is_done = self.lifecycle == Lifecycle::Stopping && self.waiting.is_empty();
        is_done.then_some(WriterAction::Exit)
    }

    /// Whether the writer has reason to commit though no job asks for it.
    fn is_own_commit_due(&self, now: Now) -> bool {
        match self.database {
            DatabaseStatus::Failed | DatabaseStatus::BackingOff { .. } => false,
            DatabaseStatus::Retrying { probe_at } => now.instant >= probe_at,
            DatabaseStatus::Working => {
                let must_prove_uptime = self.lifecycle == Lifecycle::Serving
                    && self.memory.uptime.status(now) != UptimeStatus::Proven;
                must_prove_uptime
                    || !self.memory.cache.urgent.is_empty()
                    || self.memory.checkpointer.needs_commit(self.checkpoint_policy(now))
            }
        }
    }

    fn on_locked(&mut self, lock: LogLock, now: Now) {
        if let Some(tail) = lock.tail {
            self.pending_tail = Some(tail);
            self.apply_pending_tail(now);
        }
        self.state = WriterState::Deciding { may_have_timed_games: lock.may_have_timed_games };
    }

    /// Runs the ready writes and commits them as one batch.
    fn decide_and_commit(&mut self, may_have_timed_games: bool, now: Now) -> WriterAction {
        self.memory.record_outage(may_have_timed_games, now);
        self.run_writes(now);
        self.waiting.reset_shares();
        let options = SealOptions {
            policy: self.checkpoint_policy(now),
            is_taking_moves: self.lifecycle == Lifecycle::Serving,
            must_write: !self.database.is_working(),
        };
        let (batch, changes) = self.memory.seal(options, now);
        self.state = WriterState::Committing { batch, since: now.instant };
        WriterAction::Commit(Box::new(changes))
    }

    /// The batch is durable, so its events are published and its jobs answered.
    fn on_committed(&mut self, changes: Changes, now: Now) {
        let WriterState::Committing { batch, since } =
            mem::replace(&mut self.state, WriterState::Idle)
        else {
            return;
        };
        if !batch.jobs.is_empty() {
            self.observe_pace(Step::CommitEnded, now);
        }
        let published = &self.memory.published;
        let elapsed = now.instant - since;
        published.metrics.record_commit(changes.events.len(), elapsed, batch.is_part_of_checkpoint);
        if !self.database.is_working() && !changes.is_empty() {
            self.database = DatabaseStatus::Working;
            published.set_health(Health::Serving);
        }
        if batch.jobs.len() >= MIN_JOBS_TO_GATHER {
            // The callers then form two even groups, and one is served while the other commits.
            // Otherwise a large batch and a tiny one take turns, and each costs a sync.
            let wanted_jobs = (batch.jobs.len() + self.jobs_for_next_batch()) / 2;
            self.state = WriterState::Gathering { wanted_jobs, has_timer: false };
        }
        self.evict();
        self.memory.publish(batch, changes);
    }

    /// A lock, a commit or a recovery has failed.
    ///
    /// A failed commit may or may not have reached the disk, and only the log can say. So every
    /// decided or ready write is refused with `STORAGE_UNAVAILABLE`, and memory is rebuilt from the
    /// log. A read has changed nothing, so it runs again after that.
    fn on_failure(&mut self, error: &StoreError, retry_at: Instant) {
        self.memory.published.report_failure(error);
        self.database = DatabaseStatus::Failed;
        let mut decided_jobs = match mem::replace(&mut self.state, WriterState::Stale { retry_at })
        {
            WriterState::Committing { batch, .. } => batch.jobs,
            _ => Vec::new(),
        };
        decided_jobs.extend(mem::take(&mut self.memory.open_batch).jobs);
        // The decided jobs rejoin the ready ones. Of all those, the reads stay and the writes are
        // refused.
        for job in decided_jobs {
            self.waiting.push_ready(job);
        }
        refuse_as_unavailable(self.waiting.take_ready_writes());
        self.waiting.reset_shares();
    }

    /// Begins a recovery when it is time to try again, or at once if a job is waiting.
    fn poll_stale(&mut self, retry_at: Instant, now: Now) -> Option<WriterAction> {
        if self.lifecycle == Lifecycle::Stopping && !self.database.is_working() {
            refuse_as_unavailable(self.waiting.take_all());
            return Some(WriterAction::Exit);
        }
        if now.instant < retry_at && self.waiting.is_empty() {
            return None;
        }
        self.state = WriterState::Recovering { since: now.instant };
        Some(WriterAction::Recover)
    }

    fn on_recovered(&mut self, recovery: Recovery, now: Now) {
        let WriterState::Recovering { since } = mem::replace(&mut self.state, WriterState::Idle)
        else {
            return;
        };
        self.memory.rebuild(recovery, now);
        self.requeue_after_cache_was_cleared();
        if self.database.is_working() {
            self.memory.published.set_health(Health::Serving);
        } else {
            self.database = DatabaseStatus::backing_off(now.instant - since, now.instant);
        }
        self.evict();
    }

    fn check_for_hang(&mut self, now: Now) {
        if let WriterState::Locking { since } | WriterState::Committing { since, .. } = self.state
            && now.instant - since >= HANG_TIMEOUT
            && self.database.is_working()
        {
            self.doubt_database(&StoreError::Timeout, now);
        }
    }

    /// Fails health checks until a write commits. Memory is still right, so nothing is rebuilt.
    fn doubt_database(&mut self, error: &StoreError, now: Now) {
        self.memory.published.report_failure(error);
        if self.database.is_working() {
            self.database = DatabaseStatus::retrying_from(now.instant);
        }
    }

    fn on_loaded(&mut self, games: Vec<LoadedGame>) {
        let event_count: usize = games.iter().map(|loaded| loaded.lookup.event_count()).sum();
        self.memory.published.metrics.loaded_events.inc_by(event_count as u64);
        self.loader.finish(games, &mut self.memory.cache);
        for job in mem::take(&mut self.waiting.parked) {
            self.enqueue(job);
        }
        self.evict();
    }

    /// Refuses only the jobs that needed the load.
    fn on_failed_load(&mut self, error: StoreError, now: Now) {
        let error = Error::from(error);
        let jobs = self.loader.fail(&mut self.waiting.parked);
        if let Some(oldest_move) = jobs.iter().find(|job| job.is_move()) {
            let waited = oldest_move.waited(now.instant);
            self.memory.uptime.observe(UptimeObservation::MoveFailed { waited }, now);
        }
        for job in jobs {
            job.refuse(error.clone());
        }
    }

    fn apply_pending_tail(&mut self, now: Now) {
        let Some(tail) = self.pending_tail.take() else { return };
        if self.memory.apply_tail(*tail, &mut self.loader, now) == CacheState::Cleared {
            self.requeue_after_cache_was_cleared();
        }
        self.evict();
    }

    /// Whether writes may be decided while the batch before them is still committing. An outage
    /// lasts until that commit ends, so nothing can be judged during one.
    fn may_decide_ahead(&self, now: Now) -> bool {
        let status = self.memory.uptime.status(now);
        let is_in_outage = matches!(status, UptimeStatus::Stalled | UptimeStatus::LongOutage);
        !self.sharing.decisions_need_lock() && !is_in_outage
    }

    fn may_read(&self, now: Now) -> bool {
        if matches!(self.state, WriterState::Committing { .. }) {
            // A poll may have found later events. Only when the commit ends is it known whether
            // they are this batch's, or another replica's that a read must see.
            let is_known = |tail: &LogTail| self.memory.durable.covers(tail.watermark());
            return self.pending_tail.as_deref().is_none_or(is_known);
        }
        // Deadlines are wrong until a long outage is recorded, so wait for that if it can be.
        let can_record = self.database.is_working() && self.lifecycle == Lifecycle::Serving;
        !(can_record && self.memory.uptime.status(now) == UptimeStatus::LongOutage)
    }

    fn run_reads(&mut self, now: Now) {
        while let Some(job) = self.waiting.next_read() {
            self.run(job, now);
        }
    }

    fn run_writes(&mut self, now: Now) {
        while let Some(job) = self.waiting.next_write() {
            self.run(job, now);
        }
    }

    /// Runs a job. It is answered at once if all that it saw is durable, and else waits in the
    /// batch that makes it so.
    fn run(&mut self, mut job: Job, now: Now) {
        if job.is_abandoned() {
            return;
        }
        let depends_on = self.memory.run(&mut job, &self.waiting, now);
        if job.access == AccessMode::Write && self.sharing.decisions_need_lock() {
            self.memory.open_batch.jobs.push(job);
        } else if self.memory.durable.covers(depends_on) {
            job.answer();
        } else if let WriterState::Committing { batch, .. } = &mut self.state
            && batch.watermark().covers(depends_on)
        {
            batch.jobs.push(job);
        } else {
            self.memory.open_batch.jobs.push(job);
        }
    }

    /// Makes a job ready if its games are in memory, and else parks it.
    fn enqueue(&mut self, mut job: Job) {
        if job.games.iter().all(|id| self.memory.cache.contains(id)) {
            self.waiting.push_ready(job);
        } else if !job.is_abandoned() {
            self.waiting.parked.push(job);
        }
    }

    fn requeue_after_cache_was_cleared(&mut self) {
        self.loader.discard_results();
        for job in self.waiting.take_all() {
            self.enqueue(job);
        }
    }

    /// The longest that any player has been waiting: for a move to be judged, or to hear of a turn.
    fn longest_wait_of_a_player(&self, now: Now) -> Duration {
        let for_database = match &self.state {
            // A move on another replica may be waiting for the same lock.
            WriterState::Locking { since } => Some(*since),
            WriterState::Committing { batch, .. } => batch.first_timed_turn,
            _ => None,
        };
        let for_next_commit = self.memory.open_batch.first_timed_turn;
        let in_queue = self.waiting.oldest_ready_move().and_then(|job| job.arrived_at);
        // A parked move is safe from this writer's timeouts, but not from another replica's.
        let mut for_load = None;
        if self.sharing.shares_clocks() {
            let oldest_move = self.waiting.parked.iter().find(|job| job.is_move());
            for_load = oldest_move.and_then(|job| job.arrived_at);
        }
        let since = [for_database, for_next_commit, in_queue, for_load].into_iter().flatten().min();
        since.map_or(Duration::ZERO, |since| now.instant - since)
    }

    fn observe_pace(&mut self, step: Step, now: Now) {
        if let Some(polling) = &mut self.busy_polling {
            polling.observe(step, now.instant);
        }
    }

    fn evict(&mut self) {
        let committing = match &self.state {
            WriterState::Committing { batch, .. } => Some(batch),
            _ => None,
        };
        self.memory.evict(&self.waiting, committing);
    }

    fn checkpoint_policy(&self, now: Now) -> CheckpointPolicy {
        let is_idle = now.instant >= self.last_job_at + IDLE_CHECKPOINT_DELAY;
        if !self.database.is_working() && self.memory.open_batch.changes.events.is_empty() {
            CheckpointPolicy::Suspend
        } else if self.lifecycle == Lifecycle::Stopping {
            CheckpointPolicy::FinishNow
        } else if is_idle || self.memory.cache.needs_checkpoint() {
            CheckpointPolicy::BeginNow
        } else {
            CheckpointPolicy::WhenDue
        }
    }
}

fn refuse_as_unavailable(jobs: Vec<Job>) {
    for job in jobs {
        job.refuse(ErrorKind::StorageUnavailable);
    }
}
