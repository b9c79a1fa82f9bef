//! The Elo difference that a score implies, and its confidence interval.

use serde::Serialize;
use statrs::distribution::{Beta, ContinuousCDF};

/// The chance that the truth lies beyond one end of the interval.
const TAIL_PROBABILITY: f64 = 0.025;

/// An Elo difference, with a 95% confidence interval from `low` to `high`. The fields' names are
/// those of `match --json`, where infinity is `null`.
#[derive(Debug, Serialize)]
pub(crate) struct EloEstimate {
    pub difference: f64,
    pub low: f64,
    pub high: f64,
}

impl EloEstimate {
    /// The estimate for a `score` of points per game, over this many independent games.
    ///
    /// The interval is Clopper and Pearson's, with a draw as half a win. Wilson's is narrower, but
    /// in six games it covers some differences only 91% of the time. One that used the variance
    /// would be narrower after draws, but could give a better score a lower bound.
    pub fn new(score: f64, games: usize) -> Self {
        Self {
            difference: elo_difference(score),
            low: lower_bound(score, games),
            high: -lower_bound(1.0 - score, games),
        }
    }
}

/// The points per game that a player is expected to score with this Elo difference.
pub(super) fn expected_score(elo: f64) -> f64 {
    1.0 / (1.0 + 10_f64.powf(-elo / 400.0))
}

/// The inverse of `expected_score`.
fn elo_difference(score: f64) -> f64 {
    400.0 * (score / (1.0 - score)).log10()
}

fn lower_bound(score: f64, games: usize) -> f64 {
    let won = score * games as f64;
    let lost = games as f64 - won;
    // There is no such distribution for a player with no points, and no bound.
    let Ok(distribution) = Beta::new(won, lost + 1.0) else { return f64::NEG_INFINITY };
    elo_difference(distribution.inverse_cdf(TAIL_PROBABILITY))
}
