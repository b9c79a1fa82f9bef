//! Tokens that were revoked, or that have outlived their game.

use tonic::Streaming;

use crate::support::{data::*, proto::*, rulings::*, streams::*, wire::*, *};

const KEY: &str = "revocation-key-0123456789";
const FLAGS: [&str; 2] = ["--api-key", KEY];
const DENIED: &str = "NOT_PERMITTED";

async fn send(server: &Server, method: &str, secret: &str, request: impl prost::Message) -> String {
    outcome(&server.channel().await, method, Some(secret), framed(&request)).await
}

async fn token(server: &Server, player: i32) -> String {
    let request =
        IssueTokenRequest { game_id: "g".into(), player: Some(player), ..Default::default() };
    server.client().await.issue_token(signed(KEY, request)).await.unwrap().into_inner().token
}

async fn revoke(server: &Server, player: i32) {
    let request = ruling("g", revoke_tokens(player), None);
    assert_eq!(send(server, "Arbitrate", KEY, request).await, "OK");
}

async fn assert_can_do_nothing(server: &Server, token: &str) {
    let game_id = || "g".to_owned();
    let resignation = ResignRequest { game_id: game_id(), player: 1, expected_version: None };
    let offer = OfferDrawRequest { game_id: game_id(), player: 1, expected_version: None };
    assert_eq!(send(server, "Move", token, mark("g", 2, 2, 1)).await, DENIED);
    assert_eq!(send(server, "Resign", token, resignation).await, DENIED);
    assert_eq!(send(server, "OfferDraw", token, offer).await, DENIED);
    let read = GetGameRequest { game_id: game_id(), version: None };
    for method in ["GetGame", "ListEvents", "WatchGame"] {
        assert_eq!(send(server, method, token, read.clone()).await, DENIED);
    }
}

async fn watch(server: &Server, secret: &str) -> Streaming<WatchGameResponse> {
    let request = WatchGameRequest { game_id: "g".into(), after_version: None };
    let reply = server.client().await.watch_game(signed(secret, request)).await;
    let mut stream = reply.unwrap().into_inner();
    next(&mut stream).await.unwrap();
    stream
}

#[tokio::test]
async fn a_revocation_ends_that_seats_streams_and_no_others() {
    let database = Database::new().await;
    let server = Server::start(&database, &FLAGS).await;
    assert_eq!(send(&server, "CreateGame", KEY, classic("g")).await, "OK");
    let mut leaked = watch(&server, &token(&server, 1).await).await;
    let mut opponent = watch(&server, &token(&server, 2).await).await;
    revoke(&server, 1).await;
    assert_eq!(reason(next(&mut leaked).await), DENIED);
    assert_eq!(next_event(&mut opponent).await.unwrap().version, 2);

    let request = WatchGameRequest { game_id: "g".into(), after_version: Some(1) };
    let fresh = signed(&token(&server, 1).await, request);
    let mut fresh = server.client().await.watch_game(fresh).await.unwrap().into_inner();
    assert_eq!(next_event(&mut fresh).await.unwrap().version, 2);
    revoke(&server, 2).await;
    assert_eq!(next_event(&mut fresh).await.unwrap().version, 3);
}

#[tokio::test]
async fn a_token_opens_no_later_game_with_the_same_id() {
    let lost = Database::new().await;
    let server = Server::start(&lost, &FLAGS).await;
    assert_eq!(send(&server, "CreateGame", KEY, classic("g")).await, "OK");
    let seat = token(&server, 1).await;
    let request = signed(KEY, IssueTokenRequest { game_id: "g".into(), ..Default::default() });
    let watcher = server.client().await.issue_token(request).await.unwrap().into_inner().token;
    server.stop().await;

    let moved = Database::new().await;
    succeeds(import(&moved, succeeds(on(&lost, &["export"]))));
    let server = Server::start(&moved, &FLAGS).await;
    assert_eq!(send(&server, "Move", &seat, mark("g", 0, 0, 1)).await, "OK");

    let new = Database::new().await;
    let server = Server::start(&new, &FLAGS).await;
    assert_eq!(send(&server, "CreateGame", KEY, classic("g")).await, "OK");
    assert_can_do_nothing(&server, &seat).await;
    assert_can_do_nothing(&server, &watcher).await;
}

#[tokio::test]
async fn only_that_seats_earlier_tokens_stop_acting_also_after_a_crash() {
    let database = Database::new().await;
    let server = Server::start(&database, &FLAGS).await;
    assert_eq!(send(&server, "CreateGame", KEY, classic("g")).await, "OK");
    let (leaked, opponent) = (token(&server, 1).await, token(&server, 2).await);
    revoke(&server, 1).await;
    assert_can_do_nothing(&server, &leaked).await;
    let second = token(&server, 1).await;
    server.kill();

    let server = Server::start(&database, &FLAGS).await;
    assert_can_do_nothing(&server, &leaked).await;
    let crossing = MoveRequest { expected_version: Some(1), ..mark("g", 0, 0, 1) };
    assert_eq!(send(&server, "Move", &second, crossing).await, "OK");
    revoke(&server, 1).await;
    assert_eq!(send(&server, "Move", &opponent, mark("g", 0, 1, 2)).await, "OK");
    assert_can_do_nothing(&server, &second).await;
    assert_sound(&database);
}

#[tokio::test]
async fn a_token_from_the_time_that_a_restore_lost_can_be_revoked() {
    let database = Database::sqlite();
    let backup = Database::sqlite();
    let server = Server::start(&database, &FLAGS).await;
    assert_eq!(send(&server, "CreateGame", KEY, classic("g")).await, "OK");
    succeeds(on(&database, &["backup", "--to", &backup.url]));
    revoke(&server, 1).await;
    revoke(&server, 1).await;
    let leaked = token(&server, 1).await;
    server.stop().await;

    succeeds(on(&database, &["restore", "--from", &backup.url]));
    let server = Server::start(&database, &FLAGS).await;
    revoke(&server, 1).await;
    assert_can_do_nothing(&server, &leaked).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_revocation_and_a_pause_act_at_once_on_another_replica() {
    let database = Database::postgres().await;
    let one = Server::start(&database, &FLAGS).await;
    let other = Server::start(&database, &FLAGS).await;
    assert_eq!(send(&one, "CreateGame", KEY, classic("g")).await, "OK");
    for _ in 0..10 {
        let leaked = token(&other, 1).await;
        let mut stream = watch(&other, &leaked).await;
        revoke(&one, 1).await;
        assert_can_do_nothing(&other, &leaked).await;
        assert_eq!(reason(next(&mut stream).await), DENIED);
    }
    let fresh = token(&other, 1).await;
    for (action, expected) in [(PAUSE, "GAME_PAUSED"), (RESUME, "OK")] {
        assert_eq!(send(&other, "Arbitrate", KEY, ruling("g", action, None)).await, "OK");
        assert_eq!(send(&one, "Move", &fresh, mark("g", 0, 0, 1)).await, expected);
    }
}
