//! A game without its board, which a store can give without replaying it.

use super::{
    board::Cell,
    event::{GameState, Version},
    rules::Rules,
    time::Time,
};

pub(crate) struct GameSummary {
    pub rules: Rules,
    pub version: Version,
    pub state: GameState,
    /// One bit for each player who is out, the lowest for player 1.
    pub eliminated: u16,
    pub line_ends: Option<[Cell; 2]>,
    pub create_time: Time,
    pub update_time: Time,
}

/// The row and column of each cell from one end of a line to the other.
pub(crate) fn line_between(ends: Option<[Cell; 2]>) -> Vec<(i32, i32)> {
    let Some(ends) = ends else { return Vec::new() };
    let [(row, col), last] = ends.map(|cell| (i32::from(cell.row), i32::from(cell.col)));
    let (rows, cols) = (last.0 - row, last.1 - col);
    let steps = 0..=rows.abs().max(cols.abs());
    steps.map(|by| (row + by * rows.signum(), col + by * cols.signum())).collect()
}
