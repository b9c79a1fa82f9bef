//! Each limit refuses clearly, and the server recovers.

use std::time::Duration;

use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use tokio::{net::TcpStream, time::timeout};
use tonic::{Code, Status};
use tonic_types::StatusExt;
use tower::ServiceExt;

use crate::support::{streams::*, wire::*, *};

const MOST_BYTES: usize = 4 << 20;

/// A valid `CreateGame` of exactly this size, padded with an unknown field.
fn padded(size: usize) -> tonic::body::Body {
    let mut message = Vec::new();
    let padding = size - 2 - prost::length_delimiter_len(size - 8);
    prost::encoding::bytes::encode(100, &vec![0; padding], &mut message);
    assert_eq!(message.len(), size);
    whole([prefix(size), message].concat())
}

#[tokio::test]
async fn a_request_is_one_message_of_at_most_4_mib() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let link = server.channel().await;
    for (body, expected) in [
        (stalled(prefix(MOST_BYTES + 1)), "INVALID_FIELD"),
        (stalled([prefix(0), prefix(MOST_BYTES)].concat()), "INVALID_FIELD"),
        (padded(MOST_BYTES), "OK"),
    ] {
        assert_eq!(outcome(&link, "CreateGame", None, body).await, expected);
    }
}

#[tokio::test]
async fn a_request_that_cannot_be_read_is_refused_with_the_cause() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let link = server.channel().await;
    let cut_short = prefix(1);
    let not_protobuf = [prefix(1), vec![0xff]].concat();
    let flagged_as_compressed = vec![1, 0, 0, 0, 0];
    for path in ["/tictactoe.v1.GameService/CreateGame", "/grpc.health.v1.Health/Check"] {
        let refusal = async |encoding, body: &[u8]| {
            let request = hyper::Request::post(path)
                .header("content-type", "application/grpc")
                .header("grpc-encoding", encoding);
            let response = link.clone().oneshot(request.body(whole(body.into())).unwrap()).await;
            Status::from_header_map(response.unwrap().headers()).expect("it was accepted")
        };
        for body in [&[][..], &cut_short, &not_protobuf, &flagged_as_compressed] {
            let status = refusal("identity", body).await;
            assert_eq!(status.code(), Code::InvalidArgument, "{status}");
            assert!(status.message().starts_with("request cannot be read: "), "{status}");
        }
        let status = refusal("zstd", &prefix(0)).await;
        assert_eq!(status.code(), Code::Unimplemented);
        assert_eq!(status.metadata().get("grpc-accept-encoding").unwrap(), "gzip,identity");
    }
}

#[tokio::test]
async fn a_flood_of_empty_items_is_refused_undecoded_but_the_fullest_batch_passes() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let seated = |seats| proto::CreateGameRequest {
        size: Some(4),
        players: vec![proto::Player::default(); seats],
        move_timeout: Some(prost_types::Duration { seconds: 3600, nanos: 0 }),
        ..classic("full")
    };
    let batch = |games| proto::BatchCreateGamesRequest { games };
    let moves = vec![proto::MoveRequest::default(); 200_000];
    for refused in [
        client.create_game(seated(200_000)).await.map(drop),
        client.batch_create_games(batch(vec![seated(200_000)])).await.map(drop),
        client.batch_create_games(batch(vec![seated(100); 2000])).await.map(drop),
        client.batch_move(proto::BatchMoveRequest { moves }).await.map(drop),
    ] {
        let message =
            "request cannot be read: it has far more items or players than the limits allow";
        assert_eq!(refused.as_ref().unwrap_err().message(), message);
        assert_eq!(reason(refused), "INVALID_FIELD");
    }
    let labels = (0..8).map(|key| (key.to_string(), "x".into())).collect();
    client
        .batch_create_games(batch(vec![proto::CreateGameRequest { labels, ..seated(16) }; 4096]))
        .await
        .unwrap();
    assert_eq!(get(&mut client, "full").await.unwrap().players.len(), 16);
}

#[tokio::test]
async fn stalled_large_requests_are_bounded_and_let_small_ones_pass() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--request-timeout", "10m"]).await;
    let (link, other) = (server.channel().await, server.channel().await);
    let stall = |_| outcome(&link, "BatchMove", None, stalled(prefix(MOST_BYTES)));
    let mut calls: FuturesUnordered<_> = (0..17).map(stall).collect();
    assert_eq!(timeout(PATIENCE, calls.next()).await.unwrap().unwrap(), "OVERLOADED");

    let create = async |size| outcome(&other, "CreateGame", None, padded(size)).await;
    assert_eq!(create(100_000).await, "OVERLOADED");
    assert_eq!(create(1000).await, "OK");
    drop(calls);
    eventually("room", async || (create(100_000).await == "OK").then_some(())).await;
}

