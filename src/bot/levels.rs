//! What each level sees, and what it misses.

use fastrand::Rng;

use super::{
    Budget, Verdict, heuristic,
    node_counter::Meter,
    search::{Search, Sight},
    search_board::Position,
    window_grid::{Grid, Spot},
};
use crate::engine::{BotLevel, Game};

const MEDIUM_SIGHT: Sight = Sight { depth: 1, threats: 0 };
const MEDIUM_NODES: u64 = 2_000;
const HARD_SIGHT: Sight = Sight { depth: 40, threats: 12 };

pub(super) fn choose(
    game: &Game,
    grid: &Grid,
    level: BotLevel,
    budget: &Budget,
) -> Option<(Spot, Option<Verdict>)> {
    let player = game.state().next_player()?;
    if let Some(spot) = heuristic::winning_spots(grid, player).next() {
        return Some((spot, Some(Verdict::Win)));
    }
    let rng = &mut Rng::with_seed(budget.seed);
    let block = heuristic::needed_block(game, grid, player);
    let guess =
        |blur, rng: &mut Rng| block.or_else(|| heuristic::best_spot(game, grid, player, blur, rng));
    let search = |guess, sight, nodes: u64| {
        let meter = Meter::new(budget.nodes.min(nodes), budget.should_stop);
        if heuristic::is_duel(game, player)
            && meter.check().is_ok()
            && let Ok(position) = Position::new(grid, [player, game.player_after(player)], &meter)
        {
            return Search::new(position, meter, sight, guess).run();
        }
        (guess, None)
    };
    let roll = rng.u8(..100);
    Some(match level {
        // Mostly aimless, and misses every other block.
        BotLevel::Easy if roll < if block.is_some() { 50 } else { 75 } => {
            (heuristic::idle_spot(game, grid, rng).or_else(|| guess(200, rng))?, None)
        }
        BotLevel::Easy => (guess(200, rng)?, None),
        // Never misses a block, but now and then a fork.
        BotLevel::Medium if roll < 35 => (guess(200, rng)?, None),
        BotLevel::Medium => search(guess(100, rng)?, MEDIUM_SIGHT, MEDIUM_NODES),
        BotLevel::Hard => search(guess(0, rng)?, HARD_SIGHT, u64::MAX),
    })
}
