//! Remembers positions, which many orders of moves lead to.

use super::evaluation::Score;

/// 2 MiB.
const MAX_ENTRIES: u64 = 1 << 17;

pub(super) struct TranspositionTable {
    entries: Vec<TableEntry>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct TableEntry {
    pub hash: u64,
    pub score: Score,
    pub best_move: u16,
    pub depth: i8,
    pub bound: Bound,
}

/// How an entry's score relates to the true one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Bound {
    #[default]
    Exact,
    Lower,
    Upper,
}

impl TranspositionTable {
    /// No larger than the search can fill, so that a short one does not pay for clearing it.
    pub fn new(nodes: u64, free_cells: usize) -> Self {
        let positions = 1 << (free_cells + 2).min(32);
        let entries = nodes.min(positions).min(MAX_ENTRIES).next_power_of_two();
        Self { entries: vec![TableEntry::default(); entries as usize] }
    }

    pub fn probe(&self, hash: u64) -> Option<TableEntry> {
        Some(self.entries[self.slot(hash)]).filter(|entry| entry.hash == hash)
    }

    pub fn store(&mut self, entry: TableEntry) {
        let slot = self.slot(entry.hash);
        self.entries[slot] = entry;
    }

    fn slot(&self, hash: u64) -> usize {
        hash as usize & (self.entries.len() - 1)
    }
}
