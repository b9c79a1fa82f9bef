//! Chooses moves. Knows the rules and nothing else: even the clock is the caller's.

mod evaluation;
mod heuristic;
mod levels;
mod node_counter;
mod search;
mod search_board;
mod solver;
#[cfg(test)]
mod tests;
mod threats;
mod transposition_table;
mod window_grid;

use crate::engine::{BotLevel, Cell, Game};

/// How much a search may do.
pub(crate) struct Budget<'a> {
    pub nodes: u64,
    /// Decides between equal moves. The same seed and nodes give the same move.
    pub seed: u64,
    /// Asked at every position, so it has to be cheap.
    pub should_stop: &'a dyn Fn() -> bool,
}

/// The result of best play on all sides, for the player on turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Win,
    Draw,
    Loss,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Suggestion {
    pub cell: Cell,
    /// Set only when proven, and then `cell` keeps that result.
    pub verdict: Option<Verdict>,
}

/// A legal move for the player on turn, however small the budget. `None` once the game is over.
pub(crate) fn suggest(game: &Game, level: BotLevel, budget: &Budget) -> Option<Suggestion> {
    let grid = window_grid::WindowGrid::new(game);
    let (cell, verdict) = levels::choose_move(game, &grid, level, budget)?;
    Some(Suggestion { cell: grid.cell_at(cell), verdict })
}
