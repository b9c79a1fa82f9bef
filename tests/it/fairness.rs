//! No caller can slow another, and a call's cost follows the size of its answer.
//!
//! These tests count. `src/simulation/scripted/fairness.rs` has those that need a fixed order of
//! calls, and `benches/` has the times.

use futures_util::future::join_all;
use tonic::{Request, Status};

use crate::support::{data::listed, proto::*, streams::*, *};

const KEY: &str = "a-key-for-this-test-only";
const LOADED_EVENTS: &str = "tictactoe_loaded_events_total";

fn signed<T>(secret: &str, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("authorization", format!("Bearer {secret}").parse().unwrap());
    request
}

/// Creates a game, and returns a token for this player's seat, or else one for watching.
async fn create_with_token(
    client: &mut Client,
    game: CreateGameRequest,
    player: Option<i32>,
) -> String {
    let request = IssueTokenRequest { game_id: game.game_id.clone(), player, ..Default::default() };
    client.create_game(signed(KEY, game)).await.unwrap();
    client.issue_token(signed(KEY, request)).await.unwrap().into_inner().token
}

/// A game of 1,001 events.
fn long_game(id: &str) -> CreateGameRequest {
    let opening =
        (0..1000).map(|cell| Cell { row: Some(cell / 100), col: Some(cell % 100) }).collect();
    CreateGameRequest { size: Some(100), opening, ..between(id, &[""; 3]) }
}

/// A database in which a server, now stopped, has left long games `g0`, `g1`... with this status.
async fn database_of_long_games(count: usize, status: GameStatus) -> Database {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    for id in (0..count).map(|number| format!("g{number}")) {
        create(&mut client, long_game(&id)).await;
        if status == GameStatus::Aborted {
            abort(&mut client, &id).await.unwrap();
        }
    }
    drop(client);
    server.stop().await;
    database
}

#[tokio::test]
async fn a_list_replays_nothing_and_many_reads_of_a_cold_game_share_one_load() {
    let database = database_of_long_games(3, GameStatus::Aborted).await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    assert_eq!(listed(&mut client).await.len(), 3);
    assert_eq!(gauge(&server, LOADED_EVENTS).await, 0);
    let read = async |version| {
        let request = GetGameRequest { game_id: "g1".into(), version: Some(version) };
        assert_eq!(
            client.clone().get_game(request).await.unwrap().into_inner().game.unwrap().version,
            version
        );
    };
    join_all((900..1000).map(read)).await;
    assert_eq!(gauge(&server, LOADED_EVENTS).await, 1002);
}

#[tokio::test]
async fn a_page_of_history_reads_only_its_own_rows() {
    let database = database_of_long_games(1, GameStatus::Aborted).await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    get(&mut client, "g0").await.unwrap();
    database.execute("DELETE FROM events WHERE version NOT BETWEEN 501 AND 510").await;
    let request = ListEventsRequest { game_id: "g0".into(), after_version: 500, page_size: 10 };
    assert_eq!(client.list_events(request).await.unwrap().get_ref().events.len(), 10);
}

