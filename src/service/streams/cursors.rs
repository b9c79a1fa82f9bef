//! How far each reader of the feed has come, for the metric of the slowest.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use crate::log::Position;

/// The cursors of the open `WatchEvents` streams that can resume, which are those of API keys.
#[derive(Clone, Default)]
pub(in crate::service) struct FeedCursors(Arc<Mutex<CursorTable>>);

/// One stream's entry among the cursors, which goes when this is dropped.
pub(super) struct TrackedCursor {
    cursors: FeedCursors,
    id: u64,
}

#[derive(Default)]
struct CursorTable {
    positions: HashMap<u64, Position>,
    next_id: u64,
}

impl FeedCursors {
    pub fn lowest(&self) -> Option<Position> {
        self.0.lock().positions.values().copied().min()
    }

    pub(super) fn track(&self, position: Position) -> TrackedCursor {
        let mut table = self.0.lock();
        let id = table.next_id;
        table.next_id += 1;
        table.positions.insert(id, position);
        TrackedCursor { cursors: self.clone(), id }
    }
}

impl TrackedCursor {
    pub fn set(&self, position: Position) {
        self.cursors.0.lock().positions.insert(self.id, position);
    }
}

impl Drop for TrackedCursor {
    fn drop(&mut self) {
        self.cursors.0.lock().positions.remove(&self.id);
    }
}
