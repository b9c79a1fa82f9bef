//! The writer's picture of the log. It can be two batches ahead of the database: one that is being
//! committed, and the open one.

use std::{mem, sync::Arc};

use hashlink::LinkedHashSet;

use super::{
    Recovery,
    answers::PendingAnswers,
    audit,
    batch::{OpenBatch, SealedBatch},
    cache::Cache,
    checkpoints::{CheckpointPolicy, CheckpointProgress, Checkpointer, RowSaver},
    execute::JobContext,
    loader::Loader,
    recorder::{DecidedEnd, EventRecorder},
};
use crate::{
    engine::TimeContext,
    log::{OutageRow, Position},
    metrics,
    service::{
        clock::Now,
        published::Published,
        queue::{Job, WaitingJobs},
        uptime::{Uptime, UptimeObservation},
    },
    store::{AccessMode, Changes, HeadRow, LogTail, Sharing, Watermark},
};

pub(super) struct Memory {
    pub cache: Cache,
    pub open_batch: OpenBatch,
    pub answers: PendingAnswers,
    /// How much of the log is known to be in the database.
    pub durable: Watermark,
    pub checkpointer: Checkpointer,
    pub uptime: Uptime,
    pub published: Arc<Published>,
    decided_end: DecidedEnd,
    /// The number of outages up to the last long one. A read waits until these are durable, because
    /// a long outage moves deadlines far.
    long_outage_count: usize,
    next_batch_number: u32,
}

/// What the writer's state says about the batch that is being sealed.
pub(super) struct SealOptions {
    pub policy: CheckpointPolicy,
    /// False once the server drains, when a commit no longer proves that it is available.
    pub is_taking_moves: bool,
    /// The batch must not be empty, because its commit is to show that the database works again.
    pub must_write: bool,
}

/// What became of the cache when a tail was applied.
#[derive(PartialEq, Eq)]
pub(super) enum CacheState {
    Kept,
    Cleared,
}

impl Memory {
    pub fn new(cache_bytes: usize, sharing: Sharing, published: Arc<Published>) -> Self {
        Self {
            cache: Cache::new(cache_bytes),
            open_batch: OpenBatch::default(),
            answers: PendingAnswers::default(),
            durable: Watermark::default(),
            checkpointer: Checkpointer::new(sharing.max_lag_events()),
            uptime: Uptime::new(sharing),
            published,
            decided_end: DecidedEnd::default(),
            long_outage_count: 0,
            next_batch_number: 0,
        }
    }

    /// Drops everything, and starts again from what the database holds.
    pub fn rebuild(&mut self, recovery: Recovery, now: Now) {
        let Recovery { head, last_position, outages, lagging_games } = recovery;
        let recovered = UptimeObservation::Recovered {
            alive_time: head.alive_time(),
            lost_outage: self.decided_end.outages.get(outages.len()),
            has_lost_long_outage: self.long_outage_count > outages.len(),
        };
        self.uptime.observe(recovered, now);
        self.long_outage_count = 0;
        self.decided_end.outages = Arc::new(outages);
        self.decided_end.must_skip = true;
        self.clear_cache_and_jump_to(last_position);
        self.checkpointer.restart(Position(head.position), last_position);
        for loaded in lagging_games {
            self.cache.insert_loaded(loaded);
        }
    }

    /// Applies what other replicas have appended. No batch may be open or committing.
    pub fn apply_tail(&mut self, tail: LogTail, loader: &mut Loader, now: Now) -> CacheState {
        let known = self.durable.position;
        if tail.after > known {
            // The tail was read before a recovery that found a shorter log.
            return CacheState::Kept;
        }
        if tail.last >= known {
            self.uptime
                .observe(UptimeObservation::AliveTimeRead(tail.log_end.head.alive_time()), now);
        }
        for row in tail.new_outages {
            // An earlier tail may have brought this outage already.
            if row.number == self.decided_end.outages.len() as i64 + 1 {
                Arc::make_mut(&mut self.decided_end.outages).push(row.outage());
            }
        }
        let last = tail.last.max(known);
        // Every replica saves its rows with its events, so the checkpoint is at the log's end.
        self.checkpointer.restart(last, last);
        // The tail may hold only this replica's own commit, which has ended since.
        let events = if last > known { tail.events } else { Some(Vec::new()) };
        let Some(mut events) = events else {
            self.clear_cache_and_jump_to(last);
            return CacheState::Cleared;
        };
        events.retain(|event| event.record.position > known);
        for event in &events {
            if self.cache.contains(&event.game_id) {
                self.cache.with_entry(&event.game_id, |entry| entry.replay(&event.record));
            }
            loader.note_appended(event);
        }
        self.published.feed.publish(events);
        self.jump_to(last);
        CacheState::Kept
    }

