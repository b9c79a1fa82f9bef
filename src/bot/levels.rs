//! What each level sees, and what it misses.

use fastrand::Rng;

use super::{
    Budget, Verdict, glance,
    grid::{Grid, Spot},
    meter::Meter,
    position::Position,
    search::{Search, Sight},
};
use crate::engine::{BotLevel, Game};

struct Style {
    /// The percentage of moves that it makes without a look at the rivals' lines or its own.
    lapses: u8,
    /// By how many percent it may overrate a cell at a glance.
    blur: i64,
    /// How far it searches a game of two.
    sight: Option<Sight>,
    most_nodes: u64,
}

impl Style {
    fn of(level: BotLevel) -> Self {
        match level {
            BotLevel::Easy => Self { lapses: 60, blur: 200, sight: None, most_nodes: 0 },
            BotLevel::Medium => {
                let sight = Some(Sight { depth: 1, threats: 0 });
                Self { lapses: 0, blur: 100, sight, most_nodes: 2_000 }
            }
            BotLevel::Hard => {
                let sight = Some(Sight { depth: 40, threats: 12 });
                Self { lapses: 0, blur: 0, sight, most_nodes: u64::MAX }
            }
        }
    }
}

pub(super) fn choose(
    game: &Game,
    grid: &Grid,
    level: BotLevel,
    budget: &Budget,
) -> Option<(Spot, Option<Verdict>)> {
    let player = game.standing().next_player?;
    let (style, mut rng) = (Style::of(level), Rng::with_seed(budget.seed));
    if let Some(spot) = glance::winning_spots(grid, player).next() {
        return Some((spot, Some(Verdict::Win)));
    }
    if rng.u8(..100) < style.lapses
        && let Some(spot) = glance::idle_spot(game, grid, &mut rng)
    {
        return Some((spot, None));
    }
    let guess = glance::needed_block(game, grid, player)
        .or_else(|| glance::best_spot(game, grid, player, style.blur, &mut rng))?;
    let is_duel = game.player_after(game.player_after(player)) == player;
    let meter = Meter::new(budget.nodes.min(style.most_nodes), budget.should_stop);
    if let Some(sight) = style.sight.filter(|_| is_duel && meter.check().is_ok())
        && let Ok(position) = Position::new(grid, player, &meter)
    {
        return Some(Search::new(position, meter, sight, guess).run());
    }
    Some((guess, None))
}
