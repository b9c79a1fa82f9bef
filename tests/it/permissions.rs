//! Which credential may call which RPC.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{keys::*, *};

/// Each kind of credential. A token is for the game that the call names, or for its round, unless
/// its name says otherwise.
const CREDENTIALS: [&str; 14] = [
    "plain",
    "admin",
    "play",
    "read",
    "watcher",
    "seat",
    "round",
    "arbiter",
    "other-seat",
    "other-game",
    "other-round",
    "other-arbiter",
    "seat-by-read",
    "arbiter-by-play",
];

const ADMINS: &str = "plain admin";
const HOSTS: &str = "plain admin play";
const PLAYERS: &str = "plain admin play seat";
const ARBITERS: &str = "plain admin arbiter";
const HOSTS_AND_ARBITERS: &str = "plain admin play arbiter";
const ROUND_READERS: &str = "plain admin play read round arbiter arbiter-by-play";
const GAME_READERS: &str =
    "plain admin play read watcher seat other-seat round arbiter seat-by-read arbiter-by-play";
const KEYS: &str = "plain admin play read";

/// Each RPC with a valid request about a game, and the credentials that may send it.
fn table(id: &str) -> Vec<(&'static str, Value, &'static str)> {
    let round = json!({"round": "1"});
    let mark = json!({"gameId": id, "player": 1, "row": 0, "col": 0});
    vec![
        ("GetGame", json!({"gameId": id}), GAME_READERS),
        ("ListEvents", json!({"gameId": id}), GAME_READERS),
        ("WatchGame", json!({"gameId": id}), GAME_READERS),
        ("ListGames", json!({"labels": round}), ROUND_READERS),
        ("ListGames", json!({}), KEYS),
        ("WatchEvents", json!({"labels": round, "fromNow": true}), ROUND_READERS),
        ("WatchEvents", json!({"labels": round}), KEYS),
        ("Move", mark.clone(), PLAYERS),
        ("Resign", json!({"gameId": id, "player": 1}), PLAYERS),
        ("OfferDraw", json!({"gameId": id, "player": 1}), PLAYERS),
        ("CreateGame", json!({"labels": round}), HOSTS),
        ("BatchCreateGames", json!({"games": [{"labels": round}]}), HOSTS),
        ("BatchMove", json!({"moves": [mark]}), HOSTS),
        ("SuggestMove", json!({"gameId": id, "thinkTime": "0.001s"}), HOSTS),
        ("AbortGame", json!({"gameId": id}), HOSTS_AND_ARBITERS),
        ("IssueToken", json!({"gameId": id, "player": 1}), HOSTS_AND_ARBITERS),
        ("IssueToken", json!({"gameId": id}), HOSTS),
        ("IssueToken", json!({"labels": round}), HOSTS),
        ("IssueToken", json!({"labels": round, "arbiter": "bo"}), ADMINS),
        ("Arbitrate", json!({"gameId": id, "ruling": {"pause": {}}}), ARBITERS),
        ("EndGame", json!({"gameId": id, "winner": 1}), ARBITERS),
        ("DeleteGame", json!({"gameId": id}), ADMINS),
    ]
}

/// The same token, as the holder of another key could sign it without asking the server.
fn signed_again(token: &str, key: &str) -> String {
    let (content, _) = token.rsplit_once('.').unwrap();
    let secret = Sha256::digest(format!("tictactoe token v1\n{key}"));
    let mac = Hmac::<Sha256>::new_from_slice(&secret).unwrap().chain_update(content);
    format!("{content}.{}", URL_SAFE_NO_PAD.encode(mac.finalize().into_bytes()))
}

async fn credential(keyed: &KeyedServer, kind: &str, id: &str) -> String {
    let issue = async |request| keyed.token(ADMIN, request).await;
    let seat = json!({"gameId": id, "player": 1});
    let arbiter = json!({"labels": {"round": "1"}, "arbiter": "ann"});
    match kind {
        "plain" => PLAIN.into(),
        "admin" => ADMIN.into(),
        "play" => PLAY.into(),
        "read" => READ.into(),
        "watcher" => issue(json!({"gameId": id})).await,
        "seat" => issue(seat).await,
        "round" => issue(json!({"labels": {"round": "1"}})).await,
        "arbiter" => issue(arbiter).await,
        "other-seat" => issue(json!({"gameId": id, "player": 2})).await,
        "other-game" => issue(json!({"gameId": "other", "player": 1})).await,
        "other-round" => issue(json!({"labels": {"round": "2"}})).await,
        "other-arbiter" => issue(json!({"labels": {"round": "2"}, "arbiter": "ann"})).await,
        "seat-by-read" => signed_again(&issue(seat).await, READ),
        "arbiter-by-play" => signed_again(&issue(arbiter).await, PLAY),
        _ => panic!("no such credential: {kind}"),
    }
}

#[tokio::test]
async fn every_rpc_is_open_to_the_credentials_of_its_row_and_no_others() {
    let with_row = BTreeSet::from_iter(table("").into_iter().map(|row| row.0.to_owned()));
    let in_proto = BTreeSet::from_iter(methods().iter().map(|method| method.name().to_owned()));
    assert_eq!(with_row, in_proto, "each RPC needs a row in the table");

    let database = Database::new().await;
    let keyed = KeyedServer::with_each_role(&database, &[]).await;
    keyed.call(ADMIN, "CreateGame", json!({"gameId": "other"})).await;
    for row in 0..table("").len() {
        for kind in CREDENTIALS {
            let id = format!("{kind}-{row}");
            keyed.call(ADMIN, "CreateGame", json!({"gameId": id, "labels": {"round": "1"}})).await;
            let (method, request, allowed) = table(&id).swap_remove(row);
            let secret = credential(&keyed, kind, &id).await;
            let is_allowed = allowed.split(' ').any(|allowed| allowed == kind);
            let expected = if is_allowed { "OK" } else { "NOT_PERMITTED" };
            assert_eq!(
                keyed.call(&secret, method, request.clone()).await,
                expected,
                "{kind}: {method} {request}"
            );
        }
    }
}

#[tokio::test]
async fn the_pages_qr_codes_are_drawn_only_for_those_who_may_create_games() {
    let database = Database::new().await;
    let keyed = KeyedServer::with_each_role(&database, &[]).await;
    keyed.call(ADMIN, "CreateGame", json!({"gameId": "g"})).await;
    let request = |secret: &str, link: &str| {
        hyper::Request::get("/page/qr-code")
            .header("host", "localhost")
            .header("authorization", format!("Bearer {secret}"))
            .header("tictactoe-link", link)
    };
    let seat = credential(&keyed, "seat", "g").await;
    for (secret, status) in [(ADMIN, 200), (PLAY, 200), (READ, 403), (&seat, 403), ("wrong", 401)] {
        let reply = http::send(&keyed.server, request(secret, "http://games.test/"), "").await;
        assert_eq!(reply.status(), status, "{secret}");
    }
    let (status, error) = http::call(&keyed.server, request(ADMIN, &"a".repeat(3000)), "").await;
    assert_eq!(status, 400);
    assert_eq!(error["message"], "tictactoe-link is too long for a QR code");
}
