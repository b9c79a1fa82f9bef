//! The sequential probability ratio test (SPRT) on pairs of games, in the pentanomial model.
//!
//! A pair is one opening played from both sides. Its five results, from two losses to two wins,
//! cancel whatever the opening gives one side. The method is Michel Van den Bergh's generalized
//! SPRT, with bounds in logistic Elo: <https://www.cantate.be/Fishtest/support_MLE_multinomial.pdf>

use std::str::FromStr;

use serde::Serialize;

use super::elo::expected_score;

/// The chance of accepting either hypothesis when the other is true.
const ERROR_RATE: f64 = 0.05;
/// The points per game of each result of a pair.
const PAIR_SCORES: [f64; 5] = [0.0, 0.25, 0.5, 0.75, 1.0];
/// The count that a result gets until it is seen, so that it stays possible. It is fishtest's.
const UNSEEN_COUNT: f64 = 1e-3;
const BISECTION_STEPS: usize = 50;
const MAX_ELO: f64 = 1000.0;

/// The two Elo differences between which a test decides.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct SprtBounds {
    pub elo0: f64,
    pub elo1: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum SprtHypothesis {
    /// The difference is `elo0` rather than `elo1`.
    H0,
    /// The difference is `elo1` rather than `elo0`.
    H1,
}

/// A test, and its evidence so far. The fields' names are those of `match --json`.
#[derive(Debug, Serialize)]
pub(crate) struct Sprt {
    #[serde(flatten)]
    pub bounds: SprtBounds,
    /// How many pairs gave the tested player 0, 0.5, 1, 1.5 and 2 points.
    pub pentanomial: [usize; 5],
    pub distinct_pairs: usize,
    /// The log-likelihood ratio of H1 to H0.
    pub llr: f64,
    pub accepted: Option<SprtHypothesis>,
}

impl Sprt {
    pub fn new(bounds: SprtBounds) -> Self {
        Self { bounds, pentanomial: [0; 5], distinct_pairs: 0, llr: 0.0, accepted: None }
    }

    /// The `llr` at which H1 is accepted. H0 is accepted at its negative.
    pub fn threshold() -> f64 {
        ((1.0 - ERROR_RATE) / ERROR_RATE).ln()
    }

    pub fn pairs(&self) -> usize {
        self.pentanomial.iter().sum()
    }

    /// Adds a pair in which the tested player scored from 0 to 2 points. A pair that repeats an
    /// earlier one counts toward the score, but adds no weight to the evidence.
    pub fn add_pair(&mut self, points: f64, is_distinct: bool) {
        self.pentanomial[(2.0 * points) as usize] += 1;
        self.distinct_pairs += usize::from(is_distinct);
        let distinct_share = self.distinct_pairs as f64 / self.pairs() as f64;
        self.llr = distinct_share * log_likelihood_ratio(self.pentanomial, self.bounds);
        let likelier = if self.llr > 0.0 { SprtHypothesis::H1 } else { SprtHypothesis::H0 };
        self.accepted = (self.llr.abs() >= Self::threshold()).then_some(likelier);
    }
}

impl FromStr for SprtBounds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = Vec::from_iter(text.split(',').map(|part| part.trim().parse::<f64>().ok()));
        let [Some(elo0), Some(elo1)] = numbers[..] else {
            return Err("must be two Elo differences, such as 0,20".into());
        };
        if !(-MAX_ELO <= elo0 && elo0 < elo1 && elo1 <= MAX_ELO) {
            return Err(format!("must have the lower one first, and both within ±{MAX_ELO}"));
        }
        Ok(Self { elo0, elo1 })
    }
}

pub(super) fn log_likelihood_ratio(pentanomial: [usize; 5], bounds: SprtBounds) -> f64 {
    let counts = pentanomial.map(|count| (count as f64).max(UNSEEN_COUNT));
    log_likelihood(counts, bounds.elo1) - log_likelihood(counts, bounds.elo0)
}

/// The log-likelihood of the counts under the likeliest distribution that has this Elo difference,
/// less a term that is the same for every difference.
///
/// That distribution divides each result's frequency by `1 + multiplier * (score - mean)`. The
/// Lagrange multiplier is the one that gives it the right mean.
fn log_likelihood(counts: [f64; 5], elo: f64) -> f64 {
    let mean = expected_score(elo);
    let terms = || counts.into_iter().zip(PAIR_SCORES.map(|score| score - mean));
    // Beyond these ends, a probability would be negative.
    let mut low = -1.0 / (1.0 - mean);
    let mut high = 1.0 / mean;
    for _ in 0..BISECTION_STEPS {
        let middle = low.midpoint(high);
        let excess: f64 = terms().map(|(count, gap)| count * gap / (1.0 + middle * gap)).sum();
        if excess > 0.0 {
            low = middle;
        } else {
            high = middle;
        }
    }
    let multiplier = low.midpoint(high);
    terms().map(|(count, gap)| -count * (multiplier * gap).ln_1p()).sum()
}
