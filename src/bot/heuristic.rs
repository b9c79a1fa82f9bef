//! Chooses a move with no search, in one pass over the board. It serves any number of players.

use std::cmp::Reverse;

use fastrand::Rng;

use super::{
    evaluation,
    window_grid::{CellIndex, WindowGrid, WindowState},
};
use crate::engine::{Game, PlayerId};

/// Whether only `player` and one opponent are still in the game.
pub(super) fn has_one_opponent(game: &Game, player: PlayerId) -> bool {
    game.player_after(game.player_after(player)) == player
}

/// The cells on which `player` would complete a line. A cell may come up more than once.
pub(super) fn winning_cells(
    grid: &WindowGrid,
    player: PlayerId,
) -> impl Iterator<Item = CellIndex> {
    let one_mark_short = WindowState::Owned { player, marks: grid.win_length as u8 - 1 };
    (0..grid.windows.len())
        .filter(move |&window| grid.windows[window].state == one_mark_short)
        .filter_map(|window| grid.cells_of(window).find(|&cell| grid.owners[cell].is_none()))
}

/// A cell that `player` must block now, because the opponents threaten more wins than the players
/// who move before them can stop.
pub(super) fn forced_block(game: &Game, grid: &WindowGrid, player: PlayerId) -> Option<CellIndex> {
    let turns = std::iter::successors(Some(player), |&last| Some(game.player_after(last)));
    let opponents = turns.skip(1).take_while(|&opponent| opponent != player);
    let mut threats = Vec::new();
    for (players_between, opponent) in opponents.enumerate() {
        for cell in winning_cells(grid, opponent) {
            if !threats.contains(&cell) {
                threats.push(cell);
            }
            if threats.len() > players_between {
                return Some(cell);
            }
        }
    }
    None
}

/// The free cell that does most to build the player's windows and to block those of others. Each
/// cell's score is first raised at random by up to `noise_percent`.
pub(super) fn best_move(
    game: &Game,
    grid: &WindowGrid,
    player: PlayerId,
    noise_percent: i64,
    rng: &mut Rng,
) -> Option<CellIndex> {
    let next_player = game.player_after(player);
    let has_one_opponent = has_one_opponent(game, player);
    let weight = |marks: u8| i64::from(evaluation::move_weight(marks.into(), grid.win_length));
    // With prefix sums of the windows' weights, a cell adds up its windows in O(1).
    let mut prefix_sums = Vec::with_capacity(grid.windows.len() + 1);
    let mut sum = 0;
    prefix_sums.push(sum);
    for window in &grid.windows {
        sum += match window.state {
            WindowState::Empty => 4 * weight(0),
            WindowState::Owned { player: owner, marks } if owner == player => 4 * weight(marks),
            WindowState::Owned { marks, .. } if has_one_opponent => 3 * weight(marks),
            // Among more players a block counts less: it helps the others, who may make it instead.
            WindowState::Owned { player: owner, marks } if owner == next_player => {
                2 * weight(marks)
            }
            WindowState::Owned { marks, .. } => weight(marks),
            WindowState::Closed => 0,
        };
        prefix_sums.push(sum);
    }
    let free_cells = (0..grid.owners.len()).filter(|&cell| grid.owners[cell].is_none());
    free_cells.max_by_key(|&cell| {
        let ranges = grid.windows_through(cell);
        let score: i64 =
            ranges.iter().map(|range| prefix_sums[range.end] - prefix_sums[range.start]).sum();
        let noisy_score = score * (100 + rng.i64(0..=noise_percent));
        // A tie goes to the cell nearer the centre, and then to chance.
        (noisy_score, Reverse(grid.distance_from_centre(cell)), rng.u16(..))
    })
}

/// A random free cell near the last mark.
pub(super) fn random_nearby_move(
    game: &Game,
    grid: &WindowGrid,
    rng: &mut Rng,
) -> Option<CellIndex> {
    let (_, last) = game.marks().next_back()?;
    let free = grid.neighbours(grid.index_of(last)).filter(|&cell| grid.owners[cell].is_none());
    rng.choice(free.collect::<Vec<_>>())
}
