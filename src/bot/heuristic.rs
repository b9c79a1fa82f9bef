//! One look at the board with no search, for any number of players. Takes O(cells).

use std::cmp::Reverse;

use fastrand::Rng;

use super::{
    evaluation,
    window_grid::{CellIndex, WindowGrid, WindowState},
};
use crate::engine::{Game, PlayerId};

/// Whether `player` has just one rival left.
pub(super) fn has_one_opponent(game: &Game, player: PlayerId) -> bool {
    game.player_after(game.player_after(player)) == player
}

/// The cells on which `player` would complete a line. A cell may come up more than once.
pub(super) fn winning_cells(
    grid: &WindowGrid,
    player: PlayerId,
) -> impl Iterator<Item = CellIndex> {
    let one_short = WindowState::Owned { player, marks: grid.win_length as u8 - 1 };
    (0..grid.windows.len())
        .filter(move |&window| grid.windows[window].state == one_short)
        .filter_map(|window| grid.cells_of(window).find(|&cell| grid.owners[cell].is_none()))
}

/// A cell that `player` has to take because the players in between cannot stop a rival alone.
pub(super) fn forced_block(game: &Game, grid: &WindowGrid, player: PlayerId) -> Option<CellIndex> {
    let turns = std::iter::successors(Some(player), |&last| Some(game.player_after(last)));
    let opponents = turns.skip(1).take_while(|&opponent| opponent != player);
    let mut threats = Vec::new();
    for (between, opponent) in opponents.enumerate() {
        for cell in winning_cells(grid, opponent) {
            if !threats.contains(&cell) {
                threats.push(cell);
            }
            if threats.len() > between {
                return Some(cell);
            }
        }
    }
    None
}

/// The free cell that builds and spoils most, after each is marked up by at most `noise_percent` percent.
pub(super) fn best_move(
    game: &Game,
    grid: &WindowGrid,
    player: PlayerId,
    noise_percent: i64,
    rng: &mut Rng,
) -> Option<CellIndex> {
    let (next, has_one_opponent) = (game.player_after(player), has_one_opponent(game, player));
    let pull = |marks: u8| i64::from(evaluation::move_weight(marks.into(), grid.win_length));
    // Running sums, so that a cell adds up its windows in O(1).
    let mut sums = Vec::with_capacity(grid.windows.len() + 1);
    let mut sum = 0;
    sums.push(sum);
    for window in &grid.windows {
        sum += match window.state {
            WindowState::Empty => 4 * pull(0),
            WindowState::Owned { player: owner, marks } if owner == player => 4 * pull(marks),
            WindowState::Owned { marks, .. } if has_one_opponent => 3 * pull(marks),
            // In a crowd, stopping a rival helps the others too, and they may do it instead.
            WindowState::Owned { player: owner, marks } if owner == next => 2 * pull(marks),
            WindowState::Owned { marks, .. } => pull(marks),
            WindowState::Closed => 0,
        };
        sums.push(sum);
    }
    (0..grid.owners.len()).filter(|&cell| grid.owners[cell].is_none()).max_by_key(|&cell| {
        let ranges = grid.windows_through(cell);
        let move_score: i64 = ranges.iter().map(|range| sums[range.end] - sums[range.start]).sum();
        (
            move_score * (100 + rng.i64(0..=noise_percent)),
            Reverse(grid.distance_from_centre(cell)),
            rng.u16(..),
        )
    })
}

/// Any free cell near the last mark.
pub(super) fn random_nearby_move(
    game: &Game,
    grid: &WindowGrid,
    rng: &mut Rng,
) -> Option<CellIndex> {
    let (_, last) = game.marks().next_back()?;
    let free = grid.neighbours(grid.index_of(last)).filter(|&cell| grid.owners[cell].is_none());
    rng.choice(free.collect::<Vec<_>>())
}