    /// Adds to the open batch the outage that ends now, if there is one.
    pub fn record_outage(&mut self, may_have_timed_games: bool, now: Now) {
        let Some(new) =
            self.uptime.begin_batch(&self.decided_end.outages, may_have_timed_games, now)
        else {
            return;
        };
        Arc::make_mut(&mut self.decided_end.outages).push(new.outage);
        let number = self.decided_end.outages.len();
        let row = OutageRow::new(number, self.decided_end.position, new.outage);
        self.open_batch.changes.outages.push(row);
        if new.is_long {
            self.long_outage_count = number;
        }
    }

    /// Runs a job. Returns how much of the log must be durable before the job is answered.
    pub fn run(&mut self, job: &mut Job, other_jobs: &WaitingJobs, now: Now) -> Watermark {
        let recorder = EventRecorder {
            batch: &mut self.open_batch,
            decided_end: &mut self.decided_end,
            uptime: &mut self.uptime,
            now,
            waited: job.waited(now.instant),
        };
        let mut context = JobContext {
            cache: &mut self.cache,
            recorder,
            other_jobs,
            access: job.access,
            token: job.token,
            depends_on: Position(0),
        };
        context.execute(&mut job.request);
        // A load can bring another replica's events from past the decided end, and those are
        // durable.
        let position = context.depends_on.min(self.decided_end.position);
        match job.access {
            AccessMode::Read => Watermark { position, outages: self.long_outage_count },
            // Any outage may have moved the deadline by which the write was judged.
            AccessMode::Write => Watermark::new(position, &self.decided_end.outages),
        }
    }

    /// Closes the open batch, and adds the derived rows and the row of `head` that go with it.
    pub fn seal(&mut self, options: SealOptions, now: Now) -> (SealedBatch, Changes) {
        let OpenBatch { mut changes, jobs, bot_turns, audited, first_timed_turn } =
            mem::take(&mut self.open_batch);
        let number = self.next_batch_number;
        self.next_batch_number = number.wrapping_add(1);

        let mut saver = RowSaver {
            cache: &mut self.cache,
            changes: &mut changes,
            batch_number: number,
            time_context: TimeContext::new(now.time, &self.decided_end.outages),
        };
        let progress =
            self.checkpointer.save_rows(&mut saver, self.decided_end.position, options.policy);
        let alive = self.uptime.end_batch(options.is_taking_moves, now);
        if options.must_write || alive.is_new || progress == CheckpointProgress::Finished {
            changes.head = Some(HeadRow::new(self.checkpointer.checkpoint, alive.time));
            // That row says that moves can be taken, which only a write to `events` can show.
            changes.must_probe_log = changes.events.is_empty();
        }

        let batch = SealedBatch {
            number,
            jobs,
            bot_turns,
            audited,
            first_timed_turn,
            last_position: self.decided_end.position,
            outages: self.decided_end.outages.clone(),
            is_part_of_checkpoint: progress != CheckpointProgress::None,
        };
        (batch, changes)
    }

    /// Shows a batch that has become durable: first to streams, and then to its callers.
    pub fn publish(&mut self, batch: SealedBatch, changes: Changes) {
        self.durable = batch.watermark();
        self.published.count_endings(&changes.events);
        self.published.feed.publish(changes.events);
        self.published.set_durable(batch.last_position, &batch.outages);
        for outage in changes.outages.iter().map(OutageRow::outage) {
            let length = outage.start.until(outage.end);
            self.published.metrics.outages.inc();
            tracing::warn!("recorded an outage: thinking clocks do not count {length:.1?}");
        }
        batch.audited.iter().for_each(audit::log);
        self.answers.extend(batch.jobs);
        self.answers.send_some();
        for id in batch.bot_turns {
            self.published.announce_bot_turn(id);
        }
    }

    /// Shrinks the cache. It keeps the games that `waiting` jobs need, and those whose rows are in
    /// the batch that is `committing`.
    pub fn evict(&mut self, waiting: &WaitingJobs, committing: Option<&SealedBatch>) {
        if self.cache.needs_eviction() {
            let needed: LinkedHashSet<_> = waiting.iter().flat_map(|job| &job.games).collect();
            let committing = committing.map(|batch| batch.number);
            self.cache.evict(|entry| {
                Some(entry.saved_in_batch) == committing || needed.contains(entry.id())
            });
        }
        let metrics = &self.published.metrics;
        metrics::set_gauge(&metrics.games_in_memory, self.cache.len());
        metrics::set_gauge(&metrics.cache_bytes, self.cache.bytes());
    }

    /// Frees the oldest outages. Readers get the shorter list with the next commit.
    pub fn forget_outages(&mut self, count: usize) {
        Arc::make_mut(&mut self.decided_end.outages).forget(count);
    }

    fn clear_cache_and_jump_to(&mut self, position: Position) {
        self.cache.clear();
        self.jump_to(position);
        self.published.feed.request_reread();
    }

    /// Moves the decided end to a position up to which the log is durable.
    fn jump_to(&mut self, position: Position) {
        self.decided_end.position = position;
        self.durable = self.decided_end.watermark();
        self.published.set_durable(position, &self.decided_end.outages);
    }
}
