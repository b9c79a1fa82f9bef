//! Decides when the derived rows of changed games are saved.
//!
//! An urgent change is saved in the same commit as its event. An ordinary move only appends, and
//! lets its game's row *lag* behind the log. A *checkpoint* saves all lagging rows, a sorted slice
//! of them with each commit.

use std::{cmp::Reverse, mem};

use super::cache::Cache;
use crate::{
    engine::TimeContext,
    log::{GameId, Position},
    store::{Changes, GameLookup},
};

/// A checkpoint waits for this many events for each lagging row, within the limit on the lag.
const EVENTS_PER_ROW: usize = 16;
/// The rows in a slice, on top of one for each event of its commit. So a checkpoint outruns the
/// moves.
const SLICE_ROWS: usize = 256;

pub(super) struct Checkpointer {
    /// The table `games` accounts for every event up to here, once the sealed batches are durable.
    pub checkpoint: Position,
    /// How many events this writer has appended since the last checkpoint began.
    events_since: usize,
    running: Option<RunningCheckpoint>,
    max_lag_events: usize,
}

/// How eagerly lagging rows are saved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CheckpointPolicy {
    /// Save none, because the database is failing.
    Suspend,
    /// Begin a checkpoint once enough events have been appended.
    WhenDue,
    /// Begin one now, because the writer is idle or the cache cannot shrink without it.
    BeginNow,
    /// Save every row in this commit, because the server is stopping.
    FinishNow,
}

/// What a batch does for a checkpoint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CheckpointProgress {
    None,
    /// The batch saves a slice, and more are to come.
    Partial,
    /// The batch saves the last slice, so it must also store the new checkpoint.
    Finished,
}

/// Adds games' derived rows to a batch.
pub(super) struct RowSaver<'a> {
    pub cache: &'a mut Cache,
    pub changes: &'a mut Changes,
    pub batch_number: u32,
    pub time_context: TimeContext<'a>,
}

struct RunningCheckpoint {
    /// The end of the log when it began.
    position: Position,
    /// The games that are still to be saved, with their keys, highest key first.
    games: Vec<(Position, GameId)>,
}

impl Checkpointer {
    pub fn new(max_lag_events: usize) -> Self {
        Self { checkpoint: Position(0), events_since: 0, running: None, max_lag_events }
    }

    /// Starts over, for a log that ends at `head` and whose rows account for it up to `checkpoint`.
    pub fn restart(&mut self, checkpoint: Position, head: Position) {
        self.checkpoint = checkpoint;
        self.events_since = usize::from(checkpoint < head);
        self.running = None;
    }

    /// Whether there are rows to save that are worth a commit of their own.
    pub fn needs_commit(&self, policy: CheckpointPolicy) -> bool {
        match policy {
            CheckpointPolicy::Suspend => false,
            CheckpointPolicy::WhenDue => self.running.is_some(),
            CheckpointPolicy::BeginNow | CheckpointPolicy::FinishNow => {
                self.running.is_some() || self.events_since > 0
            }
        }
    }

    /// Adds the urgent rows to a batch that ends at `head`, and a slice if a checkpoint is running.
    pub fn save_rows(
        &mut self,
        saver: &mut RowSaver,
        head: Position,
        policy: CheckpointPolicy,
    ) -> CheckpointProgress {
        for id in mem::take(&mut saver.cache.urgent) {
            saver.save(&id);
        }
        let new_events = saver.changes.events.len();
        self.events_since += new_events;
        if self.events_since > 0 && self.is_due(policy, saver.cache.lagging.len()) {
            self.begin(saver.cache, head);
        }

        let Some(running) = &mut self.running else { return CheckpointProgress::None };
        let slice_rows = match policy {
            CheckpointPolicy::Suspend => return CheckpointProgress::None,
            CheckpointPolicy::WhenDue | CheckpointPolicy::BeginNow => SLICE_ROWS + new_events,
            CheckpointPolicy::FinishNow => usize::MAX,
        };
        let slice_start = running.games.len().saturating_sub(slice_rows);
        for (_, id) in running.games.drain(slice_start..) {
            saver.save(&id);
        }
        if !running.games.is_empty() {
            return CheckpointProgress::Partial;
        }
        self.checkpoint = running.position;
        self.running = None;
        CheckpointProgress::Finished
    }

    fn is_due(&self, policy: CheckpointPolicy, lagging_games: usize) -> bool {
        let max_lag = self.max_lag_events;
        let interval = (lagging_games * EVENTS_PER_ROW).clamp(max_lag / 5, max_lag);
        match policy {
            CheckpointPolicy::Suspend => false,
            CheckpointPolicy::WhenDue => self.running.is_none() && self.events_since >= interval,
            CheckpointPolicy::BeginNow => self.running.is_none(),
            CheckpointPolicy::FinishNow => true,
        }
    }

    fn begin(&mut self, cache: &mut Cache, head: Position) {
        let mut games = mem::take(&mut cache.lagging);
        if let Some(unfinished) = self.running.take() {
            games.extend(unfinished.games);
        }
        // A slice of neighbouring rows touches few of the table's pages.
        games.sort_unstable_by_key(|&(key, _)| Reverse(key));
        self.running = Some(RunningCheckpoint { position: head, games });
        self.events_since = 0;
    }
}

impl RowSaver<'_> {
    /// Adds to the batch what a game's rows lack, if anything.
    fn save(&mut self, id: &GameId) {
        let Some(entry) = self.cache.peek(id) else { return };
        let Some(scope) = entry.unsaved.take() else { return };
        entry.saved_in_batch = self.batch_number;
        match &entry.lookup {
            GameLookup::Game(logged_game) => {
                self.changes.save(logged_game, self.time_context, scope)
            }
            GameLookup::Damaged(_, key, _) => self.changes.damaged.push(key.0),
            GameLookup::Absent(_) | GameLookup::Deleted(..) => {}
        }
    }
}
