//! Seeded simulations of matches between players whose true difference is known.

use fastrand::Rng;

use super::{elo::expected_score, sprt::log_likelihood_ratio, *};

/// The points of one game. `draw_share` is the share of the most draws that the score allows.
fn play(rng: &mut Rng, score: f64, draw_share: f64) -> f64 {
    let draws = draw_share * 2.0 * score.min(1.0 - score);
    let roll = rng.f64();
    if roll < draws {
        return 0.5;
    }
    if roll < score + draws / 2.0 { 1.0 } else { 0.0 }
}

/// The points of two games from an opening that shifts each game's expected score by `bias`.
fn play_pair(rng: &mut Rng, elo: f64, draw_share: f64, bias: f64) -> f64 {
    let score = expected_score(elo);
    let shift = bias * score.min(1.0 - score);
    play(rng, score + shift, draw_share) + play(rng, score - shift, draw_share)
}

/// Pairs of a share of draws and an opening's bias.
const CONDITIONS: [(f64, f64); 4] = [(0.0, 0.0), (0.3, 0.0), (0.8, 0.0), (0.1, 0.7)];

fn estimates(games: usize) -> Vec<EloEstimate> {
    let score = |half_points| half_points as f64 / (2 * games) as f64;
    (0..=2 * games).map(|half_points| EloEstimate::new(score(half_points), games)).collect()
}

#[test]
fn the_interval_covers_the_truth_in_short_and_long_matches() {
    let rng = &mut Rng::with_seed(1);
    for games in [6, 20, 200] {
        let estimates = estimates(games);
        let mut worst = usize::MAX;
        for elo in [0.0, 30.0, 70.0, -120.0, 200.0, -400.0, 600.0] {
            for (draw_share, bias) in CONDITIONS {
                let is_covered = |_: &usize| {
                    let pairs = (0..games / 2).map(|_| play_pair(rng, elo, draw_share, bias));
                    let estimate = &estimates[(2.0 * pairs.sum::<f64>()) as usize];
                    (estimate.low..=estimate.high).contains(&elo)
                };
                worst = worst.min((0..2000).filter(is_covered).count());
            }
        }
        println!("{games} games: covered in at least {worst} of 2,000 matches");
        assert!(worst >= 1860, "{games} games");
    }
}

#[test]
fn a_better_score_never_has_a_lower_bound() {
    for games in [1, 2, 4, 6, 20, 200, 1000] {
        let estimates = estimates(games);
        let rises =
            |one: &EloEstimate, next: &EloEstimate| one.low < next.low && one.high < next.high;
        assert!(estimates.is_sorted_by(rises), "{games} games");
        assert!(estimates.iter().all(|it| (it.low..=it.high).contains(&it.difference)));
    }
}

#[test]
fn the_interval_is_the_exact_binomial_one() {
    for (score, games, expected) in [
        // The ends solve p^4 = 0.025, and 1 - (1 - p)^2 = 0.025.
        (1.0, 4, "+inf, from -72 to +inf"),
        (0.5, 2, "+0, from -758 to +758"),
        // From the tables of Clopper and Pearson: 0.6002 to 0.7876.
        (0.7, 100, "+147, from +71 to +228"),
        // The normal approximation gives the same for so many games.
        (0.5, 200_000, "+0, from -2 to +2"),
    ] {
        let EloEstimate { difference, low, high } = EloEstimate::new(score, games);
        assert_eq!(format!("{difference:+.0}, from {low:+.0} to {high:+.0}"), expected);
    }
}

#[test]
fn few_distinct_games_among_many_give_a_wide_interval() {
    for repeats in [3, 30, 1000, 200_000] {
        for games in [2, 3, 10] {
            let estimate = EloEstimate::new(0.5 / f64::from(repeats), games);
            assert!(estimate.low < estimate.difference && estimate.high > -200.0, "{estimate:?}");
        }
    }
}

#[test]
fn the_ratio_is_the_one_that_fastchess_publishes_in_its_tests() {
    for (pentanomial, bounds, expected) in [
        ([223, 9863, 21_279, 10_037, 246], "0.5,2.5", "-3.07"),
        ([871, 26_175, 55_983, 26_678, 821], "0,2", "-4.98"),
    ] {
        let llr = log_likelihood_ratio(pentanomial, bounds.parse().unwrap());
        assert_eq!(format!("{llr:.2}"), expected);
    }
}

#[test]
fn the_test_errs_in_about_one_of_twenty_runs_at_most() {
    const RUNS: usize = 500;
    let rng = &mut Rng::with_seed(2);
    let mut all_errors = Vec::new();
    for bounds in ["0,60", "-150,150"] {
        let bounds: SprtBounds = bounds.parse().unwrap();
        for (truth, elo) in [(SprtHypothesis::H0, bounds.elo0), (SprtHypothesis::H1, bounds.elo1)] {
            for (draw_share, bias) in CONDITIONS {
                let is_wrong = |_: &usize| {
                    let mut test = Sprt::new(bounds);
                    while test.accepted.is_none() {
                        test.add_pair(play_pair(rng, elo, draw_share, bias), true);
                    }
                    test.accepted != Some(truth)
                };
                all_errors.push((0..RUNS).filter(is_wrong).count());
            }
        }
    }
    println!("errors in {RUNS} runs: {all_errors:?}");
    // At a true 5%, 40 errors in 500 runs are three standard deviations too many.
    assert!(all_errors.iter().all(|&errors| errors < 40), "{all_errors:?}");
    assert!(all_errors.iter().sum::<usize>() <= all_errors.len() * RUNS / 20, "{all_errors:?}");
}

#[test]
fn a_pair_that_is_repeated_decides_nothing() {
    let mut test = Sprt::new("0,100".parse().unwrap());
    for pair in 0..1000 {
        test.add_pair(2.0, pair == 0);
        assert_eq!(test.accepted, None);
    }
}
