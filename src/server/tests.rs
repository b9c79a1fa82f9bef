//! Counts what a `Move` allocates, so that no change makes it slower unseen.

use std::{future::pending, pin::pin, sync::Arc, time::Duration};

use tokio::{net::TcpListener, runtime::Builder};
use tonic::transport::Channel;

use super::{Config, MEMORY_BUDGET_BYTES, PortLimits, serve};
use crate::{
    auth::Authenticator,
    proto::{CreateGameRequest, MoveRequest, game_service_client::GameServiceClient},
    service::ServiceOptions,
    store::Location,
    telemetry::Tracer,
    web::CrossSitePolicy,
};

/// What the serving thread allocates for one move and its commit. Lower these when a change saves
/// some. Raise them only for a good reason, and measure the speed.
const ALLOCATIONS: u64 = 47;
const ALLOCATED_BYTES: u64 = 11_200;
const MOVES: i32 = 99;

fn config(database: Location) -> Config {
    Config {
        database,
        authenticator: Arc::new(Authenticator::new(Vec::new())),
        cross_site: CrossSitePolicy {
            cors_origins: Vec::new(),
            allowed_hosts: Vec::new(),
            is_open: true,
        },
        has_page: false,
        tls: None,
        limits: PortLimits {
            max_connections: 8,
            memory_budget_bytes: MEMORY_BUDGET_BYTES,
            max_streams: 8,
            keepalive: Duration::from_secs(60),
            request_timeout: Duration::from_secs(60),
        },
        service: ServiceOptions {
            cache_bytes: 1 << 20,
            max_queue: 8,
            max_watchers: 8,
            abort_idle: None,
            retention: None,
            search_threads: 1,
            may_busy_poll: false,
        },
        tracer: Tracer::default(),
        metrics_listener: None,
    }
}

/// Chores allocate during some moves, and lists grow during others.
fn median(mut figures: Vec<u64>) -> u64 {
    figures.sort_unstable();
    figures[figures.len() / 2]
}

/// The counter sees only this thread, which runs the server from its socket to its queries. The
/// client has a thread of its own.
#[test]
fn a_move_allocates_as_much_as_before() {
    let folder = tempfile::tempdir().unwrap();
    let server_runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let client_runtime =
        Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = server_runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let config = config(Location::Sqlite(folder.path().join("games.db")));
    let mut server = pin!(serve(listener, config, |_| Ok(()), pending()));
    let mut serve_during = |call| {
        server_runtime.block_on(async {
            tokio::select! {
                result = &mut server => panic!("the server ended: {result:?}"),
                result = call => Result::unwrap(result),
            }
        })
    };

    let _in_client_runtime = client_runtime.enter();
    let client = GameServiceClient::new(Channel::from_shared(url).unwrap().connect_lazy());
    let game = CreateGameRequest { game_id: "g".into(), size: Some(100), ..Default::default() };
    let mut creator = client.clone();
    serve_during(tokio::spawn(async move { _ = creator.create_game(game).await.unwrap() }));

    let mut counts = Vec::new();
    let mut bytes = Vec::new();
    for col in 0..MOVES {
        let request = MoveRequest {
            game_id: "g".into(),
            row: Some(0),
            col: Some(col),
            player: col % 2 + 1,
            ..Default::default()
        };
        let mut player = client.clone();
        let call = tokio::spawn(async move { _ = player.r#move(request).await.unwrap() });
        let allocated = allocation_counter::measure(|| serve_during(call));
        counts.push(allocated.count_total);
        bytes.push(allocated.bytes_total);
    }
    let count = median(counts);
    let bytes = median(bytes);
    // Threads race, so a move can take a wait more or less. Sizes also vary with the compiler.
    assert!(count.abs_diff(ALLOCATIONS) <= 2, "{count} allocations of {bytes} bytes");
    assert!(bytes.abs_diff(ALLOCATED_BYTES) <= ALLOCATED_BYTES / 10, "{bytes} bytes");
}
