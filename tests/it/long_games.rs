//! A game's history has a limit, at which the game can still be brought to its end.

use futures_util::future::join_all;

use crate::support::{data::*, proto::*, rulings::*, streams::*, *};

const KEY: &str = "a-key-for-this-test-only";

#[tokio::test]
async fn a_game_whose_last_ruling_is_a_pause_can_be_resumed_ended_and_overruled() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, on_clock("g", 600)).await;
    let give = async |_| arbitrate(&mut client.clone(), ruling("g", add_time(2, 1), None)).await;
    assert!(join_all((0..999).map(give)).await.iter().all(Result::is_ok));
    rule(&mut client, "g", PAUSE).await.unwrap();
    assert_eq!(reason(rule(&mut client, "g", add_time(2, 1)).await), "TOO_MANY_EVENTS");

    assert_eq!(rule(&mut client, "g", RESUME).await.unwrap().time_left[1].seconds, 1599);
    assert_eq!(reason(rule(&mut client, "g", PAUSE).await), "TOO_MANY_EVENTS");
    assert_eq!(rule(&mut client, "g", revoke_tokens(1)).await.unwrap().version, 1003);
    let note = "x".repeat(256);
    let request = EndGameRequest {
        game_id: "g".into(),
        winner: Some(2),
        expected_version: None,
        note: note.clone(),
    };
    client.end_game(request).await.unwrap();
    let stream = watch_game(&mut client, "g", Some(1003)).await.unwrap();
    let [end] = events_to_end(stream).await.try_into().unwrap();
    assert_eq!(end.kind, Some(event::Kind::Declared(event::Declared { note })));
    assert_eq!(rule(&mut client, "g", overrule(1)).await.unwrap().winner, Some(1));
    assert_sound(&database);
}

#[tokio::test]
async fn a_loop_of_revocations_stops_growing_the_game_and_a_leaked_token_can_still_be_revoked() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--api-key", KEY]).await;
    let mut client = server.client().await;
    client.create_game(signed(KEY, classic("g"))).await.unwrap();
    let backend = client.clone();
    let revoke = async |player| {
        let request = signed(KEY, ruling("g", revoke_tokens(player), None));
        backend.clone().arbitrate(request).await.unwrap().into_inner().game.unwrap().version
    };
    let issue = async |player| {
        let request =
            IssueTokenRequest { game_id: "g".into(), player: Some(player), ..Default::default() };
        backend.clone().issue_token(signed(KEY, request)).await
    };
    assert_eq!(join_all((0..2500).map(|_| revoke(2))).await.into_iter().max(), Some(2002));
    assert_eq!(reason(issue(2).await), "TOO_MANY_EVENTS");

    let leaked = issue(1).await.unwrap().into_inner().token;
    assert_eq!(revoke(1).await, 2003);
    assert_eq!(reason(client.r#move(signed(&leaked, mark("g", 0, 0, 1))).await), "NOT_PERMITTED");
    client.r#move(signed(KEY, mark("g", 0, 0, 1))).await.unwrap();
    assert_sound(&database);
}

#[tokio::test]
async fn a_loop_of_overrules_is_refused_after_2000() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    abort(&mut client, "g").await.unwrap();
    for count in 0..2000 {
        arbitrate(&mut client, ruling("g", overrule(count % 2), None)).await.unwrap();
    }
    assert_eq!(reason(rule(&mut client, "g", overrule(2)).await), "TOO_MANY_EVENTS");
}

#[tokio::test]
async fn take_backs_end_before_a_game_could_pass_50000_events_and_it_can_be_finished() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, CreateGameRequest { size: Some(100), ..classic("g") }).await;
    for _ in 0..3 {
        play_long(&mut client, "g", 9998).await;
        rule(&mut client, "g", take_back(9998)).await.unwrap();
    }
    play_long(&mut client, "g", 9998).await;
    assert_eq!(reason(rule(&mut client, "g", take_back(9998)).await), "TOO_MANY_EVENTS");
    rule(&mut client, "g", take_back(2)).await.unwrap();
    server.kill();

    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    assert_eq!(resign(&mut client, "g", 1).await.unwrap().version, 39_998);
    assert_eq!(rule(&mut client, "g", overrule(0)).await.unwrap().status(), GameStatus::Draw);
    delete(&mut client, "g").await.unwrap();
    assert_eq!(database.number("SELECT count(*) FROM events").await, 1);
}
