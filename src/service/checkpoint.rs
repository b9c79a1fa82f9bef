//! Saves the latest positions of games in sorted slices, so that a move only has to append.

use super::{batch::Batch, cache::Cache};
use crate::store::{GameId, Position};

/// Events between checkpoints. A restart after a crash reads this many again.
const INTERVAL_EVENTS: std::ops::RangeInclusive<i64> = 100_000..=500_000;
/// Within that range, wait for this many events for each row to be saved.
const EVENTS_PER_ROW: i64 = 4;
/// Rows in a slice, on top of one for each event of its commit, which keeps it ahead of the moves.
const SLICE_ROWS: usize = 256;

#[derive(Default)]
pub(super) struct Checkpoints {
    /// Where the last one began.
    position: Position,
    /// The games that the running one has yet to save, highest key first.
    running: Option<Vec<(Position, GameId)>>,
}

/// How much to save with a commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    WhenDue,
    /// Begin now: the writer is idle, or the cache cannot shrink without it.
    Soon,
    /// Leave nothing behind: the server stops, or other replicas load from these tables.
    Everything,
}

impl Checkpoints {
    pub fn at(position: Position) -> Self {
        Self { position, running: None }
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// Adds a slice to the batch, and returns the checkpoint's position if that was its last.
    pub fn advance(
        &mut self,
        cache: &mut Cache,
        batch: &mut Batch,
        pace: Pace,
    ) -> Option<Position> {
        let rows = i64::try_from(cache.lagging_count()).unwrap_or(0);
        let interval =
            (rows * EVENTS_PER_ROW).clamp(*INTERVAL_EVENTS.start(), *INTERVAL_EVENTS.end());
        let behind = batch.head.0 - self.position.0;
        let begins = match pace {
            Pace::WhenDue => !self.is_running() && behind >= interval,
            Pace::Soon => !self.is_running() && (behind > 0 || rows > 0),
            Pace::Everything => behind > 0 || rows > 0,
        };
        if begins {
            let games = self.running.get_or_insert_default();
            games.append(&mut cache.take_lagging());
            games.sort_unstable_by_key(|&(key, _)| std::cmp::Reverse(key));
            self.position = batch.head;
        }
        let games = self.running.as_mut()?;
        let slice = match pace {
            Pace::Everything => games.len(),
            _ => games.len().min(SLICE_ROWS + batch.changes.notices.len()),
        };
        for (_, id) in games.drain(games.len() - slice..).rev() {
            if let Some(head) = cache.take_head(&id) {
                batch.changes.save_head(head);
            }
        }
        self.running.take_if(|games| games.is_empty()).map(|_| self.position)
    }
}
