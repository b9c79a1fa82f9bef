//! The transposition table: results by position, since many orders of moves lead to the same one.

use super::evaluation::Score;

/// The size of the largest table, which takes 2 MiB.
const MAX_ENTRIES: u64 = 1 << 17;

/// A hash table by a position's Zobrist hash. A new entry always replaces the one in its slot.
pub(super) struct TranspositionTable {
    entries: Vec<TableEntry>,
}

/// The result of searching one position.
#[derive(Clone, Copy, Default)]
pub(super) struct TableEntry {
    pub hash: u64,
    pub score: Score,
    pub best_move: u16,
    /// The depth to which the position was searched.
    pub depth: i8,
    pub bound: Bound,
}

/// Whether an entry's score is the true one, a lower bound on it, or an upper bound.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Bound {
    #[default]
    Exact,
    Lower,
    Upper,
}

impl TranspositionTable {
    /// A table no larger than the search can fill, so that a short search does not pay for clearing
    /// it.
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
