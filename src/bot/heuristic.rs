//! One look at the board with no search, for any number of players. Takes O(cells).

use std::cmp::Reverse;

use fastrand::Rng;

use super::{
    evaluation,
    window_grid::{Claim, Grid, Spot},
};
use crate::engine::{Game, PlayerId};

/// Whether `player` has just one rival left.
pub(super) fn is_duel(game: &Game, player: PlayerId) -> bool {
    game.player_after(game.player_after(player)) == player
}

/// The cells on which `player` would complete a line. A cell may come up more than once.
pub(super) fn winning_spots(grid: &Grid, player: PlayerId) -> impl Iterator<Item = Spot> {
    let one_short = Claim::Only { player, marks: grid.win_length as u8 - 1 };
    (0..grid.windows.len())
        .filter(move |&window| grid.windows[window].claim == one_short)
        .filter_map(|window| grid.spots_of(window).find(|&spot| grid.owners[spot].is_none()))
}

/// A cell that `player` has to take because the players in between cannot stop a rival alone.
pub(super) fn needed_block(game: &Game, grid: &Grid, player: PlayerId) -> Option<Spot> {
    let turns = std::iter::successors(Some(player), |&last| Some(game.player_after(last)));
    let rivals = turns.skip(1).take_while(|&rival| rival != player);
    let mut threats = Vec::new();
    for (between, rival) in rivals.enumerate() {
        for spot in winning_spots(grid, rival) {
            if !threats.contains(&spot) {
                threats.push(spot);
            }
            if threats.len() > between {
                return Some(spot);
            }
        }
    }
    None
}

/// The free cell that builds and spoils most, after each is marked up by at most `blur` percent.
pub(super) fn best_spot(
    game: &Game,
    grid: &Grid,
    player: PlayerId,
    blur: i64,
    rng: &mut Rng,
) -> Option<Spot> {
    let (next, is_duel) = (game.player_after(player), is_duel(game, player));
    let pull = |marks: u8| i64::from(evaluation::pull(marks.into(), grid.win_length));
    // Running sums, so that a cell adds up its windows in O(1).
    let mut sums = Vec::with_capacity(grid.windows.len() + 1);
    let mut sum = 0;
    sums.push(sum);
    for window in &grid.windows {
        sum += match window.claim {
            Claim::Anyone => 4 * pull(0),
            Claim::Only { player: owner, marks } if owner == player => 4 * pull(marks),
            Claim::Only { marks, .. } if is_duel => 3 * pull(marks),
            // In a crowd, stopping a rival helps the others too, and they may do it instead.
            Claim::Only { player: owner, marks } if owner == next => 2 * pull(marks),
            Claim::Only { marks, .. } => pull(marks),
            Claim::Nobody => 0,
        };
        sums.push(sum);
    }
    (0..grid.owners.len()).filter(|&spot| grid.owners[spot].is_none()).max_by_key(|&spot| {
        let ranges = grid.windows_through(spot);
        let promise: i64 = ranges.iter().map(|range| sums[range.end] - sums[range.start]).sum();
        (promise * (100 + rng.i64(0..=blur)), Reverse(grid.remoteness(spot)), rng.u16(..))
    })
}

/// Any free cell near the last mark.
pub(super) fn idle_spot(game: &Game, grid: &Grid, rng: &mut Rng) -> Option<Spot> {
    let (_, last) = game.marks().next_back()?;
    let free = grid.around(grid.spot(last)).filter(|&spot| grid.owners[spot].is_none());
    rng.choice(free.collect::<Vec<_>>())
}
