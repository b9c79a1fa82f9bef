//! A match's scores, and the Elo difference that they imply. It does no I/O.

use serde::Serialize;

use crate::proto::{Game, GameStatus};

/// The standard deviations on each side of a 95% confidence interval.
const Z_95: f64 = 1.959_964;

/// Every entrant's score in a match.
pub(crate) struct Standings {
    /// The scores, in the order of entry.
    scores: Vec<EntrantScore>,
}

/// One entrant's results. The fields' names are those of `match --json`.
#[derive(Default, Serialize)]
pub(crate) struct EntrantScore {
    pub name: String,
    pub wins: u32,
    pub draws: u32,
    pub losses: u32,
    /// One point for a win, and half a point for a draw.
    pub points: f64,
}

/// How much stronger the entrant `of` is than the entrant `over`, with a 95% confidence interval
/// from `low` to `high`. The fields' names are those of `match --json`, where infinity is `null`.
#[derive(Debug, Serialize)]
pub(crate) struct EloEstimate<'a> {
    pub of: &'a str,
    pub over: &'a str,
    pub difference: f64,
    pub low: f64,
    pub high: f64,
}

impl Standings {
    /// The standings of these entrants before any game.
    pub fn new(names: impl Iterator<Item = String>) -> Self {
        Self { scores: names.map(|name| EntrantScore { name, ..Default::default() }).collect() }
    }

    /// Adds a game's result. An aborted game counts for nobody.
    pub fn add(&mut self, game: &Game) {
        for (seat, player) in (1..).zip(&game.players) {
            let Some(score) = self.scores.iter_mut().find(|score| score.name == player.user_id)
            else {
                continue;
            };
            match game.status() {
                GameStatus::Won if game.winner() == seat => score.wins += 1,
                GameStatus::Won => score.losses += 1,
                GameStatus::Draw => score.draws += 1,
                _ => {}
            }
            score.points = f64::from(score.wins) + f64::from(score.draws) / 2.0;
        }
    }

    /// The scores, most points first. Ties stay in the order of entry.
    pub fn ranked(&self) -> Vec<&EntrantScore> {
        let mut scores = Vec::from_iter(&self.scores);
        scores.sort_by(|one, other| other.points.total_cmp(&one.points));
        scores
    }

    /// The first entrant's Elo over the second's. `None` unless there are exactly two, and a game
    /// between them has counted.
    pub fn elo(&self) -> Option<EloEstimate<'_>> {
        let [first, second] = self.scores.as_slice() else { return None };
        let MeanPoints { mean, margin } = first.mean_points()?;
        Some(EloEstimate {
            of: &first.name,
            over: &second.name,
            difference: elo_difference(mean),
            low: elo_difference(mean - margin),
            high: elo_difference(mean + margin),
        })
    }
}

/// An entrant's points per game.
struct MeanPoints {
    mean: f64,
    /// How far the 95% confidence interval reaches on each side of the mean.
    margin: f64,
}

impl EntrantScore {
    /// `None` before the first game.
    fn mean_points(&self) -> Option<MeanPoints> {
        let games = self.wins + self.draws + self.losses;
        if games == 0 {
            return None;
        }
        let games = f64::from(games);
        let mean = self.points / games;
        let mean_square = (f64::from(self.wins) + f64::from(self.draws) / 4.0) / games;
        let variance = mean_square - mean * mean;
        if variance > 0.0 {
            return Some(MeanPoints { mean, margin: Z_95 * (variance / games).sqrt() });
        }
        // Games that all had the same result have no variance. Wilson's bound says how common
        // another result could still be.
        let unseen_share = Z_95 * Z_95 / (games + Z_95 * Z_95);
        Some(MeanPoints { mean, margin: unseen_share * mean.max(1.0 - mean) })
    }
}

/// The Elo difference at which a player is expected to score these points per game.
fn elo_difference(mean_points: f64) -> f64 {
    let expected = mean_points.clamp(0.0, 1.0);
    400.0 * (expected / (1.0 - expected)).log10()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elo_has_the_usual_interval_and_a_wide_one_after_games_that_all_ended_alike() {
        for ([wins, draws, losses], expected) in [
            ([60, 20, 20], "+147, from +86 to +218"),
            ([1, 0, 1], "+0, from -inf to +inf"),
            ([10, 0, 0], "+inf, from +166 to +inf"),
            ([0, 10, 0], "+0, from -99 to +99"),
        ] {
            let points = f64::from(wins) + f64::from(draws) / 2.0;
            let first = EntrantScore { name: "ann".into(), wins, draws, losses, points };
            let standings = Standings { scores: vec![first, EntrantScore::default()] };
            let EloEstimate { difference, low, high, .. } = standings.elo().unwrap();
            assert_eq!(format!("{difference:+.0}, from {low:+.0} to {high:+.0}"), expected);
        }
    }
}
