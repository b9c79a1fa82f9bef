//! A seeded simulation: random calls, floods, chores, restarts, restores, evictions, clock jumps and
//! faults go through the real handlers, service and store. Every answer is compared with a model.
//!
//! `TICTACTOE_TEST_SEEDS=100..400 cargo test simulation` runs other seeds, or a failed one again.

mod arbiter;
mod chores;
mod faults;
mod faulty;
mod gaps;
mod model;
mod reads;
mod replica;
mod requests;
mod restores;
mod stalls;
mod streams;
mod writes;

use std::{collections::BTreeSet, fmt::Debug, mem, ops::Range, sync::Arc, time::Duration};

use tonic::{Response, Status};
use tonic_types::StatusExt;

use self::{
    arbiter::SeatToken,
    model::{CallResult, Model, SECOND},
    reads::PagedListing,
    replica::{ManualClock, Replica, Schema},
    restores::Backup,
    streams::Watcher,
};
use crate::{
    admin,
    grpc::Handlers,
    proto::{ArbitrateRequest, CreateGameRequest, EndReason, Game, MoveRequest},
    server,
    service::Options,
    store::Location,
};

const STEPS: u32 = 600;
/// Turns a stream that withholds an event into a failure.
const STEP_TIMEOUT: Duration = Duration::from_secs(60);

/// What the usual seeds must meet between them, so that the simulation cannot go blunt unnoticed.
const REQUIRED_CASES: &str = "INVALID_FIELD, GAME_NOT_FOUND, GAME_ALREADY_EXISTS, OUT_OF_BOUNDS, \
    UNKNOWN_PLAYER, VERSION_MISMATCH, GAME_OVER, PLAYER_ELIMINATED, NOT_YOUR_TURN, CELL_OCCUPIED, \
    CURSOR_AHEAD, SHUTTING_DOWN, Won by Line, Won by Resignation, Won by Timeout, \
    Draw by BoardFull, Aborted by Timeout, Aborted by Aborted, repeated creation, repeated move, \
    late move, timeout by sweep, idle game aborted, old game deleted, clock set back, later page, \
    stream resumed, stream ended with its game, watched game deleted, crash, clean stop, eviction, \
    commit Succeeds, commit FailsBeforeLanding, commit FailsAfterLanding, later batch failed, \
    failed load, bot's move, SEAT_IS_BOT, Won by Declared, Draw by Declared, flag by sweep, \
    outage by gap, filtered feed, time passed in a commit, outage by a held commit, \
    timeout by chore, bot's move by chore, abort by chore, deletion by chore, flood of Creation, \
    flood of Batch, move through SlowCommit, move through Freezes, move through FailingCommits, \
    move through SlowLoad, short outage, Pause, Resume, AddTime, TakeBack, RevokeTokens, Overrule, \
    repeated ruling, GAME_PAUSED, GAME_NOT_OVER, Draw by Agreement, move crossed a ruling, \
    revoked token, game in the round, game outside the round, database went back";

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
        let schema = Schema::create(&server).await;
        let covered_cases = Simulation::run(seed, schema.location(), 2).await;
        schema.remove().await;
        covered_cases
    })
    .await;
}

#[tokio::test]
async fn a_panic_in_the_writer_or_in_a_chore_ends_the_server() {
    for (has_chores, message) in
        [(false, "the writer stopped"), (true, "a background task stopped")]
    {
        let folder = tempfile::tempdir().unwrap();
        let simulation = Simulation::new(0, Location::Sqlite(folder.path().join("games.db")));
        let mut replica = simulation.start_replica().await;
        let (service, mut tasks) = (replica.handlers.service.clone(), tokio::task::JoinSet::new());
        replica.faults.panics_on_load.store(true, std::sync::atomic::Ordering::SeqCst);
        if has_chores {
            tasks.spawn(service.clone().run_chores());
        } else {
            assert!(service.read(crate::log::GameId::generate()).await.is_err());
        }
        let error = server::first_end(&mut replica.writer, &mut tasks).await;
        assert!(error.to_string().contains(message), "{error}");
        service.stop();
    }
}