#[tokio::test]
async fn a_request_that_never_arrives_is_refused_but_a_quiet_watch_stays() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--request-timeout", "1s"]).await;
    let mut client = server.client().await;
    create(&mut client, classic("quiet")).await;
    let mut watch = watch_game(&mut client, "quiet", Some(1)).await.unwrap();
    let link = server.channel().await;
    let call = outcome(&link, "Move", None, stalled(vec![0]));
    assert_eq!(timeout(PATIENCE, call).await.unwrap(), "OVERLOADED");
    play(&mut client, "quiet", &[(0, 0)]).await;
    assert_eq!(next_event(&mut watch).await.unwrap().version, 2);
}

#[tokio::test]
async fn half_sent_small_requests_of_the_key_are_bounded_and_let_whole_ones_pass() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--request-timeout", "10m"]).await;
    let links = [server.channel().await, server.channel().await];
    let half = || stalled([prefix(16 << 10), vec![0]].concat());
    let stall = |number: usize| outcome(&links[number % 2], "Move", None, half());
    let mut calls: FuturesUnordered<_> = (0..5 * 1024 + 1).map(stall).collect();
    assert_eq!(timeout(PATIENCE, calls.next()).await.unwrap().unwrap(), "OVERLOADED");
    assert_eq!(outcome(&links[0], "CreateGame", None, padded(1000)).await, "OK");
}

#[tokio::test]
async fn a_call_beyond_max_streams_waits_for_a_free_one() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--max-streams", "1"]).await;
    let mut client = server.client().await;
    create(&mut client, classic("game")).await;
    let watch = watch_game(&mut client, "game", None).await.unwrap();
    let mut call = Box::pin(get(&mut client, "game"));
    assert!(timeout(Duration::from_millis(300), &mut call).await.is_err());
    get(&mut server.client().await, "game").await.unwrap();
    drop(watch);
    timeout(PATIENCE, call).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_watch_beyond_max_watchers_is_refused_until_one_leaves() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--max-watchers", "2"]).await;
    let mut client = server.client().await;
    create(&mut client, classic("game")).await;
    let _feed = watch_feed(&mut client, 0).await.unwrap();
    let watch = watch_game(&mut client, "game", None).await.unwrap();
    assert_eq!(reason(watch_game(&mut client, "game", None).await), "OVERLOADED");
    assert_eq!(reason(watch_feed(&mut client, 0).await), "OVERLOADED");
    drop(watch);
    eventually("room", async || watch_game(&mut client, "game", None).await.ok()).await;
}

#[tokio::test]
async fn a_full_queue_refuses_with_a_delay_writes_nothing_and_recovers() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--max-queue", "2"]).await;
    let mut client = server.client().await;
    let attempt = async |number| {
        let id = format!("game-{number}");
        (client.clone().create_game(classic(&id)).await.err(), id)
    };
    let results = join_all((0..200).map(attempt)).await;
    let refused = results.iter().filter(|(refusal, _)| refusal.is_some()).count();
    assert!((1..200).contains(&refused), "{refused} were refused");
    for (refusal, id) in results {
        let stored = get(&mut client, &id).await;
        let Some(status) = refusal else {
            assert_eq!(stored.unwrap().version, 1);
            continue;
        };
        assert_eq!(status.code(), Code::ResourceExhausted);
        assert!(status.get_details_retry_info().unwrap().retry_delay.is_some());
        assert_eq!(reason::<()>(Err(status)), "OVERLOADED");
        assert_eq!(reason(stored), "GAME_NOT_FOUND");
    }
    create(&mut client, classic("later")).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn running_out_of_descriptors_neither_spins_nor_stops_the_server() {
    let database = Database::sqlite();
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("game")).await;

    let files = Some((64, 64));
    rlimit::prlimit(server.pid() as i32, rlimit::Resource::NOFILE, files, None).unwrap();
    let crowd = join_all((0..80).map(|_| TcpStream::connect(address(&server)))).await;
    let failures = || server.log().matches("cannot accept connections").count();
    eventually("failures", async || (failures() >= 2).then_some(())).await;
    play(&mut client, "game", &[(0, 0)]).await;
    drop(crowd);
    assert_eq!(get(&mut server.client().await, "game").await.unwrap().version, 2);
    // A loop without a pause logs thousands.
    assert!(failures() < 100, "{}", failures());
}
