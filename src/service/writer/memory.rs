//! The writer's picture of the log, which can be ahead of it by two batches.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use hashlink::LinkedHashSet;

use super::{
    Recovery,
    batch::{Batch, JobContext, Watermark},
    cache::Cache,
    checkpoints::{CheckpointPolicy, Checkpointer},
    loader::Loader,
};
use crate::{
    engine::Time,
    log::{GameId, Position},
    metrics,
    service::{published::Published, queue::job::Job, replication::LogTail, uptime::Uptime},
    store::{AccessMode, HeadRow},
};

pub(super) struct Memory {
    pub cache: Cache,
    /// The batch that is being decided.
    pub open: Batch,
    pub durable: Watermark,
    pub checkpointer: Checkpointer,
    pub uptime: Uptime,
    pub published: Arc<Published>,
}

impl Memory {
    pub fn new(
        cache_bytes: usize,
        most_lag_events: usize,
        uptime: Uptime,
        published: Arc<Published>,
    ) -> Self {
        Self {
            cache: Cache::new(cache_bytes),
            open: Batch::default(),
            durable: Watermark::default(),
            checkpointer: Checkpointer::new(most_lag_events),
            uptime,
            published: published,
        }
    }

    /// Starts afresh from what the database holds.
    pub fn restore(&mut self, Recovery { head, end, outages, lagging }: Recovery) {
        self.uptime.restore(head.alive(), &outages, &self.open.outages);
        self.open.outages = Arc::new(outages);
        self.open.must_skip = true;
        self.forget(end);
        self.checkpointer.restart(Position(head.position), end);
        lagging.into_iter().for_each(|loaded| self.cache.insert_loaded(loaded));
    }

    /// Applies what other replicas appended, while no batch is under way. Returns false if it had
    /// to forget its games instead.
    pub fn follow(&mut self, tail: LogTail, loader: &mut Loader) -> bool {
        let known = self.durable;
        // It was read before a recovery that found a shorter log.
        if tail.after > known.position {
            return true;
        }
        if tail.end >= known.position {
            self.uptime.alive = tail.log_end.head.alive();
        }
        for row in tail.outages {
            // It may have come with an earlier stretch.
            if row.number == self.open.outages.len() as i64 + 1 {
                Arc::make_mut(&mut self.open.outages).push(row.outage());
            }
        }
        let end = tail.end.max(known.position);
        // Each replica saves all its rows, and the next row of `head` must not put the log back.
        self.checkpointer.restart(end, end);
        // It may hold only this replica's own commit, which has landed since.
        let events = if end > known.position { tail.events } else { Some(Vec::new()) };
        let Some(mut events) = events else {
            self.forget(end);
            return false;
        };
        events.retain(|event| event.record.position > known.position);
        for event in &events {
            if self.cache.contains(&event.game_id) {
                self.cache.change(&event.game_id, |entry| entry.replay(&event.record));
            }
            loader.note(event);
        }
        self.published.feed.publish(events);
        self.skip_to(end);
        true
    }

    /// Runs a job, and returns how much of the log its answer rests on.
    pub fn run(
        &mut self,
        job: &mut Job,
        now: Instant,
        has_waiting: &dyn Fn(&GameId, Duration) -> bool,
    ) -> Watermark {
        let Self { cache, open, uptime, .. } = self;
        open.waited = job.waited(now);
        let mut context =
            JobContext { cache, batch: open, depends_on: Position(0), now, has_waiting };
        job.run(&mut context);
        // A load can bring another replica's events early, and those are durable.
        let position = context.depends_on.min(open.head);
        uptime.cover(open);
        match job.access {
            AccessMode::Read => Watermark { position, outages: uptime.weighty_outages },
            // Any outage may have moved a deadline.
            AccessMode::Write => Watermark::new(position, &open.outages),
        }
    }

    /// Takes the open batch, with the rows that go with it.
    pub fn seal(&mut self, policy: CheckpointPolicy, takes_moves: bool) -> Batch {
        let mut batch = self.open.seal();
        self.checkpointer.flush(&mut self.cache, &mut batch, policy);
        self.uptime.renew(&mut batch, takes_moves);
        if batch.saves_head {
            batch.changes.head =
                Some(HeadRow::new(self.checkpointer.checkpoint, self.uptime.alive));
            // The row says that moves can be taken, which only a write to `events` can show.
            batch.changes.probes_log = batch.changes.events.is_empty();
        }
        batch
    }

    /// Shows a batch that has become durable: first to streams, and then to its callers.
    pub fn land(&mut self, mut batch: Batch) {
        self.durable = batch.watermark();
        self.published.feed.publish(mem::take(&mut batch.changes.events));
        self.published.set_durable(batch.head, &batch.outages);
        for row in &batch.changes.outages {
            let span = Time(row.start_time).until(Time(row.end_time));
            self.published.metrics.outages.inc();
            tracing::warn!("recorded an outage: thinking clocks do not count {span:.1?}");
        }
        batch.jobs.into_iter().for_each(Job::answer);
        batch.bot_turns.into_iter().for_each(|id| self.published.offer_bot_turn(id));
    }

    /// Keeps the games that `waiting` jobs need, and those whose rows are still `committing`.
    pub fn evict<'a>(
        &mut self,
        waiting: impl Iterator<Item = &'a Job>,
        committing: Option<&Batch>,
    ) {
        if self.cache.needs_eviction() {
            let needed: LinkedHashSet<_> = waiting.flat_map(|job| &job.games).collect();
            let saving = committing.map(|batch| batch.number);
            self.cache.evict(|entry| Some(entry.saved_in) == saving || needed.contains(entry.id()));
        }
        let metrics = &self.published.metrics;
        metrics::set(&metrics.games_in_memory, self.cache.len());
        metrics::set(&metrics.cache_bytes, self.cache.bytes());
    }

    /// Readers get the shorter list with the next commit.
    pub fn forget_outages(&mut self, count: usize) {
        Arc::make_mut(&mut self.open.outages).forget(count);
    }

    fn forget(&mut self, end: Position) {
        self.cache.clear();
        self.skip_to(end);
        self.published.feed.request_reread();
    }

    fn skip_to(&mut self, end: Position) {
        self.open.head = end;
        self.durable = self.open.watermark();
        self.published.set_durable(end, &self.open.outages);
    }
}