async fn run_seeds(usual: Range<u64>, run: impl AsyncFn(u64) -> (BTreeSet<String>, u64)) {
    /// Races decide whether a run meets the rarest cases, so it goes on until it has.
    const EXTRA_SEEDS: u64 = 20;
    let chosen = std::env::var("TICTACTOE_TEST_SEEDS").ok().map(|text| {
        let (start, end) = text.split_once("..").expect("seeds are a range, such as 7..8");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let (seeds, extra_seeds) = chosen.map_or((usual, EXTRA_SEEDS), |chosen| (chosen, 0));
    let mut missed = BTreeSet::from_iter(REQUIRED_CASES.split(", "));
    let mut commands = 0;
    for seed in seeds.start..seeds.end + extra_seeds {
        if seed >= seeds.end && missed.is_empty() {
            break;
        }
        let (covered_cases, count) = run(seed).await;
        missed.retain(|&case| !covered_cases.contains(case));
        commands += count;
    }
    println!("compared the answers to {commands} commands");
    assert!(extra_seeds == 0 || missed.is_empty(), "no run met {missed:?}");
}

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

    async fn take_step(&mut self) {
        let in_memory = |it: &Self| it.replicas[0].handlers.service.metrics().games_in_memory.get();
        let before = in_memory(self);
        match self.random.u8(..143) {
            0..8 => self.create().await,
            8..12 => self.create_batch().await,
            12..32 => self.play().await,
            32..40 => self.play_batch().await,
            40..43 => self.play_concurrently().await,
            43..48 => self.resign().await,
            48..50 => self.abort_or_end().await,
            50..53 => self.delete().await,
            53..61 => self.jump_clock().await,
            61..64 => self.sweep().await,
            64..71 => self.get_random_game().await,
            71..75 => self.list_events().await,
            75..81 => self.list_games().await,
            81..87 => self.start_watching().await,
            87..98 => self.read_from_a_watcher().await,
            98..104 => return self.hold_commit().await,
            104..106 => self.fail_load().await,
            106..109 => self.play_bots().await,
            109..111 => self.run_chores().await,
            111 if self.one_in(2) => self.flood().await,
            111 => self.run_chores().await,
            112..114 => return self.play_through_stalls().await,
            114..127 => self.arbitrate().await,
            127..131 => self.offer_draw().await,
            131..135 => self.cross_move_with_ruling().await,
            135..138 => self.use_seat_token().await,
            138..140 => self.use_round_token().await,
            140 => self.back_up().await,
            141 if self.one_in(2) => return self.restore_backup().await,
            141 => self.back_up().await,
            _ => {
                let (replica, is_crash) = (self.random_replica(), self.one_in(3));
                return self.restart(replica, is_crash).await;
            }
        }
        self.record_case_if(in_memory(self) < before, "eviction");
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
        assert_eq!(admin::verify(&self.location, &|_, _| ()).await.unwrap().problems, [""; 0]);
    }

    async fn restart(&mut self, replica: usize, is_crash: bool) {
        let disconnected: Vec<_> =
            self.watchers.extract_if(.., |it| it.replica == replica).collect();
        let old = self.replicas.remove(replica);
        let mut cursors = Vec::new();
        for mut watcher in disconnected {
            if !is_crash {
                old.handlers.service.drain();
                self.read_until_shutdown(&mut watcher).await;
            }
            cursors.push(watcher.cursor);
        }
        if is_crash {
            old.crash().await
        } else {
            old.stop().await
        }
        self.record_case(if is_crash { "crash" } else { "clean stop" });
        self.replicas.insert(replica, self.start_replica().await);
        self.store_alive_time(self.replicas.len() == 1).await;
        for cursor in cursors {
            self.resume(cursor).await;
        }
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
