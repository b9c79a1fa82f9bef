//! A token that watches every game with some labels.

use tonic::Status;

use crate::support::{proto::*, rulings::*, streams::*, wire::*, *};

const KEY: &str = "round-key-0123456789";
const DENIED: &str = "NOT_PERMITTED";
const ROUND: [(&str, &str); 2] = [("cup", "spring"), ("round", "1")];
const BOARD: [(&str, &str); 3] = [ROUND[0], ROUND[1], ("board", "1")];

async fn issue(client: &mut Client, request: IssueTokenRequest) -> Result<String, Status> {
    Ok(client.issue_token(signed(KEY, request)).await?.into_inner().token)
}

async fn create_with(client: &mut Client, id: &str, pairs: &[(&str, &str)]) {
    let request = CreateGameRequest { labels: labels(pairs), ..classic(id) };
    client.create_game(signed(KEY, request)).await.unwrap();
}

async fn remove(client: &mut Client, id: &str) {
    client.delete_game(signed(KEY, DeleteGameRequest { game_id: id.into() })).await.unwrap();
}

/// A server with the games `in` and `out`, and a token that was issued before either.
async fn start(database: &Database, flags: &[&str]) -> (Server, Client, String) {
    let server = Server::start(database, &[&["--api-key", KEY], flags].concat()).await;
    let mut client = server.client().await;
    let request = IssueTokenRequest { labels: labels(&ROUND), ..Default::default() };
    let token = issue(&mut client, request).await.unwrap();
    create_with(&mut client, "in", &BOARD).await;
    create_with(&mut client, "out", &[ROUND[0], ("round", "2")]).await;
    (server, client, token)
}

fn feed_of(pairs: &[(&str, &str)]) -> WatchEventsRequest {
    WatchEventsRequest { labels: labels(pairs), from_now: true, ..Default::default() }
}

#[tokio::test]
async fn it_reads_the_rounds_games_and_cannot_tell_any_other_id_from_an_unused_one() {
    let database = Database::new().await;
    let (server, mut client, token) = start(&database, &[]).await;
    create_with(&mut client, "plain", &[]).await;
    create_with(&mut client, "gone", &ROUND).await;
    remove(&mut client, "gone").await;
    let link = server.channel().await;
    let mut refusals = Vec::new();
    for id in ["in", "out", "plain", "gone", "unused", "no id", ""] {
        // The three requests have the id in the same field.
        let request = GetGameRequest { game_id: id.into(), version: None };
        for method in ["GetGame", "ListEvents", "WatchGame"] {
            let got = outcome(&link, method, Some(&token), framed(&request)).await;
            assert_eq!(got, if id == "in" { "OK" } else { DENIED }, "{method} of {id:?}");
        }
        let ahead = GetGameRequest { version: Some(9), ..request };
        let refusal = client.get_game(signed(&token, ahead)).await.unwrap_err();
        refusals.push((refusal.message().to_owned(), refusal.details().to_vec()));
    }
    refusals.dedup();
    assert_eq!(refusals.len(), 2, "{refusals:?}");

    for method in ["Move", "Resign", "OfferDraw", "AbortGame", "IssueToken", "SuggestMove"] {
        let request = ResignRequest { game_id: "in".into(), player: 1, expected_version: None };
        assert_eq!(outcome(&link, method, Some(&token), framed(&request)).await, DENIED);
    }
    assert_eq!(reason(client.arbitrate(signed(&token, ruling("in", PAUSE, None))).await), DENIED);
}

