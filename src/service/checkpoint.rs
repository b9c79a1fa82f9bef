//! Saves the latest positions of games in sorted slices, so that a move only has to append.

use super::{batch::Batch, cache::Cache};
use crate::log::{GameId, Position};

/// Wait for this many events for each row to be saved, as far as the store lets `games` lag.
const EVENTS_PER_ROW: usize = 4;
/// Rows in a slice, on top of one for each event of its commit, which keeps it ahead of the moves.
const SLICE_ROWS: usize = 256;

#[derive(Default)]
pub(super) struct Checkpoints {
    /// `games` accounts for every event up to here, once the batches so far are committed.
    pub position: Position,
    /// The events that this writer has appended since the last one began.
    pub events_since: usize,
    /// Where the running one began, and the games that it has yet to save, highest key first.
    running: Option<(Position, Vec<(Position, GameId)>)>,
}

/// How much to save with a commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    WhenDue,
    /// Begin now: the writer is idle, or the cache cannot shrink without it.
    Soon,
    /// Leave nothing behind, as the server stops.
    Everything,
}

impl Checkpoints {
    pub fn at(position: Position) -> Self {
        Self { position, ..Self::default() }
    }

    /// Whether there is work that is worth a commit of its own.
    pub fn has_work(&self, pace: Pace) -> bool {
        self.running.is_some() || (pace != Pace::WhenDue && self.events_since > 0)
    }

    /// Adds a slice to the batch if one is due, and returns whether it did.
    pub fn advance(
        &mut self,
        cache: &mut Cache,
        batch: &mut Batch,
        pace: Pace,
        most_lag: usize,
    ) -> bool {
        self.events_since += batch.changes.notices.len();
        let interval = (cache.lagging.len() * EVENTS_PER_ROW).clamp(most_lag / 5, most_lag);
        let begins = match pace {
            Pace::WhenDue => self.running.is_none() && self.events_since >= interval,
            Pace::Soon => self.running.is_none(),
            Pace::Everything => true,
        };
        if begins && self.events_since > 0 {
            let (position, games) = self.running.get_or_insert_default();
            games.append(&mut cache.lagging);
            games.sort_unstable_by_key(|&(key, _)| std::cmp::Reverse(key));
            (*position, self.events_since) = (batch.head, 0);
        }
        let Some((position, games)) = &mut self.running else { return false };
        let slice = match pace {
            Pace::Everything => games.len(),
            _ => games.len().min(SLICE_ROWS + batch.changes.notices.len()),
        };
        for (_, id) in games.drain(games.len() - slice..) {
            cache.save_if_lagging(&id, &mut batch.changes, batch.number);
        }
        if games.is_empty() {
            (self.position, self.running) = (*position, None);
        }
        true
    }
}
