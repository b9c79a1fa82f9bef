//! The writer as a state machine.
//!
//! A job is in one of three places: ready in the `lines`, parked with the `loader`, or decided and
//! waiting in a batch. What is due is worked out from the state and the time, and never stored.

use std::{
    mem,
    time::{Duration, Instant},
};

use super::{
    Claim, Recovery, WriterAction, WriterInput,
    batch::Batch,
    checkpoints::CheckpointPolicy,
    database_status::{DatabaseStatus, RETRY_INTERVAL},
    loader::Loader,
    memory::Memory,
};
use crate::{
    log::GameId,
    service::{
        clock::Now,
        error::{Cause, Error},
        published::Health,
        queue::{ReadyJobs, job::Job},
        replication::LogTail,
    },
    store::{AccessMode, Changes, LoadedGame, Result, Sharing, StoreError},
};

/// A claim or a commit that takes this long fails health checks, though it may still succeed.
const HUNG: Duration = Duration::from_secs(5);
/// With no job for this long, there is time for a checkpoint.
const QUIET: Duration = Duration::from_secs(1);

pub(super) struct Writer {
    state: State,
    phase: Phase,
    memory: Memory,
    lines: ReadyJobs,
    loader: Loader,
    /// What other replicas appended, if it came while a commit or a recovery was under way.
    unfollowed: Option<Box<LogTail>>,
    database: DatabaseStatus,
    last_job: Instant,

    sharing: Sharing,
}

enum State {
    /// Memory cannot be trusted: at the start, and after any failure.
    Stale {
        retry_at: Instant,
    },
    Recovering {
        since: Instant,
    },
    Idle,
    Claiming {
        since: Instant,
    },
    /// The log is ours, and memory is up to date with it.
    Deciding {
        has_clocks: bool,
    },
    Committing {
        batch: Box<Batch>,
        since: Instant,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Serving,
    Draining,
    Stopping,
}

impl Writer {
    pub fn new(memory: Memory, queue_size: usize, sharing: Sharing, now: Now) -> Self {
        Self {
            state: State::Stale { retry_at: now.instant },
            phase: Phase::Serving,
            memory,
            lines: ReadyJobs::new(queue_size, sharing),
            loader: Loader::default(),
            unfollowed: None,
            database: DatabaseStatus::Working,
            last_job: now.instant,
            sharing,
        }
    }

    pub fn handle(&mut self, event: WriterInput, now: Now) {
        match event {
            WriterInput::Job(job) if self.phase == Phase::Stopping => {
                job.refuse(Cause::ShuttingDown)
            }
            WriterInput::Job(mut job) => {
                job.arrived = Some(now.instant);
                self.last_job = now.instant;
                self.place(job);
            }
            WriterInput::Drain => self.phase = self.phase.max(Phase::Draining),
            WriterInput::Stop => self.phase = Phase::Stopping,
            WriterInput::Recovered(Ok(recovery)) => self.recovered(*recovery, now),
            WriterInput::Recovered(Err(error)) => {
                self.fail(&error, now.instant + RETRY_INTERVAL);
                refuse(self.take_waiting());
            }
            WriterInput::Claimed(Ok(claim)) => self.claimed(claim),
            WriterInput::Committed(Ok(changes)) => self.committed(*changes, now),
            WriterInput::Claimed(Err(error)) | WriterInput::Committed(Err(error)) => {
                self.fail(&error, now.instant);
            }
            WriterInput::Loaded(loaded) => self.loaded(loaded, now),
            WriterInput::OutagesExpired(count) => self.memory.forget_outages(count),
            WriterInput::Pulse { has_refused } => self.pulse(has_refused, now),
            WriterInput::Followed(Ok(tail)) => self.unfollowed = Some(tail),
            // A failed read leaves memory as it was, and drops no commit. The next write will tell.
            WriterInput::Followed(Err(error)) => {
                self.memory.published.report_failure(&error);
                if self.database.is_working() {
                    self.database = DatabaseStatus::retrying_from(now.instant);
                }
            }
        }
    }

