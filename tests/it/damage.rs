//! Damaged rows in the log, and damaged bytes in requests.

use axum::body::Body;
use http_body_util::BodyExt;
use prost::Message;
use tower::ServiceExt;

use crate::support::{data::*, proto::*, streams::*, *};

/// `good` has events 1 to 3, `bad` 4 to 7, and `last` 8. The damage is done after the stop, or
/// after a kill, which on SQLite leaves the moves past the checkpoint.
async fn damaged(sql: &str, kills: bool) -> (Database, Server) {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    for (id, moves) in [("good", 2), ("bad", 3), ("last", 0)] {
        create(&mut client, classic(id)).await;
        play(&mut client, id, &WIN[..moves]).await;
    }
    drop(client);
    if kills {
        server.kill()
    } else {
        server.stop().await
    }
    database.edit_events(sql).await;
    let server = Server::start(&database, &[]).await;
    (database, server)
}

async fn assert_only_one_game_suffers(sql: &str, kills: bool) {
    println!("{sql}");
    let (database, server) = damaged(sql, kills).await;
    assert_eq!(reason(get(&mut server.client().await, "bad").await), "LOG_DAMAGED");
    // The next load finds the mark, and must not take what is left for the whole game.
    server.stop().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    assert_eq!(reason(get(&mut client, "bad").await), "LOG_DAMAGED");
    assert_eq!(reason(history(&mut client, "bad").await), "LOG_DAMAGED");
    assert_eq!(reason(client.r#move(mark("bad", 2, 0, 2)).await), "LOG_DAMAGED");
    assert_eq!(client.r#move(mark("good", 1, 1, 1)).await.unwrap().get_ref().version, 4);
    assert_eq!(listed(&mut client).await, ["last", "good"]);
    fails(on(&database, &["verify"]), "problems in the log");

    delete(&mut client, "bad").await.unwrap();
    assert_sound(&database);
    let events = feed_events(&mut watch_feed(&mut client, 0).await.unwrap(), 6).await;
    let ids = Vec::from_iter(events.iter().map(|event| &event.game_id));
    assert_eq!(ids, ["good", "good", "good", "last", "good", "bad"]);
}

const DAMAGE: [&str; 9] = [
    "UPDATE events SET cell_row = 2 WHERE position = #6",
    "UPDATE events SET kind = 99 WHERE position = #7",
    "UPDATE events SET rules = '{' WHERE position = #4",
    "UPDATE events SET previous = #3 WHERE position = #6",
    "UPDATE events SET game = #1 WHERE position = #7",
    "UPDATE events SET game = #1 WHERE position = #6",
    "UPDATE events SET game = #1 WHERE position = #4",
    "DELETE FROM events WHERE position = #6",
    "DELETE FROM events WHERE position = #4",
];

#[tokio::test]
async fn a_damaged_row_costs_one_game_which_can_be_deleted() {
    for sql in DAMAGE.into_iter().chain(["DELETE FROM events WHERE position = #7"]) {
        assert_only_one_game_suffers(sql, false).await;
    }
}

#[tokio::test]
async fn a_damaged_row_past_the_checkpoint_costs_one_game_too() {
    for sql in DAMAGE {
        assert_only_one_game_suffers(sql, true).await;
    }
}

#[tokio::test]
async fn a_damaged_game_whose_time_has_come_is_reported_once() {
    let sql = "UPDATE events SET cell_row = 2 WHERE position = #6;
        UPDATE games SET deadline = 1, bot_turn_time = 1, active_time = 1 WHERE game = #4";
    let (database, server) = damaged(sql, false).await;
    let marks = async || database.number("SELECT count(*) FROM games WHERE checksum IS NULL").await;
    eventually("the mark", async || (marks().await == 1).then_some(())).await;
    assert_eq!(server.log().matches("the log is damaged").count(), 1);
    server.stop().await;

    let flags = ["--cache-size", "0", "--abort-idle", "1h", "--log-level", "trace"];
    let server = Server::start(&database, &flags).await;
    let has_swept = async || (server.log().matches("cleaned up: Ok").count() > 1).then_some(());
    eventually("the sweeps", has_swept).await;
    assert!(!server.log().contains("the log is damaged"));
}

#[tokio::test]
async fn deleting_a_game_that_was_damaged_while_in_memory_removes_just_its_rows() {
    for sql in [DAMAGE[3], DAMAGE[5], DAMAGE[7]] {
        let (database, server) = damaged("SELECT 1", false).await;
        let mut client = server.client().await;
        get(&mut client, "bad").await.unwrap();
        database.edit_events(sql).await;
        delete(&mut client, "bad").await.unwrap();
        assert_eq!(history(&mut client, "good").await.unwrap().len(), 3);
        assert_sound(&database);
    }
}

#[tokio::test]
async fn the_feed_stops_at_a_damaged_row_names_it_and_can_go_on_after_it() {
    let (database, server) = damaged(DAMAGE[0], false).await;
    let position = database.position(6).await;
    let mut client = server.client().await;
    let mut feed = watch_feed(&mut client, 0).await.unwrap();
    assert_eq!(feed_events(&mut feed, 5).await.len(), 5);
    let end = next(&mut feed).await;
    assert!(
        end.as_ref().unwrap_err().message().contains(&format!("position {position} ")),
        "{end:?}"
    );
    assert_eq!(reason(end), "LOG_DAMAGED");
    let mut feed = watch_feed(&mut client, position).await.unwrap();
    assert_eq!(feed_events(&mut feed, 2).await[1].game_id, "last");
}

fn framed(message: &[u8]) -> Vec<u8> {
    [&[0], &(message.len() as u32).to_be_bytes()[..], message].concat()
}

#[tokio::test]
async fn random_and_truncated_requests_never_crash_the_server() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let (channel, mut client) = (server.channel().await, server.client().await);
    create(&mut client, classic("g")).await;
    let move_timeout = Some(prost_types::Duration { seconds: 60, nanos: 1000 });
    let game = CreateGameRequest { size: Some(4), move_timeout, ..between("h", &["a", "b"]) };
    let samples = [
        game.encode_to_vec(),
        mark("g", 1, 1, 1).encode_to_vec(),
        BatchCreateGamesRequest { games: vec![game] }.encode_to_vec(),
        BatchMoveRequest { moves: vec![mark("h", 0, 0, 1)] }.encode_to_vec(),
        ListEventsRequest { game_id: "g".into(), after_version: i32::MAX, page_size: i32::MIN }
            .encode_to_vec(),
        WatchEventsRequest { after_position: i64::MAX, from_now: false, ..Default::default() }
            .encode_to_vec(),
    ];
    let proto = include_str!("../../proto/tictactoe/v1/game.proto");
    let methods =
        proto.lines().filter_map(|line| line.trim().strip_prefix("rpc ")?.split_once('('));
    let mut random = fastrand::Rng::with_seed(5);
    let mut codes = std::collections::BTreeSet::new();
    for (method, _) in methods {
        for round in 0..60 {
            let mut bytes = samples[round % samples.len()].clone();
            let at = random.usize(..bytes.len());
            let body = match round / samples.len() {
                0 => framed(&bytes),
                1 | 2 => framed(&bytes[..at]),
                3 => framed(&bytes)[..at].to_vec(),
                kind @ (4 | 5) => {
                    random.fill(&mut bytes);
                    if kind == 4 { framed(&bytes) } else { bytes }
                }
                _ => {
                    bytes[at] = random.u8(..);
                    framed(&bytes)
                }
            };
            let request = hyper::Request::post(format!("/tictactoe.v1.GameService/{method}"))
                .header("content-type", "application/grpc")
                .body(tonic::body::Body::new(Body::from(body.clone())));
            let reply = channel.clone().oneshot(request.unwrap()).await;
            let mut reply = reply.unwrap_or_else(|error| panic!("{method} {body:?}: {error:?}"));
            // A refusal comes in the headers, and anything else must bring a message.
            match reply.headers().get("grpc-status") {
                Some(code) => drop(codes.insert(code.to_str().unwrap().to_owned())),
                None if method == "WatchGame" => {}
                None => assert!(reply.frame().await.unwrap().unwrap().is_data()),
            }
        }
    }
    assert!(codes.contains("3") && codes.contains("5"), "no request got far: {codes:?}");
    create(&mut client, classic("after")).await;
    assert_eq!(play(&mut client, "after", &WIN).await[4].winner, Some(1));
    assert!(!server.log().contains("panicked"), "{}", server.log());
    assert_sound(&database);
}

#[tokio::test]
async fn a_statement_that_fails_takes_its_whole_commit_with_it() {
    let database = Database::sqlite();
    Server::start(&database, &[]).await.stop().await;
    let refuse =
        "CREATE TRIGGER refuse BEFORE INSERT ON games BEGIN SELECT RAISE(ABORT, 'no'); END";
    database.execute(refuse).await;
    // A small commit goes to SQLite as one text, and a large one statement by statement.
    for count in [1, 100] {
        let server = Server::start(&database, &[]).await;
        let request = BatchCreateGamesRequest { games: vec![classic(""); count] };
        let reply = server.client().await.batch_create_games(request).await;
        assert_eq!(reason(reply), "STORAGE_UNAVAILABLE");
        assert_eq!(database.number("SELECT count(*) FROM events").await, 0);
    }
}

#[tokio::test]
async fn export_can_leave_out_a_damaged_game_and_what_it_writes_imports() {
    for sql in DAMAGE {
        let (database, _server) = damaged(sql, false).await;
        fails(on(&database, &["export"]), "--skip-damaged");
        let output = on(&database, &["export", "--skip-damaged"]);
        let said = String::from_utf8(output.stderr.clone()).unwrap();
        // The id is gone with the creation.
        let name = if sql == DAMAGE[8] { "game," } else { "game bad," };
        let key = database.position(3).await + 1;
        assert!(
            said.contains(&format!("{name} created at position {key}\nexported 4 ")),
            "{sql}: {said}"
        );
        let copy = Database::new().await;
        succeeds(import(&copy, succeeds(output)));
        assert_eq!(
            listed(&mut Server::start(&copy, &[]).await.client().await).await,
            ["last", "good"]
        );
    }
}
