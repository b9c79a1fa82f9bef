//! Changing the API key of a server that runs.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::StreamBody;
use hyper::body::Frame;
use prost::Message;
use serde_json::json;
use tokio::sync::oneshot;
use tonic::{Streaming, body::Body};

use crate::support::{keys::KeyedServer, proto::*, streams::*, wire::*, *};

const OLD: &str = "the-old-key-0123456789";
const NEW: &str = "the-new-key-0123456789";
const INVALID: &str = "CREDENTIALS_INVALID";

/// The keys of each step of "Changing the key".
fn key_lists_in_the_manual() -> Vec<Vec<&'static str>> {
    let manual = include_str!("../../docs/operations.md");
    let (_, recipe) = manual.split_once("### Changing the key").expect("no recipe");
    let recipe = recipe.split("###").next().unwrap();
    let quoted = recipe.split('`').skip(1).step_by(2);
    let key = |name| [("OLD", OLD), ("NEW", NEW)].iter().find(|it| it.0 == name).map(|it| it.1);
    quoted.filter_map(|list| list.split(',').map(key).collect()).collect()
}

/// A server with these keys, and the game `g`.
async fn start(database: &Database, name: &str, keys: &[&str]) -> KeyedServer {
    let keyed = KeyedServer::start(database, name, keys, &[]).await;
    let game = json!({"gameId": "g", "labels": {"round": "1"}});
    assert_eq!(keyed.call(keys[0], "CreateGame", game).await, "OK");
    keyed
}

impl KeyedServer {
    async fn seat_token(&self, key: &str) -> String {
        self.token(key, json!({"gameId": "g", "player": 1})).await
    }

    async fn watch_game(&self, secret: &str) -> Streaming<WatchGameResponse> {
        let request = WatchGameRequest { game_id: "g".into(), after_version: Some(1) };
        self.client.clone().watch_game(signed(secret, request)).await.unwrap().into_inner()
    }

    async fn watch_round(&self, secret: &str) -> Streaming<WatchEventsResponse> {
        let labels = labels(&[("round", "1")]);
        let request = WatchEventsRequest { from_now: true, labels, ..Default::default() };
        let reply = self.client.clone().watch_events(signed(secret, request)).await;
        let mut feed = reply.unwrap().into_inner();
        next(&mut feed).await.unwrap();
        feed
    }

    async fn read(&self, secret: &str) -> String {
        self.call(secret, "GetGame", json!({"gameId": "g"})).await
    }
}

#[tokio::test]
async fn dropping_a_key_ends_its_streams_and_those_of_its_tokens_and_no_others() {
    let database = Database::new().await;
    let keyed = start(&database, "keys", &[OLD]).await;
    let round_token = keyed.token(OLD, json!({"labels": {"round": "1"}})).await;
    let games = [keyed.watch_game(OLD).await, keyed.watch_game(&keyed.seat_token(OLD).await).await];
    let mut feeds = [keyed.watch_round(OLD).await, keyed.watch_round(&round_token).await];
    keyed.reload(&[NEW, OLD]).await;
    let kept = [keyed.watch_game(NEW).await, keyed.watch_game(&keyed.seat_token(NEW).await).await];
    keyed
        .client
        .clone()
        .create_game(signed(
            NEW,
            CreateGameRequest { labels: labels(&[("round", "1")]), ..classic("h") },
        ))
        .await
        .unwrap();
    for feed in &mut feeds {
        assert_eq!(feed_events(feed, 1).await[0].game_id, "h");
    }

    keyed.reload(&[NEW]).await;
    keyed.client.clone().r#move(signed(NEW, mark("g", 0, 0, 1))).await.unwrap();
    for mut game in games {
        assert_eq!(reason(next(&mut game).await), INVALID);
    }
    for mut feed in feeds {
        assert_eq!(reason(next(&mut feed).await), INVALID);
    }
    for mut game in kept {
        assert_eq!(next_event(&mut game).await.unwrap().version, 2);
    }
}

#[tokio::test]
async fn a_call_that_is_held_back_until_its_key_is_dropped_or_lowered_is_refused() {
    assert_eq!(delete_while_keys_become(&[NEW]).await, INVALID);
    assert_eq!(
        delete_while_keys_become(&[NEW, &format!("{OLD} role=play")]).await,
        "NOT_PERMITTED"
    );
}

async fn delete_while_keys_become(keys: &[&str]) -> String {
    let database = Database::new().await;
    let keyed = start(&database, "keys", &[OLD]).await;
    let link = keyed.server.channel().await;
    let message = DeleteGameRequest { game_id: "g".into() }.encode_to_vec();
    let (release, released) = oneshot::channel();
    let start = stream::iter([prefix(message.len())]);
    let rest = stream::once(async { released.await.map(|()| message).unwrap() });
    let frames =
        start.chain(rest).map(|bytes| Ok::<_, Infallible>(Frame::data(Bytes::from(bytes))));
    let deletion = outcome(&link, "DeleteGame", Some(OLD), Body::new(StreamBody::new(frames)));
    let drop_key = async {
        // Behind the deletion on its connection, so that one has been admitted.
        assert_eq!(outcome(&link, "CreateGame", Some(OLD), framed(&classic(""))).await, "OK");
        keyed.reload(keys).await;
        release.send(()).unwrap();
    };
    let (refusal, ()) = tokio::join!(biased; deletion, drop_key);
    assert_eq!(keyed.read(NEW).await, "OK");
    refusal
}

/// The recipe in docs/operations.md. One replica takes each step before the other.
#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn the_manuals_change_of_keys_refuses_nobody_while_replicas_differ() {
    let database = Database::postgres().await;
    let one = start(&database, "one", &[OLD]).await;
    let other = start(&database, "other", &[OLD]).await;
    let mut tokens = Vec::new();
    for keys in key_lists_in_the_manual() {
        let callers_key = keys[0];
        if keys == [NEW] {
            // The recipe waits until those that the old key signed have expired.
            tokens.clear();
        }
        for reloaded in [&one, &other] {
            reloaded.reload(&keys).await;
            tokens.extend([one.seat_token(callers_key).await, other.seat_token(callers_key).await]);
            for token in &tokens {
                assert_eq!([one.read(token).await, other.read(token).await], ["OK"; 2], "{keys:?}");
            }
        }
    }
    assert_eq!([one.read(OLD).await, other.read(OLD).await], [INVALID; 2]);
}