    /// Runs the jobs that can be run, and says what to do next. Ask until there is nothing.
    pub fn poll(&mut self, now: Now) -> Option<WriterAction> {
        self.memory.uptime.event(now);
        self.notice_hang(now);
        match self.state {
            State::Stale { retry_at } => return self.leave_stale(retry_at, now),
            State::Recovering { .. } => return None,
            State::Deciding { has_clocks } => return Some(self.decide_and_commit(now, has_clocks)),
            State::Idle | State::Claiming { .. } => self.follow_replicas(),
            // An outage lasts for as long as a commit takes, so nothing is judged until that ends.
            State::Committing { .. }
                if self.sharing.decisions_need_lock() || self.memory.uptime.is_out(now.time) => {}
            State::Committing { .. } => self.run_writes(now),
        }
        if self.may_read(now) {
            self.run_reads(now);
        }
        if let Some(wanted) = self.loader.begin(&self.memory.cache) {
            return Some(WriterAction::Load(wanted));
        }
        if matches!(self.state, State::Idle) { self.leave_idle(now) } else { None }
    }

    fn notice_hang(&mut self, now: Now) {
        if let State::Claiming { since } | State::Committing { since, .. } = self.state
            && now.instant - since >= HUNG
            && self.database.is_working()
        {
            self.memory.published.report_failure(&StoreError::Timeout);
            self.database = DatabaseStatus::retrying_from(now.instant);
        }
    }

    fn leave_stale(&mut self, retry_at: Instant, now: Now) -> Option<WriterAction> {
        if self.phase == Phase::Stopping && !self.database.is_working() {
            refuse(self.take_waiting());
            return Some(WriterAction::Exit);
        }
        if now.instant < retry_at && !self.has_waiting() {
            return None;
        }
        self.state = State::Recovering { since: now.instant };
        Some(WriterAction::Recover)
    }

    fn recovered(&mut self, recovery: Recovery, now: Now) {
        let State::Recovering { since } = mem::replace(&mut self.state, State::Idle) else {
            return;
        };
        self.memory.restore(recovery);
        self.start_over();
        if !self.database.is_working() {
            self.database = DatabaseStatus::backing_off(now.instant - since, now.instant);
        } else {
            self.memory.published.set_health(Health::Serving);
        }
        self.evict();
    }

    fn leave_idle(&mut self, now: Now) -> Option<WriterAction> {
        if let DatabaseStatus::BackingOff { until } = self.database {
            if now.instant < until {
                refuse(self.lines.take_writes());
            } else {
                self.database = DatabaseStatus::retrying_from(until);
            }
        }
        if self.lines.has_writes() || !self.memory.open.jobs.is_empty() || self.is_chore_due(now) {
            self.state = State::Claiming { since: now.instant };
            let counts_clocks = self.memory.uptime.is_beat_due(now.time);
            return Some(WriterAction::Claim { known: self.memory.durable, counts_clocks });
        }
        (self.phase == Phase::Stopping && !self.has_waiting()).then_some(WriterAction::Exit)
    }

    /// Whether there is reason to commit though no job asks for it.
    fn is_chore_due(&self, now: Now) -> bool {
        match self.database {
            DatabaseStatus::Failed | DatabaseStatus::BackingOff { .. } => false,

            DatabaseStatus::Retrying { probe_at } => now.instant >= probe_at,
            DatabaseStatus::Working => {
                let is_beat_due =
                    self.phase == Phase::Serving && self.memory.uptime.is_beat_due(now.time);
                let has_rows = !self.memory.cache.urgent.is_empty();
                is_beat_due || has_rows || self.memory.checkpointer.has_work(self.policy(now))
            }
        }
    }

