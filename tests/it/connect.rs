//! Connect and gRPC-Web at the level of bytes. `tests/browser/` has their official clients.

use base64::{Engine, engine::general_purpose::STANDARD};
use http_body_util::BodyExt;
use hyper::http::request::Builder;
use prost::Message;
use serde_json::{Value, json};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_request::MessageRequest,
};

use crate::support::{http::*, wire::*, *};

fn unary(method: &str) -> Builder {
    rpc(method).header("connect-protocol-version", "1")
}

fn typed(method: &str, content_type: &str) -> Builder {
    with(rpc(method), "content-type", content_type)
}

fn envelope(message: &[u8]) -> Vec<u8> {
    [&prefix(message.len()), message].concat()
}

/// The messages of a Connect stream, and the JSON that ends it.
async fn read_stream(server: &Server, request: Builder, body: Vec<u8>) -> (Vec<Vec<u8>>, Value) {
    let response = send_body(server, request, whole(body)).await;
    assert_eq!(response.status(), 200);
    let reply = response.into_body().collect().await.unwrap().to_bytes();
    let mut messages = Vec::new();
    let mut rest = &reply[..];
    while let [0, a, b, c, d, ..] = *rest {
        let (message, after) = rest[5..].split_at(u32::from_be_bytes([a, b, c, d]) as usize);
        messages.push(message.to_vec());
        rest = after;
    }
    assert_eq!(rest[0], 2);
    (messages, serde_json::from_slice(&rest[5..]).unwrap())
}

#[tokio::test]
async fn connect_passes_the_same_guards_and_names_what_it_cannot_read() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    create(&mut server.client().await, classic("g")).await;
    let (unary, stream) = ("application/proto", "application/connect+proto");
    for (request, status) in [
        (with(typed("GetGame", unary), "host", "rebound.example"), 403),
        (with(typed("WatchGame", stream), "host", "rebound.example"), 403),
        (typed("GetGame", stream), 415),
        (typed("WatchGame", unary), 415),
        (typed("GetGame", unary), 400),
    ] {
        let (got, error) = call(&server, request, "\u{7f}").await;
        assert!(got == status && error["code"].is_string(), "{got} {error}");
    }

    let sound = envelope(br#"{"gameId":"g"}"#);
    let as_json = || typed("WatchGame", "application/connect+json");
    for (request, body, code) in [
        (as_json(), Vec::new(), "invalid_argument"),
        (as_json(), sound[..9].to_vec(), "invalid_argument"),
        (as_json(), [&[1], &sound[1..]].concat(), "invalid_argument"),
        (as_json(), sound.repeat(2), "invalid_argument"),
        (typed("WatchGame", stream), Vec::new(), "invalid_argument"),
        (typed("WatchGame", stream), sound.clone(), "invalid_argument"),
        (typed("WatchGame", stream), prefix(5 << 20), "invalid_argument"),
        (with(as_json(), "connect-timeout-ms", "200"), sound.clone(), "deadline_exceeded"),
        (with(as_json(), "connect-content-encoding", "br"), sound.clone(), "unimplemented"),
        (typed("WatchNothing", stream), prefix(0), "unimplemented"),
    ] {
        let (_, end) = read_stream(&server, request, body).await;
        assert_eq!(end["error"]["code"], code, "{end}");
    }
}

#[tokio::test]
async fn connects_headers_are_checked_and_an_empty_body_is_not_decompressed() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    for (name, value, status, says) in [
        ("content-encoding", "gzip", 200, "game"),
        ("connect-timeout-ms", "9999999999", 200, "game"),
        ("content-encoding", "br", 501, "must be gzip or identity"),
        ("connect-timeout-ms", "5s", 400, "Connect-Timeout-Ms must be"),
        ("connect-timeout-ms", "10000000000", 400, "Connect-Timeout-Ms must be"),
        ("connect-protocol-version", "2", 400, "must be 1"),
    ] {
        let (got, reply) = call(&server, with(unary("CreateGame"), name, value), "").await;
        assert!(got == status && reply.to_string().contains(says), "{name}: {got} {reply}");
    }
}

#[tokio::test]
async fn connects_json_ignores_an_unknown_field_but_no_wrong_value_and_plain_json_refuses_it() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let newer = r#"{"new":[1],"size":4,"players":[{"new":{}},{"user_id":"bo"}],"labels":{"new":"1"},
        "timeControl":{"initial":"60s","new":true}}"#;
    let (_, reply) = call(&server, unary("CreateGame"), newer).await;
    let game = &reply["game"];
    assert_eq!(
        json!([game["size"], game["players"][1]["userId"], game["labels"], game["timeControl"]]),
        json!([4, "bo", {"new": "1"}, {"initial": "60s"}])
    );
    assert_eq!(call(&server, rpc("CreateGame"), newer).await.1["metadata"]["field"], "new");
    let wrong = r#"{"new":1,"players":[{},{"bot":"HARD"}]}"#;
    let (status, error) = call(&server, unary("CreateGame"), wrong).await;
    assert!(
        status == 400 && error.to_string().contains("players[1].bot must be one of"),
        "{error}"
    );
}

#[tokio::test]
async fn health_and_reflection_answer_over_connect_with_no_key() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--api-key", keys::ADMIN]).await;
    eventually("health", async || {
        let (_, reply) = call(&server, unary("").uri("/grpc.health.v1.Health/Check"), "{}").await;
        (reply == json!({"status": "SERVING"})).then_some(())
    })
    .await;
    let watch = typed("", "application/connect+json").uri("/grpc.health.v1.Health/Watch");
    let (_, end) = read_stream(&server, watch, envelope(br#"{"service":"other"}"#)).await;
    assert_eq!(end["error"]["code"], "not_found");

    let message_request = Some(MessageRequest::ListServices(String::new()));
    let request = ServerReflectionRequest { message_request, ..Default::default() }.encode_to_vec();
    for version in ["v1", "v1alpha"] {
        let path = format!("/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo");
        let reflect = typed("", "application/connect+proto").uri(&path);
        let (replies, end) = read_stream(&server, reflect, envelope(&request).repeat(2)).await;
        assert_eq!((replies.len(), end), (2, json!({})));
        assert!(String::from_utf8_lossy(&replies[1]).contains("tictactoe.v1.GameService"));
        assert_eq!(call(&server, unary("").uri(&path), "{}").await.0, 415);
    }
}

#[tokio::test]
async fn a_grpc_web_text_body_may_be_padded_anywhere() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    for piece_bytes in [1, 2, 5, 100] {
        let id = format!("in-pieces-of-{piece_bytes}");
        let frame = envelope(&classic(&id).encode_to_vec());
        let text = String::from_iter(frame.chunks(piece_bytes).map(|piece| STANDARD.encode(piece)));
        send(&server, typed("CreateGame", "application/grpc-web-text"), &text).await;
        get(&mut server.client().await, &id).await.unwrap();
    }
}
