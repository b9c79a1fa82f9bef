//! Turns the games that commands have marked into derived rows.
//!
//! A whole row goes with its own commit. Progress waits for a *checkpoint*, which saves it in
//! sorted slices, so that an ordinary move only has to append.

use std::{cmp::Reverse, mem};

use super::{batch::Batch, cache::Cache};
use crate::{
    engine::TimeContext,
    log::{GameId, Position},
    store::GameLookup,
};

/// Wait for this many events for each row to be saved, as far as the store lets `games` lag.
const EVENTS_PER_ROW: usize = 4;
/// Rows in a slice, on top of one for each event of its commit, which keeps it ahead of the moves.
const SLICE_ROWS: usize = 256;

pub(in crate::service) struct Checkpointer {
    /// `games` accounts for every event up to here, once the batches so far are committed.
    pub checkpoint: Position,
    /// The events that this writer has appended since the last checkpoint began.
    events_since: usize,
    running: Option<Checkpoint>,
    most_lag_events: usize,
}

/// How much progress to save with a commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::service) enum CheckpointPolicy {
    /// None, since the database is failing.
    Hold,
    WhenDue,
    /// Begin now: the writer is idle, or the cache cannot shrink without it.
    Soon,
    /// Leave nothing behind, as the server stops.
    Everything,
}

#[derive(Default)]
struct Checkpoint {
    began_at: Position,
    /// The games that it has yet to save, highest key first.
    games: Vec<(Position, GameId)>,
}

impl Checkpointer {
    pub fn new(most_lag_events: usize) -> Self {
        Self { checkpoint: Position(0), events_since: 0, running: None, most_lag_events }
    }

    /// For a log that ends at `head`, and whose rows account for it up to `checkpoint`.
    pub fn restart(&mut self, checkpoint: Position, head: Position) {
        self.checkpoint = checkpoint;
        self.events_since = usize::from(checkpoint < head);
        self.running = None;
    }

    /// Whether there is work that is worth a commit of its own.
    pub fn has_work(&self, policy: CheckpointPolicy) -> bool {
        match policy {
            CheckpointPolicy::Hold => false,
            CheckpointPolicy::WhenDue => self.running.is_some(),
            CheckpointPolicy::Soon | CheckpointPolicy::Everything => {
                self.running.is_some() || self.events_since > 0
            }
        }
    }

    /// Adds to a batch the rows that must go with it, and a slice of a checkpoint if one is due.
    pub fn flush(&mut self, cache: &mut Cache, batch: &mut Batch, policy: CheckpointPolicy) {
        for id in mem::take(&mut cache.urgent) {
            save(&id, cache, batch);
        }
        self.events_since += batch.changes.events.len();
        if self.events_since > 0 && self.is_due(policy, cache.lagging.len()) {
            self.begin(cache, batch.head);
        }
        let Some(running) = self.running.as_mut().filter(|_| policy != CheckpointPolicy::Hold)
        else {
            return;
        };
        let rows = match policy {
            CheckpointPolicy::Everything => usize::MAX,
            _ => SLICE_ROWS + batch.changes.events.len(),
        };
        for (_, id) in running.games.drain(running.games.len().saturating_sub(rows)..) {
            save(&id, cache, batch);
        }
        batch.has_slice = true;
        if running.games.is_empty() {
            self.checkpoint = running.began_at;
            self.running = None;
            batch.saves_head = true;
        }
    }

    fn is_due(&self, policy: CheckpointPolicy, lagging_games: usize) -> bool {
        let most = self.most_lag_events;
        let interval = (lagging_games * EVENTS_PER_ROW).clamp(most / 5, most);
        match policy {
            CheckpointPolicy::Hold => false,
            CheckpointPolicy::WhenDue => self.running.is_none() && self.events_since >= interval,
            CheckpointPolicy::Soon => self.running.is_none(),
            CheckpointPolicy::Everything => true,
        }
    }

    fn begin(&mut self, cache: &mut Cache, head: Position) {
        let earlier = self.running.take().unwrap_or_default();
        let mut games = mem::take(&mut cache.lagging);
        games.extend(earlier.games);
        games.sort_unstable_by_key(|&(key, _)| Reverse(key));
        self.running = Some(Checkpoint { began_at: head, games });
        self.events_since = 0;
    }
}

/// Adds to the batch what the game's rows lack, if anything.
fn save(id: &GameId, cache: &mut Cache, batch: &mut Batch) {
    let Some(entry) = cache.peek(id) else { return };
    let Some(scope) = entry.unsaved.take() else { return };
    entry.saved_in = batch.number;
    let time_context = TimeContext::new(batch.now, &batch.outages);
    match &entry.lookup {
        GameLookup::Game(logged_game) => batch.changes.save(logged_game, time_context, scope),
        GameLookup::Damaged(_, key, _) => batch.changes.damaged.push(key.0),
        GameLookup::Absent(_) | GameLookup::Deleted(..) => {}
    }
}
