//! Which cells are taken, and whether a mark completes a line.

mod counters;
mod grid;

use smallvec::{Array, SmallVec};

use self::{counters::CounterBoard, grid::GridBoard};
use super::{player::PlayerId, rules::Rules};

pub(crate) use grid::DIRECTIONS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cell {
    pub row: u8,
    pub col: u8,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Board {
    /// Only a line across the whole board wins.
    Counters(CounterBoard),
    /// A shorter line wins.
    Grid(GridBoard),
}

impl Cell {
    /// The cell, if it lies on a board of this size.
    #[inline]
    pub fn within(size: u8, row: i32, col: i32) -> Option<Self> {
        let on_board = |value: i32| u8::try_from(value).ok().filter(|&value| value < size);
        Some(Self { row: on_board(row)?, col: on_board(col)? })
    }

    /// Its place when the cells are counted row by row.
    #[inline]
    pub fn index(self, size: u8) -> usize {
        usize::from(self.row) * usize::from(size) + usize::from(self.col)
    }
}

impl Board {
    pub fn new(rules: &Rules) -> Self {
        if rules.win_length() == rules.size() {
            Self::Counters(CounterBoard::new(rules.size()))
        } else {
            Self::Grid(GridBoard::new(rules))
        }
    }

    #[inline(always)]
    pub fn is_taken(&self, cell: Cell) -> bool {
        match self {
            Self::Counters(counters) => counters.is_taken(cell),
            Self::Grid(owners) => owners.is_taken(cell),
        }
    }

    /// Whether a mark on this free cell would win.
    #[inline(always)]
    pub fn would_win(&self, cell: Cell, player: PlayerId) -> bool {
        match self {
            Self::Counters(counters) => counters.would_win(cell, player),
            Self::Grid(owners) => owners.line_through(cell, player).is_some(),
        }
    }

    #[inline(always)]
    pub fn place(&mut self, cell: Cell, player: PlayerId) {
        match self {
            Self::Counters(counters) => counters.place(cell, player),
            Self::Grid(owners) => owners.place(cell, player),
        }
    }

    /// Takes away the mark that was placed last.
    #[inline(always)]
    pub fn clear(&mut self, cell: Cell, player: PlayerId) {
        match self {
            Self::Counters(counters) => counters.clear(cell, player),
            Self::Grid(owners) => owners.clear(cell),
        }
    }

    /// The ends of the first line that this mark completed, the upper left one first.
    pub fn line_through(&self, cell: Cell, player: PlayerId) -> Option<[Cell; 2]> {
        match self {
            Self::Counters(counters) => counters.line_through(cell, player),
            Self::Grid(owners) => owners.line_through(cell, player),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Counters(counters) => counters.heap_bytes(),
            Self::Grid(owners) => owners.heap_bytes(),
        }
    }
}

pub(crate) fn spilled_bytes<A: Array>(list: &SmallVec<A>) -> usize {
    usize::from(list.spilled()) * list.capacity() * size_of::<A::Item>()
}
