//! How each level chooses its move, and which mistakes it makes on purpose.

use fastrand::Rng;

use super::{
    Budget, ChosenMove, Verdict, heuristic,
    node_counter::NodeCounter,
    search::{Search, SearchLimits},
    search_board::SearchBoard,
    window_grid::WindowGrid,
};
use crate::engine::{BotLevel, Game};

const MEDIUM_LIMITS: SearchLimits = SearchLimits { max_depth: 1, max_threats: 0 };
const MAX_MEDIUM_NODES: u64 = 2_000;
const HARD_LIMITS: SearchLimits = SearchLimits { max_depth: 40, max_threats: 12 };

/// The most that the heuristic's scores are raised at random, in percent.
const HIGH_NOISE: i64 = 200;
const LOW_NOISE: i64 = 100;
const NO_NOISE: i64 = 0;

/// Chooses the move of the player on turn. Every level takes an immediate win.
pub(super) fn choose_move(
    game: &Game,
    grid: &WindowGrid,
    level: BotLevel,
    budget: &Budget,
) -> Option<ChosenMove> {
    let player = game.state().next_player()?;
    if let Some(cell) = heuristic::winning_cells(grid, player).next() {
        return Some(ChosenMove { cell, verdict: Some(Verdict::Win) });
    }
    let block = heuristic::forced_block(game, grid, player);
    let heuristic_move = |noise_percent, rng: &mut Rng| {
        block.or_else(|| heuristic::best_move(game, grid, player, noise_percent, rng))
    };
    let unproven = |cell| ChosenMove { cell, verdict: None };
    let search_from = |first_move, limits, max_nodes: u64| {
        let node_counter = NodeCounter::new(budget.max_nodes.min(max_nodes), budget.should_stop);
        if heuristic::has_one_opponent(game, player)
            && node_counter.check().is_ok()
            && let Ok(board) =
                SearchBoard::new(grid, [player, game.player_after(player)], &node_counter)
        {
            return Search::new(board, node_counter, limits, first_move).run();
        }
        unproven(first_move)
    };

    let rng = &mut Rng::with_seed(budget.seed);
    let roll = rng.u8(..100);
    let easy_random_percent = if block.is_some() { 50 } else { 75 };
    Some(match level {
        // Easy mostly plays at random, and misses half of the blocks.
        BotLevel::Easy if roll < easy_random_percent => {
            let random_move = heuristic::random_nearby_move(game, grid, rng);
            unproven(random_move.or_else(|| heuristic_move(HIGH_NOISE, rng))?)
        }
        BotLevel::Easy => unproven(heuristic_move(HIGH_NOISE, rng)?),
        // Medium never misses a block. It misses a fork now and then, when it skips the search.
        BotLevel::Medium if roll < 35 => unproven(heuristic_move(HIGH_NOISE, rng)?),
        BotLevel::Medium => {
            search_from(heuristic_move(LOW_NOISE, rng)?, MEDIUM_LIMITS, MAX_MEDIUM_NODES)
        }
        BotLevel::Hard => search_from(heuristic_move(NO_NOISE, rng)?, HARD_LIMITS, u64::MAX),
    })
}