#[tokio::test]
async fn warming_up_stops_at_the_size_of_the_cache() {
    let database = database_of_long_games(12, GameStatus::InProgress).await;
    // Each game takes about 15 KB, and they are loaded five at a time.
    for (size, games) in [("1GiB", 12), ("100KiB", 10), ("1KiB", 5)] {
        let server =
            Server::start(&database, &["--cache-size", size, "--log-level", "debug"]).await;
        server.await_log("warmed up").await;
        assert_eq!(gauge(&server, LOADED_EVENTS).await, games * 1001, "{size}");
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod while_the_disk_hangs {
    use std::fs;

    use futures_util::{StreamExt, stream::FuturesUnordered};

    use super::*;
    use crate::support::disk::Disk;

    async fn await_queue_depth(server: &Server, depth: i64) {
        eventually("the queue", async || {
            (gauge(server, "tictactoe_queue_depth").await == depth).then_some(())
        })
        .await;
    }

    #[tokio::test]
    async fn a_tokens_calls_wait_their_turn_outside_the_queue() {
        let disk = Disk::new();
        let server = disk.serve(&["--api-key", KEY]).await.unwrap();
        let mut client = server.client().await;
        let watcher = create_with_token(&mut client, classic("g"), None).await;
        let seat = create_with_token(&mut client, classic("g"), Some(1)).await;
        fs::write(disk.root.join("stall"), "").unwrap();
        let mut player = client.clone();
        let moved =
            tokio::spawn(async move { player.r#move(signed(&seat, mark("g", 0, 0, 1))).await });
        await_queue_depth(&server, 1).await;
        let read = |_| {
            let mut client = client.clone();
            let request = signed(&watcher, GetGameRequest { game_id: "g".into(), version: None });
            tokio::spawn(async move {
                Ok::<_, Status>(client.get_game(request).await?.into_inner().game.unwrap().version)
            })
        };
        let reads: Vec<_> = (0..500).map(read).collect();
        await_queue_depth(&server, 3).await;
        // This call is behind all those reads on the connection, so it shows that they arrived.
        let other =
            client.get_game(signed(KEY, GetGameRequest { game_id: "other".into(), version: None }));
        assert_eq!(reason(other.await), "GAME_NOT_FOUND");
        await_queue_depth(&server, 3).await;
        fs::remove_file(disk.root.join("stall")).unwrap();
        moved.await.unwrap().unwrap();
        assert!(join_all(reads).await.into_iter().all(|read| read.unwrap().unwrap() == 2));
    }

    #[tokio::test]
    async fn only_the_excess_is_refused_and_a_move_a_seat_and_a_batch_still_get_in() {
        let disk = Disk::new();
        let server = disk.serve(&["--api-key", KEY, "--max-queue", "64"]).await.unwrap();
        let mut client = server.client().await;
        let seat = create_with_token(&mut client, classic("g"), Some(1)).await;
        fs::write(disk.root.join("stall"), "").unwrap();
        let create = |_| {
            let mut client = client.clone();
            tokio::spawn(async move { client.create_game(signed(KEY, classic(""))).await })
        };
        let mut creations: FuturesUnordered<_> = (0..200).map(create).collect();
        for _ in 64..200 {
            assert_eq!(reason(creations.next().await.unwrap().unwrap()), "OVERLOADED");
        }
        let read = GetGameRequest { game_id: "g".into(), version: None };
        assert_eq!(reason(client.get_game(signed(KEY, read.clone())).await), "OVERLOADED");
        client.get_game(signed(&seat, read)).await.unwrap();

        let mut player = client.clone();
        let batch = BatchCreateGamesRequest { games: vec![classic(""); 10] };
        let release = async {
            await_queue_depth(&server, 64 + 1 + 10).await;
            fs::remove_file(disk.root.join("stall")).unwrap();
        };
        let (moved, batch, ()) = tokio::join!(
            player.r#move(signed(KEY, mark("g", 0, 0, 1))),
            client.batch_create_games(signed(KEY, batch)),
            release
        );
        assert!(moved.is_ok() && batch.is_ok());
        assert!(creations.all(async |created| created.unwrap().is_ok()).await);
    }

    #[tokio::test]
    async fn batches_leave_a_quarter_of_the_queue_to_single_calls_and_reads() {
        let disk = Disk::new();
        let server = disk.serve(&["--max-queue", "40"]).await.unwrap();
        let mut client = server.client().await;
        create(&mut client, classic("g")).await;
        fs::write(disk.root.join("stall"), "").unwrap();
        let batch = |count| BatchCreateGamesRequest { games: vec![classic(""); count] };
        let (mut bulk, mut single) = (client.clone(), client.clone());
        let bulk = tokio::spawn(async move { bulk.batch_create_games(batch(30)).await });
        await_queue_depth(&server, 30).await;
        assert_eq!(reason(client.batch_create_games(batch(2)).await), "OVERLOADED");
        assert_eq!(listed(&mut client).await, ["g"]);
        let single = tokio::spawn(async move { single.r#move(mark("g", 0, 0, 1)).await });
        await_queue_depth(&server, 31).await;
        fs::remove_file(disk.root.join("stall")).unwrap();
        assert!(bulk.await.unwrap().is_ok() && single.await.unwrap().is_ok());
    }
}
