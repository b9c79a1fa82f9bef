//! Makes varied and balanced openings from a seed.

use std::{collections::HashSet, iter};

use fastrand::Rng;

use super::Opening;
use crate::{
    bot,
    engine::{Game, Rules},
};

/// How many rows or columns a stone may lie from the centre.
const MAX_DISTANCE: i32 = 4;
const MAX_STONES: u8 = 5;
/// Each opening is the most even of this many.
const CANDIDATES: usize = 5;
/// If this many tries give no new candidate, the board is taken to have none left.
const MAX_TRIES: usize = 300;

/// Openings of a few stones near the centre. None is another one turned or mirrored.
///
/// A match finds its games again by their openings. So a change to what a seed gives, here or in
/// the bot's search, keeps matches from going on after an upgrade.
#[derive(Clone)]
pub(crate) struct RandomOpenings {
    rules: Rules,
    rng: Rng,
    used: HashSet<NormalForm>,
}

/// A position's sorted stones, each a player, a row and a column, in whichever of the board's eight
/// symmetries sorts first.
type NormalForm = Vec<(i32, i32, i32)>;

impl RandomOpenings {
    pub fn new(rules: &Rules, seed: u64) -> Self {
        Self { rules: rules.clone(), rng: Rng::with_seed(seed), used: HashSet::new() }
    }

    /// A random position and its imbalance. `None` if it is used, or is lost for either side.
    fn candidate(&mut self) -> Option<(u32, Game)> {
        let size = i32::from(self.rules.size());
        let near_centre = (size / 2 - MAX_DISTANCE).max(0)..(size / 2 + MAX_DISTANCE + 1).min(size);
        let most = self.rules.win_length().min(MAX_STONES);
        let mut game = Game::new(self.rules.clone());
        for _ in 0..self.rng.u8((most - 2).max(1)..=most) {
            let row = self.rng.i32(near_centre.clone());
            let col = self.rng.i32(near_centre.clone());
            game.play(row, col, game.next_player()).ok()?;
        }
        if self.used.contains(&normal_form(&game)) {
            return None;
        }
        Some((bot::imbalance(&game)?, game))
    }
}

impl Iterator for RandomOpenings {
    type Item = Opening;

    fn next(&mut self) -> Option<Opening> {
        let candidates = iter::repeat_with(|| self.candidate()).take(MAX_TRIES).flatten();
        let (_, game) = candidates.take(CANDIDATES).min_by_key(|&(imbalance, _)| imbalance)?;
        self.used.insert(normal_form(&game));
        Some(game.moves().map(|(row, col, _)| (row, col)).collect())
    }
}

fn normal_form(game: &Game) -> NormalForm {
    let last = game.size() - 1;
    let in_symmetry = |bits: u8| {
        let mut stones = Vec::from_iter(game.moves().map(|(row, col, player)| {
            let row = if bits & 1 == 0 { row } else { last - row };
            let col = if bits & 2 == 0 { col } else { last - col };
            if bits & 4 == 0 { (player, row, col) } else { (player, col, row) }
        }));
        stones.sort_unstable();
        stones
    };
    (0..8).map(in_symmetry).min().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        bot::{Budget, Verdict},
        engine::BotLevel,
    };

    fn openings(size: i32, win_length: i32, seed: u64) -> RandomOpenings {
        RandomOpenings::new(&Rules::new(size, win_length, &[], 1).unwrap(), seed)
    }

    #[test]
    fn a_seed_gives_the_same_openings_in_every_release() {
        let first_two = Vec::from_iter(openings(15, 5, 0).take(2));
        assert_eq!(
            format!("{first_two:?}"),
            "[[(9, 4), (8, 3), (6, 10)], [(6, 7), (4, 9), (8, 8)]]"
        );
        assert_ne!(Vec::from_iter(openings(15, 5, 1).take(2)), first_two);
    }

    #[test]
    fn tic_tac_toe_gets_only_drawn_positions_and_none_twice() {
        let all = Vec::from_iter(openings(3, 3, 0));
        // A corner, an edge and the centre.
        assert_eq!(all.iter().filter(|opening| opening.len() == 1).count(), 3);
        for opening in all {
            let mut game = Game::new(Rules::new(3, 3, &[], 1).unwrap());
            for &(row, col) in &opening {
                game.play(row, col, game.next_player()).unwrap();
            }
            let budget = Budget { max_nodes: 100_000, seed: 0, should_stop: &|| false };
            let verdict = bot::suggest(&game, BotLevel::Hard, &budget).unwrap().verdict;
            assert_eq!(verdict, Some(Verdict::Draw), "{opening:?}");
        }
    }
}
