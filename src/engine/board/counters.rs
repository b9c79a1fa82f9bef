//! A board on which only a full line wins. A counter for each of the 2n + 2 lines finds it in O(1).

use std::hint::select_unpredictable;

use smallvec::{SmallVec, smallvec};

use crate::engine::{cell::Cell, memory::spilled_bytes, player::PlayerId};

/// The taken cells and the counters. A 3 x 3 board needs no heap, which spares a move two cache
/// misses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::engine) struct CounterBoard {
    /// One bit for each cell.
    taken: SmallVec<[u64; 2]>,
    /// The n rows, the n columns, the diagonal and the anti-diagonal.
    lines: SmallVec<[LineCounter; 8]>,
}

/// Counts the marks of the first player to mark a line. Nobody else can fill that line, so other
/// marks are ignored. Marks are removed in reverse order, so this player is also the last to leave.
///
/// The player is the high byte and the count the low one, so that one comparison checks both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct LineCounter(u16);

impl CounterBoard {
    pub fn new(size: u8) -> Self {
        let n = usize::from(size);
        Self {
            taken: smallvec![0; (n * n).div_ceil(64)],
            lines: smallvec![LineCounter::default(); 2 * n + 2],
        }
    }

    #[inline(always)]
    pub fn is_taken(&self, cell: Cell) -> bool {
        let index = cell.index(self.size());
        self.taken[index / 64] >> (index % 64) & 1 == 1
    }

    #[inline(always)]
    pub fn would_win(&self, cell: Cell, player: PlayerId) -> bool {
        let lines = self.lines.as_slice();
        let mut wins = false;
        // This has no branches, because the processor cannot predict them for random moves.
        for (line, has_cell) in candidate_lines(self.size(), cell) {
            wins |= has_cell & lines[line].has(player, self.size() - 1);
        }
        wins
    }

    #[inline(always)]
    pub fn place(&mut self, cell: Cell, player: PlayerId) {
        let size = self.size();
        let index = cell.index(size);
        self.taken[index / 64] |= 1 << (index % 64);
        let lines = self.lines.as_mut_slice();
        for (line, has_cell) in candidate_lines(size, cell) {
            let marked = lines[line].with_mark_of(player);
            lines[line] = select_unpredictable(has_cell, marked, lines[line]);
        }
    }

    #[inline(always)]
    pub fn clear(&mut self, cell: Cell, player: PlayerId) {
        let size = self.size();
        let index = cell.index(size);
        self.taken[index / 64] &= !(1 << (index % 64));
        let lines = self.lines.as_mut_slice();
        for (line, has_cell) in candidate_lines(size, cell) {
            let cleared = lines[line].without_mark_of(player);
            lines[line] = select_unpredictable(has_cell, cleared, lines[line]);
        }
    }

    /// The ends of the first line through the cell that is full of the player's marks.
    pub fn line_through(&self, cell: Cell, player: PlayerId) -> Option<[Cell; 2]> {
        let last = self.size() - 1;
        let ends = [
            [(cell.row, 0), (cell.row, last)],
            [(0, cell.col), (last, cell.col)],
            [(0, 0), (last, last)],
            [(0, last), (last, 0)],
        ];
        let is_full = |&(line, has_cell): &(usize, bool)| {
            has_cell && self.lines[line].has(player, self.size())
        };
        let direction = candidate_lines(self.size(), cell).iter().position(is_full)?;
        Some(ends[direction].map(|(row, col)| Cell { row, col }))
    }

    pub fn heap_bytes(&self) -> usize {
        spilled_bytes(&self.taken) + spilled_bytes(&self.lines)
    }

    #[inline]
    fn size(&self) -> u8 {
        (self.lines.len() / 2 - 1) as u8
    }
}

impl LineCounter {
    #[inline]
    fn new(player: PlayerId, marks: u8) -> Self {
        Self((player.number() as u16) << 8 | u16::from(marks))
    }

    /// Whether the line is this player's, with exactly this many marks.
    #[inline]
    fn has(self, player: PlayerId, marks: u8) -> bool {
        self == Self::new(player, marks)
    }

    #[inline]
    fn belongs_to(self, player: PlayerId) -> bool {
        i32::from(self.0 >> 8) == player.number()
    }

    #[inline]
    fn with_mark_of(self, player: PlayerId) -> Self {
        let counted = Self(self.0 + u16::from(self.belongs_to(player)));
        select_unpredictable(self == Self::default(), Self::new(player, 1), counted)
    }

    #[inline]
    fn without_mark_of(self, player: PlayerId) -> Self {
        let counted = Self(self.0 - u16::from(self.belongs_to(player)));
        select_unpredictable(self.has(player, 1), Self::default(), counted)
    }
}

/// The index of each line that may go through the cell, and whether it does: the cell's row, its
/// column and both diagonals.
#[inline]
fn candidate_lines(size: u8, cell: Cell) -> [(usize, bool); 4] {
    let n = usize::from(size);
    let (row, col) = (usize::from(cell.row), usize::from(cell.col));
    [(row, true), (n + col, true), (2 * n, row == col), (2 * n + 1, row + col + 1 == n)]
}