#[tokio::test]
async fn a_list_or_a_feed_needs_all_its_labels_and_the_feed_shows_nothing_of_other_games() {
    let database = Database::new().await;
    let (_server, mut client, token) = start(&database, &[]).await;
    for pairs in [&[][..], &ROUND[..1], &[ROUND[0], ("round", "2")]] {
        let list = ListGamesRequest { labels: labels(pairs), ..Default::default() };
        assert_eq!(reason(client.list_games(signed(&token, list)).await), DENIED);
        assert_eq!(reason(client.watch_events(signed(&token, feed_of(pairs))).await), DENIED);
    }
    let from_start = WatchEventsRequest { from_now: false, ..feed_of(&ROUND) };
    assert_eq!(reason(client.watch_events(signed(&token, from_start)).await), DENIED);
    let list = ListGamesRequest { labels: labels(&BOARD), with_boards: true, ..Default::default() };
    let games = client.list_games(signed(&token, list)).await.unwrap().into_inner().games;
    assert_eq!(Vec::from_iter(games.iter().map(|it| (&*it.game_id, it.cells.len()))), [("in", 9)]);

    let mut feed = client.watch_events(signed(&token, feed_of(&ROUND))).await.unwrap().into_inner();
    client.r#move(signed(KEY, mark("out", 0, 0, 1))).await.unwrap();
    remove(&mut client, "out").await;
    client.arbitrate(signed(KEY, ruling("in", PAUSE, None))).await.unwrap();
    create_with(&mut client, "later", &ROUND).await;
    let mut seen = Vec::new();
    while seen.len() < 2 {
        seen.extend(next(&mut feed).await.unwrap().unwrap().events);
    }
    let seen = Vec::from_iter(seen.iter().map(|event| (&*event.game_id, event.paused)));
    assert_eq!(seen, [("in", true), ("later", false)]);
}

#[tokio::test]
async fn a_reader_that_falls_behind_misses_nothing_of_the_round_and_sees_no_deletion() {
    let database = Database::new().await;
    let (server, mut client, token) = start(&database, &[]).await;
    let mut slow = narrow_client(&server).await;
    let mut feed = slow.watch_events(signed(&token, feed_of(&ROUND))).await.unwrap().into_inner();
    for batch in 0..40 {
        let game = |number| CreateGameRequest { labels: labels(&ROUND), ..largest(number) };
        let games = (batch * 20..batch * 20 + 20).map(game).collect();
        client.batch_create_games(signed(KEY, BatchCreateGamesRequest { games })).await.unwrap();
        create_with(&mut client, &format!("other{batch}"), &[]).await;
        remove(&mut client, &format!("other{batch}")).await;
    }
    let mut ids = Vec::new();
    while ids.len() < 800 {
        ids.extend(next(&mut feed).await.unwrap().unwrap().events.into_iter().map(|it| it.game_id));
    }
    assert_eq!(ids, Vec::from_iter((0..800).map(|number| largest(number).game_id)));
}

#[tokio::test]
async fn it_is_issued_for_sound_labels_alone() {
    let database = Database::new().await;
    let (_server, mut client, _) = start(&database, &[]).await;
    let round = IssueTokenRequest { labels: labels(&ROUND), ..Default::default() };
    for (request, expected) in [
        (IssueTokenRequest { game_id: "in".into(), ..round.clone() }, "labels"),
        (IssueTokenRequest { player: Some(1), ..round.clone() }, "labels"),
        (IssueTokenRequest { labels: labels(&[("round", "")]), ..round }, "labels[round]"),
        (IssueTokenRequest::default(), "game_id"),
    ] {
        assert_eq!(field(issue(&mut client, request).await), expected);
    }
}

#[tokio::test]
async fn the_keys_stream_of_a_round_has_every_deletion_and_its_cursor_follows_the_log() {
    let database = Database::new().await;
    let (_server, mut client, _) = start(&database, &[]).await;
    let mut feed = client.watch_events(signed(KEY, feed_of(&ROUND))).await.unwrap().into_inner();
    let mut read_until = async |position| {
        let mut ids = Vec::new();
        loop {
            let message = next(&mut feed).await.unwrap().unwrap();
            ids.extend(message.events.into_iter().map(|event| event.game_id));
            if message.position >= position {
                return ids;
            }
        }
    };
    let last = "SELECT max(position) FROM events";
    for round in 0..2 {
        let (own, other) = (format!("own{round}"), format!("other{round}"));
        create_with(&mut client, &other, &[ROUND[0]]).await;
        create_with(&mut client, &own, &BOARD).await;
        remove(&mut client, &other).await;
        create_with(&mut client, &format!("last{round}"), &[]).await;
        assert_eq!(read_until(database.number(last).await).await, [own, other]);
    }
}
