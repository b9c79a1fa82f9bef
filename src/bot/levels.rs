//! What each level sees, and what it misses.

use fastrand::Rng;

use super::{
    Budget, Verdict, heuristic,
    node_counter::NodeCounter,
    search::{Search, SearchLimits},
    search_board::SearchBoard,
    window_grid::{CellIndex, WindowGrid},
};
use crate::engine::{BotLevel, Game};

const MEDIUM_LIMITS: SearchLimits = SearchLimits { max_depth: 1, max_threats: 0 };
const MAX_MEDIUM_NODES: u64 = 2_000;
const HARD_LIMITS: SearchLimits = SearchLimits { max_depth: 40, max_threats: 12 };

pub(super) fn choose_move(
    game: &Game,
    grid: &WindowGrid,
    level: BotLevel,
    budget: &Budget,
) -> Option<(CellIndex, Option<Verdict>)> {
    let player = game.state().next_player()?;
    if let Some(cell) = heuristic::winning_cells(grid, player).next() {
        return Some((cell, Some(Verdict::Win)));
    }
    let rng = &mut Rng::with_seed(budget.seed);
    let block = heuristic::forced_block(game, grid, player);
    let guess = |noise_percent, rng: &mut Rng| {
        block.or_else(|| heuristic::best_move(game, grid, player, noise_percent, rng))
    };
    let search = |guess, limits, nodes: u64| {
        let node_counter = NodeCounter::new(budget.nodes.min(nodes), budget.should_stop);
        if heuristic::has_one_opponent(game, player)
            && node_counter.check().is_ok()
            && let Ok(board) =
                SearchBoard::new(grid, [player, game.player_after(player)], &node_counter)
        {
            return Search::new(board, node_counter, limits, guess).run();
        }
        (guess, None)
    };
    let roll = rng.u8(..100);
    Some(match level {
        // Mostly aimless, and misses every other block.
        BotLevel::Easy if roll < if block.is_some() { 50 } else { 75 } => {
            (heuristic::random_nearby_move(game, grid, rng).or_else(|| guess(200, rng))?, None)
        }
        BotLevel::Easy => (guess(200, rng)?, None),
        // Never misses a block, but now and then a fork.
        BotLevel::Medium if roll < 35 => (guess(200, rng)?, None),
        BotLevel::Medium => search(guess(100, rng)?, MEDIUM_LIMITS, MAX_MEDIUM_NODES),
        BotLevel::Hard => search(guess(0, rng)?, HARD_LIMITS, u64::MAX),
    })
}
