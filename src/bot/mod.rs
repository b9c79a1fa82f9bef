//! Chooses a bot's move. Knows only the rules: even the clock is the caller's.
//!
//! The bot sees the board as *windows*, the runs of cells that are just long enough to win.
//! `levels.rs` starts from a heuristic move, and with two players left improves it by a search.

mod balance;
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

pub(crate) use self::balance::imbalance;
use self::window_grid::{CellIndex, WindowGrid};
use crate::engine::{BotLevel, Cell, Game};

/// How much a search may do.
pub(crate) struct Budget<'a> {
    /// The most positions that the search may visit.
    pub max_nodes: u64,
    /// The seed for all random choices. The same seed and nodes give the same move.
    pub seed: u64,
    /// Says whether to stop early. It is called at every position, so it must be cheap.
    pub should_stop: &'a dyn Fn() -> bool,
}

/// The result of best play on all sides, for the player on turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Win,
    Draw,
    Loss,
}

/// The bot's move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Suggestion {
    pub cell: Cell,
    /// The result of the game, if the search has proven it. `cell` then achieves that result.
    pub verdict: Option<Verdict>,
}

/// A [`Suggestion`] whose cell is still an index.
struct ChosenMove {
    cell: CellIndex,
    verdict: Option<Verdict>,
}

/// A legal move for the player on turn, however small the budget. `None` once the game is over.
pub(crate) fn suggest(game: &Game, level: BotLevel, budget: &Budget) -> Option<Suggestion> {
    let grid = WindowGrid::new(game);
    let ChosenMove { cell, verdict } = levels::choose_move(game, &grid, level, budget)?;
    Some(Suggestion { cell: grid.cell_at(cell), verdict })
}
