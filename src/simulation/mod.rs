//! A seeded simulation: random calls, floods, chores, restarts, restores, evictions, clock jumps and
//! faults go through the real handlers, service and store. Every answer is compared with a model.
//!
//! `TICTACTOE_TEST_SEEDS=100..400 cargo test simulation` runs other seeds, or a failed one again.

mod faulty;
mod gaps;
mod model;
mod replica;
mod requests;
mod scripted;
mod seeds;
mod steps;

use std::{collections::BTreeSet, fmt::Debug, mem, sync::Arc, time::Duration};

use tonic::{Response, Status};
use tonic_types::StatusExt;

use self::{
    model::{CallResult, Model, SECOND},
    replica::{ManualClock, Replica},
    steps::{reads::PagedListing, restores::Backup, streams::Watcher, tokens::SeatToken},
};
use crate::{
    admin,
    grpc::Handlers,
    proto::{ArbitrateRequest, CreateGameRequest, EndReason, Game, MoveRequest},
    service::Options,
    store::Location,
};

const STEPS: u32 = 600;
/// Turns a stream that withholds an event into a failure.
const STEP_TIMEOUT: Duration = Duration::from_secs(60);

struct Simulation {
    seed: u64,
    step: u32,
    random: fastrand::Rng,
    model: Model,
    covered_cases: BTreeSet<String>,
    commands: u64,
    location: Location,
    options: Options,
    clock: Arc<ManualClock>,
    replicas: Vec<Replica>,
    watchers: Vec<Watcher>,
    listing: Option<PagedListing>,
    /// The time of the latest sweep, and the games that have seen the clock go back past it.
    latest_sweep_time: i64,
    games_behind_sweep: BTreeSet<String>,
    /// Earlier requests, to be sent again.
    creations: Vec<CreateGameRequest>,
    moves: Vec<MoveRequest>,
    rulings: Vec<ArbitrateRequest>,
    tokens: Vec<SeatToken>,
    backup: Option<Backup>,
}

impl Simulation {
    /// Returns the cases that it met, and the number of commands.
    async fn run(seed: u64, location: Location, replicas: usize) -> (BTreeSet<String>, u64) {
        let mut simulation = Self::new(seed, location);
        for _ in 0..replicas {
            simulation.replicas.push(simulation.start_replica().await);
        }
        while simulation.step < STEPS {
            let step = tokio::time::timeout(STEP_TIMEOUT, simulation.take_step());
            step.await.expect("a call or a stream hangs");
            simulation.step += 1;
        }
        tokio::time::timeout(STEP_TIMEOUT, simulation.finish()).await.expect("the end hangs");
        (mem::take(&mut simulation.covered_cases), simulation.commands)
    }

    fn new(seed: u64, location: Location) -> Self {
        let options = Options {
            search_threads: 1,
            cache_bytes: [0, 2000, 1 << 20][seed as usize % 3],
            max_queue: 128,
            max_watchers: 100,
            abort_idle: (seed % 4 < 2).then_some(Duration::from_secs(5)),
            retention: (seed % 2 == 1).then_some(Duration::from_secs(15)),
        };
        let mut model = Model::default();
        model.now = 1_800_000_000 * SECOND;
        let clock = Arc::new(ManualClock::new(model.now));
        Self {
            seed,
            step: 0,
            random: fastrand::Rng::with_seed(seed),
            model,
            covered_cases: BTreeSet::new(),
            commands: 0,
            location,
            options,
            clock,
            replicas: Vec::new(),
            watchers: Vec::new(),
            listing: None,
            latest_sweep_time: 0,
            games_behind_sweep: BTreeSet::new(),
            creations: Vec::new(),
            moves: Vec::new(),
            rulings: Vec::new(),
            tokens: Vec::new(),
            backup: None,
        }
    }

    /// Reads everything once more, from what a crash leaves.
    async fn finish(&mut self) {
        for watcher in mem::take(&mut self.watchers) {
            self.read_all(watcher).await;
        }
        self.restart(0, true).await;
        for index in 0..self.model.games.len() {
            let game = self.model.games[index].latest().clone();
            self.record_case(format!("{:?} by {:?}", game.status(), game.end_reason()));
            self.get_game(game.game_id, None).await;
        }
        let whole_log = self.watch_log(Some(0)).await.unwrap();
        self.read_all(whole_log).await;
        self.watch_log(None).await;
        for replica in self.replicas.drain(..) {
            replica.stop().await;
        }
        verify_database(&self.location).await;
    }

    async fn start_replica(&self) -> Replica {
        Replica::start(&self.location, self.options.clone(), self.clock.clone()).await
    }

    fn random_replica(&mut self) -> usize {
        self.random.usize(..self.replicas.len())
    }

    fn random_server(&mut self) -> &Handlers {
        let replica = self.random_replica();
        &self.replicas[replica].handlers
    }

    #[track_caller]
    fn compare<T: Debug + PartialEq>(
        &mut self,
        request: &impl Debug,
        actual: CallResult<T>,
        expected: CallResult<T>,
    ) {
        assert_eq!(actual, expected, "the server (left) and the model differ on {request:?}");
        self.covered_cases.extend(expected.err());
        self.commands += 1;
    }

    #[track_caller]
    fn compare_games(
        &mut self,
        request: &impl Debug,
        mut actual: CallResult<Game>,
        expected: CallResult<Game>,
    ) {
        if let (Ok(actual), Ok(expected)) = (&mut actual, &expected)
            && expected.end_reason() == EndReason::Line
        {
            self.model.check_and_remove_line(&expected.game_id, &mut actual.winning_line);
        }
        self.compare(request, actual, expected);
    }

    fn record_case(&mut self, case: impl Into<String>) {
        self.covered_cases.insert(case.into());
    }

    fn record_case_if(&mut self, is_covered: bool, case: &str) {
        self.covered_cases.extend(is_covered.then(|| case.to_owned()));
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("seed {} failed at step {}", self.seed, self.step);
        }
    }
}

fn call_result<T>(reply: Result<Response<T>, Status>) -> CallResult<T> {
    reply.map(Response::into_inner).map_err(error_reason)
}

fn error_reason(status: Status) -> String {
    status.get_details_error_info().expect("every error has an ErrorInfo").reason
}

/// Asserts that `tictactoe verify` would find no problem.
async fn verify_database(location: &Location) {
    let store = store::open(location, store::AccessMode::Read, &|_, _| ()).await.unwrap();
    assert_eq!(admin::verify(&*store, &|_, _| ()).await.unwrap().problems, [""; 0]);
    store.close().await;
}
