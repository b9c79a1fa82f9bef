//! Tests that follow a fixed script, through the real handlers, service and database.
//!
//! Time passes only when a test says so, and waits are counted, so a slow machine cannot fail them.

mod clocks;
mod fairness;
mod panics;
mod stalls;

use std::{sync::Arc, time::Duration};

use tempfile::TempDir;
use tonic::Request;

use super::{
    call_result,
    model::{CallResult, SECOND},
    replica::{ManualClock, Replica, TestSchema},
    verify_database,
};
use crate::{
    proto::{game_service_server::GameService, *},
    service::{Clock, ServiceOptions},
    store::Location,
};

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(50);
const OPTIONS: ServiceOptions = ServiceOptions {
    cache_bytes: 1 << 20,
    max_queue: 4096,
    max_watchers: 1000,
    abort_idle: None,
    retention: None,
    search_threads: 1,
    may_busy_poll: false,
};

/// An empty database and a manual clock, on which a test starts its replicas.
struct Fixture {
    location: Location,
    clock: Arc<ManualClock>,
    schema: Option<TestSchema>,
    _folder: TempDir,
}

impl Fixture {
    /// Uses PostgreSQL if `TICTACTOE_TEST_POSTGRES` is set, and SQLite otherwise.
    async fn new() -> Self {
        let Ok(server) = std::env::var("TICTACTOE_TEST_POSTGRES") else { return Self::sqlite() };
        let schema = TestSchema::create(&server).await;
        Self { location: schema.location(), schema: Some(schema), ..Self::sqlite() }
    }

    fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            location: Location::Sqlite(folder.path().join("games.db")),
            clock: Arc::new(ManualClock::new(1_800_000_000 * SECOND)),
            schema: None,
            _folder: folder,
        }
    }

    async fn start(&self, options: ServiceOptions) -> Replica {
        Replica::start(&self.location, options, self.clock.clone()).await
    }

    /// The clock's time, in microseconds since the epoch.
    fn now(&self) -> i64 {
        self.clock.now().0
    }

    /// Lets time pass in a healthy server, which therefore records no outage.
    async fn run_for(&self, replica: &Replica, span: Duration) {
        for _ in 0..span.as_millis() / HEARTBEAT_INTERVAL.as_millis() {
            self.clock.advance(HEARTBEAT_INTERVAL);
            replica.handlers.service.send_heartbeat();
            // A write is answered only after the commit that stores the time, if one is due.
            replica.create(CreateGameRequest::default()).await;
        }
    }

    /// Stops the replica, verifies its database and removes it.
    async fn finish(self, replica: Replica) {
        replica.stop().await;
        verify_database(&self.location).await;
        if let Some(schema) = self.schema {
            schema.remove().await;
        }
    }
}

/// Calls to the handlers, in the short form that a script needs.
impl Replica {
    async fn create(&self, request: CreateGameRequest) -> Game {
        let reply = self.handlers.create_game(Request::new(request)).await;
        reply.unwrap().into_inner().game.unwrap()
    }

    async fn play(&self, id: &str, row: i32, col: i32, player: i32) -> CallResult<MoveResponse> {
        let request = move_request(id, row, col, player);
        call_result(self.handlers.r#move(Request::new(request)).await)
    }

    async fn get(&self, id: &str) -> Game {
        let request = GetGameRequest { game_id: id.into(), version: None };
        let reply = self.handlers.get_game(Request::new(request)).await;
        reply.unwrap().into_inner().game.unwrap()
    }

    /// The value that `/metrics` would show for this name.
    fn metric(&self, name: &str) -> usize {
        let page = self.handlers.service.render_metrics(None);
        let value = page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {name} in {page}")).parse().unwrap()
    }
}

/// A 3 x 3 game for this many players.
fn new_game(id: &str, players: usize) -> CreateGameRequest {
    let players = vec![Player::default(); players];
    CreateGameRequest { game_id: id.into(), players, ..Default::default() }
}

fn move_request(id: &str, row: i32, col: i32, player: i32) -> MoveRequest {
    MoveRequest {
        game_id: id.into(),
        row: Some(row),
        col: Some(col),
        player,
        expected_version: None,
    }
}
