//! Judges how even a position is, for choosing openings.

use super::{
    evaluation::LIKELY_THRESHOLD,
    node_counter::NodeCounter,
    search::{Search, SearchLimits},
    search_board::SearchBoard,
    window_grid::WindowGrid,
};
use crate::engine::Game;

const LIMITS: SearchLimits = SearchLimits { max_depth: 3, max_threats: 4 };
const MAX_NODES: u64 = 20_000;

/// How far a game of two is from even, by a short search that always gives the same answer. 0 is
/// even. `None` if either side looks like winning, or the search is too long to tell.
pub(crate) fn imbalance(game: &Game) -> Option<u32> {
    let player = game.state().next_player()?;
    let (row, col) = game.legal_moves().next()?;
    let grid = WindowGrid::new(game);
    let any_move = grid.index_of(game.rules().cell(row, col)?);
    let node_counter = NodeCounter::new(MAX_NODES, &|| false);
    let board = SearchBoard::new(&grid, [player, game.player_after(player)], &node_counter).ok()?;
    let score = Search::new(board, node_counter, LIMITS, any_move).score().ok()?;
    (score.abs() < LIKELY_THRESHOLD).then_some(score.unsigned_abs())
}