    fn claimed(&mut self, claim: Claim) {
        if let Some(tail) = claim.tail {
            self.unfollowed = Some(tail);
            self.follow_replicas();
        }
        self.state = State::Deciding { has_clocks: claim.has_clocks };
    }

    /// It never waits to fill a batch.
    fn decide_and_commit(&mut self, now: Now, has_clocks: bool) -> WriterAction {
        self.memory.open.now = now.time;
        self.memory.uptime.account(&mut self.memory.open, now, has_clocks);
        self.run_writes(now);
        self.lines.end_turn();
        // Only a commit that writes something shows that the trouble is over.
        self.memory.open.saves_head |= !self.database.is_working();
        let mut batch = self.memory.seal(self.policy(now), self.phase == Phase::Serving);
        let changes = mem::take(&mut batch.changes);
        self.state = State::Committing { batch: Box::new(batch), since: now.instant };
        WriterAction::Commit(Box::new(changes))
    }

    fn committed(&mut self, changes: Changes, now: Now) {
        let State::Committing { batch, since } = mem::replace(&mut self.state, State::Idle) else {
            return;
        };
        let published = &self.memory.published;
        published.metrics.count_commit(changes.events.len(), now.instant - since, batch.has_slice);
        if !self.database.is_working() && !changes.is_empty() {
            self.database = DatabaseStatus::Working;
            published.set_health(Health::Serving);
        }
        self.evict();
        self.memory.land(Batch { changes, ..*batch });
    }

    /// Whether a commit happened is for the log to say, so every write in hand is refused. A read
    /// has changed nothing, and runs again after the recovery.
    fn fail(&mut self, error: &StoreError, retry_at: Instant) {
        self.memory.published.report_failure(error);
        self.database = DatabaseStatus::Failed;
        if let State::Committing { batch, .. } =
            mem::replace(&mut self.state, State::Stale { retry_at })
        {
            batch.jobs.into_iter().for_each(|job| self.lines.push(job));
        }
        self.memory.open.seal().jobs.into_iter().for_each(|job| self.lines.push(job));
        refuse(self.lines.take_writes());
        self.lines.end_turn();
    }

    fn loaded(&mut self, loaded: Result<Vec<LoadedGame>>, now: Now) {
        match loaded {
            Ok(loaded) => {
                let events: usize = loaded.iter().map(|it| it.lookup.events()).sum();
                self.memory.published.metrics.loaded_events.inc_by(events as u64);
                let jobs = self.loader.end(loaded, &mut self.memory.cache);
                jobs.into_iter().for_each(|job| self.place(job));
                self.evict();
            }
            Err(error) => {
                let error = Error::from(error);
                let jobs = self.loader.fail();
                // Its retry will be judged as of a later arrival.
                if let Some(oldest) = jobs.iter().find(|job| job.is_move()) {
                    self.memory.uptime.stall_since(now.time.minus(oldest.waited(now.instant)));
                    self.memory.uptime.note_refusal(now);
                }
                jobs.into_iter().for_each(|job| job.refuse(error.clone()));
            }
        }
    }

    fn pulse(&mut self, has_refused: bool, now: Now) {
        if has_refused || !self.database.is_working() {
            self.memory.uptime.note_refusal(now);
        }
        let waited = self.oldest_wait().map_or(Duration::ZERO, |since| now.instant - since);
        self.memory.uptime.pulse(now, waited);
    }

    /// Since when a player has been waiting: to move, or to be told of a turn.
    fn oldest_wait(&self) -> Option<Instant> {
        let under_way = match &self.state {
            // A move may be waiting for the same lock on another replica.
            State::Claiming { since } => Some(*since),
            State::Committing { batch, .. } => batch.first_turn,
            _ => None,
        };
        // Only an outage keeps other replicas from timing out a move that waits for its game here.
        let parked = if self.sharing.shares_clocks() { &self.loader.parked[..] } else { &[] };
        let moves = [self.lines.first_move(), parked.iter().find(|job| job.is_move())];
        let arrivals = moves.into_iter().flatten().filter_map(|job| job.arrived);
        arrivals.chain(under_way).chain(self.memory.open.first_turn).min()
    }

