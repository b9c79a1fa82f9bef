//! The tests that run the simulation over a range of seeds.

use std::{collections::BTreeSet, ops::Range};

use super::{Coverage, Simulation, replica::TestSchema};
use crate::store::Location;

/// The situations that the default seeds must meet between them. Without this list, a change to the
/// random requests could stop testing one of them unnoticed.
const REQUIRED_CASES: &str = "INVALID_FIELD, GAME_NOT_FOUND, GAME_ALREADY_EXISTS, OUT_OF_BOUNDS, \
    UNKNOWN_PLAYER, VERSION_MISMATCH, GAME_OVER, PLAYER_ELIMINATED, NOT_YOUR_TURN, CELL_OCCUPIED, \
    CURSOR_AHEAD, SHUTTING_DOWN, Won by Line, Won by Resignation, Won by Timeout, \
    Draw by BoardFull, Aborted by Timeout, Aborted by Aborted, repeated creation, repeated move, \
    late move, timeout by sweep, idle game aborted, old game deleted, clock set back, later page, \
    listed on turn, Aborted by Declared, \
    stream resumed, stream ended with its game, watched game deleted, crash, clean stop, eviction, \
    commit Succeeds, commit FailsBeforeLanding, commit FailsAfterLanding, later batch failed, \
    failed load, bot's move, SEAT_IS_BOT, Won by Declared, Draw by Declared, flag by sweep, \
    outage by gap, filtered feed, time passed in a commit, outage by a held commit, \
    timeout by chore, bot's move by chore, abort by chore, deletion by chore, flood of Creation, \
    flood of Batch, move through SlowCommit, move through Freezes, move through FailingCommits, \
    move through SlowLoad, short outage, Pause, Resume, AddTime, TakeBack, RevokeTokens, Overrule, \
    Warn, repeated ruling, GAME_PAUSED, GAME_NOT_OVER, Draw by Agreement, move crossed a ruling, \
    revoked token, game in the round, game outside the round, database went back";
/// Races decide whether a run meets the rarest cases, so up to this many more seeds may follow.
const MAX_EXTRA_SEEDS: u64 = 20;

#[tokio::test]
async fn one_server_on_sqlite_behaves_like_the_model() {
    run_seeds(0..6, async |seed| {
        let folder = tempfile::tempdir().unwrap();
        Simulation::run(seed, Location::Sqlite(folder.path().join("games.db")), 1).await
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn two_replicas_on_postgres_behave_like_the_model() {
    let server = std::env::var("TICTACTOE_TEST_POSTGRES").expect("TICTACTOE_TEST_POSTGRES");
    run_seeds(7..13, async |seed| {
        let schema = TestSchema::create(&server).await;
        let coverage = Simulation::run(seed, schema.location(), 2).await;
        schema.remove().await;
        coverage
    })
    .await;
}

/// Runs the seeds in `TICTACTOE_TEST_SEEDS`, or else the default ones, which must meet every
/// required case.
async fn run_seeds(default_seeds: Range<u64>, run: impl AsyncFn(u64) -> Coverage) {
    let (seeds, extra_seeds) = match chosen_seeds() {
        Some(chosen) => (chosen, 0),
        None => (default_seeds, MAX_EXTRA_SEEDS),
    };
    let mut missed = BTreeSet::from_iter(REQUIRED_CASES.split(", "));
    let mut commands = 0;
    for seed in seeds.start..seeds.end + extra_seeds {
        if seed >= seeds.end && missed.is_empty() {
            break;
        }
        let coverage = run(seed).await;
        missed.retain(|&case| !coverage.cases.contains(case));
        commands += coverage.commands;
    }
    println!("compared the answers to {commands} commands");
    assert!(extra_seeds == 0 || missed.is_empty(), "no run met {missed:?}");
}

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("TICTACTOE_TEST_SEEDS").ok()?;
    let (start, end) = text.split_once("..").expect("seeds are a range, such as 7..8");
    Some(start.parse().unwrap()..end.parse().unwrap())
}
