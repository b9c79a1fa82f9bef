//! Which cells are taken, and whether a mark completes a line. Knows nothing of turns.

mod counters;
mod grid;

use self::{counters::CounterBoard, grid::GridBoard};
use super::{cell::Cell, player::PlayerId, rules::Rules};

/// The marks on the board, in the form that finds a winning line fastest under the rules.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Board {
    /// For games in which only a line across the whole board wins.
    Counters(CounterBoard),
    /// For games in which a shorter line wins.
    Grid(GridBoard),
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
            Self::Grid(grid) => grid.is_taken(cell),
        }
    }

    /// Whether a mark on this free cell would win.
    #[inline(always)]
    pub fn would_win(&self, cell: Cell, player: PlayerId) -> bool {
        match self {
            Self::Counters(counters) => counters.would_win(cell, player),
            Self::Grid(grid) => grid.line_through(cell, player).is_some(),
        }
    }

    #[inline(always)]
    pub fn place(&mut self, cell: Cell, player: PlayerId) {
        match self {
            Self::Counters(counters) => counters.place(cell, player),
            Self::Grid(grid) => grid.place(cell, player),
        }
    }

    /// Removes a mark, which must be the last one that was placed.
    #[inline(always)]
    pub fn clear(&mut self, cell: Cell, player: PlayerId) {
        match self {
            Self::Counters(counters) => counters.clear(cell, player),
            Self::Grid(grid) => grid.clear(cell),
        }
    }

    /// The ends of a winning line through the player's mark, the upper left one first. Of several
    /// lines, it is the first in the order of `DIRECTIONS`.
    pub fn line_through(&self, cell: Cell, player: PlayerId) -> Option<[Cell; 2]> {
        match self {
            Self::Counters(counters) => counters.line_through(cell, player),
            Self::Grid(grid) => grid.line_through(cell, player),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Counters(counters) => counters.heap_bytes(),
            Self::Grid(grid) => grid.heap_bytes(),
        }
    }
}