    fn follow_replicas(&mut self) {
        let Some(tail) = self.unfollowed.take() else { return };
        if !self.memory.follow(*tail, &mut self.loader) {
            self.start_over();
        }
        self.evict();
    }

    fn may_read(&self, now: Now) -> bool {
        let Memory { durable, uptime, .. } = &self.memory;
        if matches!(self.state, State::Committing { .. }) {
            // Only the end of the commit tells whose those later events are.
            return self.unfollowed.as_ref().is_none_or(|tail| durable.covers(tail.mark()));
        }
        // Deadlines are right only once a long outage is recorded, so wait for one that is coming.
        let can_record = self.database.is_working() && self.phase == Phase::Serving;
        !(can_record && uptime.has_gap(now.time))
    }

    fn run_reads(&mut self, now: Now) {
        while let Some(job) = self.lines.next_read() {
            self.run(job, now);
        }
    }

    fn run_writes(&mut self, now: Now) {
        self.memory.open.now = now.time;
        while let Some(job) = self.lines.next_write() {
            self.run(job, now);
        }
    }

    /// Answers the job, or leaves it with the batch that its answer rests on.
    fn run(&mut self, mut job: Job, now: Now) {
        if job.is_abandoned() {
            return;
        }
        let may_time_out = job.access == AccessMode::Write;
        let has_waiting = |id: &GameId, longer_than| {
            let mut waiting = self.lines.iter().chain(&self.loader.parked);
            let is_earlier = |other: &Job| other.waited(now.instant) > longer_than;
            may_time_out && waiting.any(|other| is_earlier(other) && other.may_change(id))
        };
        let rests_on = self.memory.run(&mut job, now.instant, &has_waiting);
        match &mut self.state {
            // Where others can append, even a refusal counts only if the claim held.
            _ if self.sharing.decisions_need_lock() && job.access == AccessMode::Write => {
                self.memory.open.jobs.push(job)
            }
            _ if self.memory.durable.covers(rests_on) => job.answer(),
            State::Committing { batch, .. } if batch.watermark().covers(rests_on) => {
                batch.jobs.push(job)
            }
            _ => self.memory.open.jobs.push(job),
        }
    }

    fn place(&mut self, job: Job) {
        if job.games.iter().all(|id| self.memory.cache.contains(id)) {
            self.lines.push(job);
        } else if !job.is_abandoned() {
            self.loader.parked.push(job);
        }
    }

    /// For when the games that jobs were waiting with have left memory.
    fn start_over(&mut self) {
        self.loader.disown();
        self.take_waiting().into_iter().for_each(|job| self.place(job));
    }

    fn has_waiting(&self) -> bool {
        self.lines.iter().chain(&self.loader.parked).next().is_some()
    }

    fn take_waiting(&mut self) -> Vec<Job> {
        let mut jobs = self.lines.take_all();
        jobs.append(&mut self.loader.parked);
        jobs
    }

    fn evict(&mut self) {
        let committing = match &self.state {
            State::Committing { batch, .. } => Some(&**batch),
            _ => None,
        };
        self.memory.evict(self.lines.iter().chain(&self.loader.parked), committing);
    }

    fn policy(&self, now: Now) -> CheckpointPolicy {
        if !self.database.is_working() && self.memory.open.changes.events.is_empty() {
            CheckpointPolicy::Hold
        } else if self.phase == Phase::Stopping {
            CheckpointPolicy::Everything
        } else if now.instant >= self.last_job + QUIET || self.memory.cache.needs_checkpoint() {
            CheckpointPolicy::Soon
        } else {
            CheckpointPolicy::WhenDue
        }
    }
}

fn refuse(jobs: Vec<Job>) {
    jobs.into_iter().for_each(|job| job.refuse(Cause::StorageUnavailable));
}
