//! Tests the real handlers, service and store against a model, with no network and a manual clock.
//!
//! A run takes random [`steps`] from a seed: calls, floods, chores, restarts, restores, clock jumps
//! and storage faults. Each step acts on the server and on the [`model`], a second and much plainer
//! version of the rules, and the answers and events of the two must be equal. [`seeds`] starts the
//! runs. [`scripted`] has tests that use the same server for one fixed scenario each.
//!
//! To teach it a new ruling:
//! 1. Say in `model/rulings.rs` what the ruling does. Work from the proto, and not from the engine.
//! 2. Have `random_ruling_on` in `steps/rulings.rs` generate it, with some wrong arguments too.
//! 3. Add its action's name to `REQUIRED_CASES` in `seeds.rs`, so that a run must meet it.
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
    steps::{
        reads::PagedListing, restarts::Shutdown, restores::Backup, streams::Watcher,
        tokens::SeatToken,
    },
};
use crate::{
    admin,
    grpc::Handlers,
    proto::{ArbitrateRequest, CreateGameRequest, EndReason, Game, MoveRequest},
    service::ServiceOptions,
    store::Location,
};

/// The steps in one run.
const STEPS: u32 = 600;
/// The longest that a step may take. It turns a stream that withholds an event into a failure.
const STEP_TIMEOUT: Duration = Duration::from_secs(60);

/// What one run has checked.
#[derive(Default)]
struct Coverage {
    /// The names of the situations that came up, such as a refusal's reason.
    cases: BTreeSet<String>,
    /// How many answers were compared with the model's.
    commands: u64,
}

/// One run: the replicas, the model, and what the clients remember between steps.
struct Simulation {
    seed: u64,
    step: u32,
    random: fastrand::Rng,
    model: Model,
    coverage: Coverage,
    location: Location,
    options: ServiceOptions,
    clock: Arc<ManualClock>,
    replicas: Vec<Replica>,
    watchers: Vec<Watcher>,
    listing: Option<PagedListing>,
    /// The furthest time at which a sweep has run.
    latest_sweep_time: i64,
    /// The games that were in progress when the clock went back to before `latest_sweep_time`.
    games_behind_sweep: BTreeSet<String>,
    /// Earlier creations, moves and rulings, some of which are sent again as retries.
    creations: Vec<CreateGameRequest>,
    moves: Vec<MoveRequest>,
    rulings: Vec<ArbitrateRequest>,
    tokens: Vec<SeatToken>,
    backup: Option<Backup>,
}

impl Simulation {
    /// Takes all the steps of one seed, with this many replicas on an empty database.
    async fn run(seed: u64, location: Location, replicas: usize) -> Coverage {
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
        mem::take(&mut simulation.coverage)
    }

    fn new(seed: u64, location: Location) -> Self {
        let options = ServiceOptions {
            search_threads: 1,
            may_busy_poll: false,
            cache_bytes: [0, 2000, 1 << 20][seed as usize % 3],
            max_queue: 128,
            max_watchers: 100,
            abort_idle: if seed % 4 < 2 { Some(Duration::from_secs(5)) } else { None },
            retention: if seed % 2 == 1 { Some(Duration::from_secs(15)) } else { None },
        };
        let mut model = Model::default();
        model.now = 1_800_000_000 * SECOND;
        let clock = Arc::new(ManualClock::new(model.now));
        Self {
            seed,
            step: 0,
            random: fastrand::Rng::with_seed(seed),
            model,
            coverage: Coverage::default(),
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

    /// Crashes a replica, reads every game and event once more, and verifies the database.
    async fn finish(&mut self) {
        for watcher in mem::take(&mut self.watchers) {
            self.read_all(watcher).await;
        }
        self.restart(0, Shutdown::Crash).await;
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

    /// Asserts that the server and the model gave the same answer to `request`.
    #[track_caller]
    fn compare<T: Debug + PartialEq>(
        &mut self,
        request: &impl Debug,
        actual: CallResult<T>,
        expected: CallResult<T>,
    ) {
        assert_eq!(actual, expected, "the server (left) and the model differ on {request:?}");
        if let Err(reason) = expected {
            self.record_case(reason);
        }
        self.coverage.commands += 1;
    }

    /// Like `compare`, but accepts any of the game's winning lines.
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

    /// Notes that a situation came up, for `REQUIRED_CASES`.
    fn record_case(&mut self, case: impl Into<String>) {
        self.coverage.cases.insert(case.into());
    }

    fn record_case_if(&mut self, is_covered: bool, case: &str) {
        if is_covered {
            self.record_case(case);
        }
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("seed {} failed at step {}", self.seed, self.step);
        }
    }
}

/// A handler's reply, in the form that the model answers in.
fn call_result<T>(reply: Result<Response<T>, Status>) -> CallResult<T> {
    reply.map(Response::into_inner).map_err(error_reason)
}

/// The reason of a refusal, such as `GAME_OVER`.
fn error_reason(status: Status) -> String {
    status.get_details_error_info().expect("every error has an ErrorInfo").reason
}

/// Asserts that `tictactoe verify` would find no problem.
async fn verify_database(location: &Location) {
    assert_eq!(admin::verify(location, &|_, _| ()).await.unwrap().problems, [""; 0]);
}
