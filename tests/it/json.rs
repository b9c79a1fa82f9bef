//! JSON over HTTP, server-sent events, and the guards against other sites.

use http_body_util::BodyExt;
use hyper::{Request, Response, body::Incoming, http::request::Builder};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpStream, time::timeout};
use tonic::body::Body;
use tower::ServiceExt;

use crate::support::{streams::*, wire::*, *};

const KEY: &str = "json-key-0123456789";

fn rpc(method: &str) -> Builder {
    Request::post(format!("/tictactoe.v1.GameService/{method}"))
        .header("host", "localhost")
        .header("content-type", "application/json; charset=utf-8")
}

fn with(mut request: Builder, name: &'static str, value: &str) -> Builder {
    request.headers_mut().unwrap().insert(name, value.parse().unwrap());
    request
}

fn signed(method: &str, secret: &str) -> Builder {
    rpc(method).header("authorization", format!("Bearer {secret}"))
}

async fn send_body(server: &Server, request: Builder, body: Body) -> Response<Incoming> {
    let link = TokioIo::new(TcpStream::connect(address(server)).await.unwrap());
    let (mut sender, connection) = hyper::client::conn::http1::handshake(link).await.unwrap();
    tokio::spawn(connection);
    timeout(PATIENCE, sender.send_request(request.body(body).unwrap())).await.unwrap().unwrap()
}

async fn send(server: &Server, request: Builder, body: &str) -> Response<Incoming> {
    send_body(server, request, whole(body.into())).await
}

async fn read(response: Response<Incoming>) -> (u16, Value) {
    let status = response.status().as_u16();
    let body = response.into_body().collect().await.unwrap().to_bytes();
    (status, serde_json::from_slice(&body).unwrap())
}

async fn call(server: &Server, request: Builder, body: &str) -> (u16, Value) {
    read(send(server, request, body).await).await
}

/// Reads a stream until `marker` has come.
async fn until(response: &mut Response<Incoming>, marker: &str) -> String {
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    let mut text = String::new();
    while !text.contains(marker) {
        let frame = timeout(PATIENCE, response.frame()).await.unwrap();
        let frame = frame.unwrap_or_else(|| panic!("no {marker} in {text}")).unwrap();
        text += &String::from_utf8_lossy(frame.data_ref().unwrap());
    }
    text
}

fn ids(text: &str) -> Vec<&str> {
    text.lines().filter_map(|line| line.strip_prefix("id: ")).collect()
}

#[tokio::test]
async fn a_game_is_played_in_json_and_counted_like_any_call() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    assert_eq!(call(&server, rpc("CreateGame"), "").await.1["game"]["size"], 3);
    assert_eq!(call(&server, rpc("CreateGame"), "\u{feff}{\"gameId\":\"g\"}").await.0, 200);
    for ((row, col), (player, winner)) in
        WIN.into_iter().zip([(1, 0), (2, 0), (1, 0), (2, 0), (1, 1)])
    {
        let request = json!({"game_id": "g", "row": row, "col": col, "player": player});
        assert_eq!(call(&server, rpc("Move"), &request.to_string()).await.1["winner"], winner);
    }
    assert_eq!(get(&mut server.client().await, "g").await.unwrap().winner, Some(1));
    assert_eq!(call(&server, rpc("Move"), "{").await.0, 400);
    let calls = |code| format!("tictactoe_calls_total{{method=\"Move\",code=\"{code}\"}}");
    assert_eq!(gauge(&server, &calls("OK")).await, 5);
    assert_eq!(gauge(&server, &calls("INVALID_ARGUMENT")).await, 1);
}

#[tokio::test]
async fn an_error_has_a_fitting_status_and_names_its_cause() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    create(&mut server.client().await, classic("g")).await;
    let (status, error) =
        call(&server, rpc("Move"), r#"{"gameId":"g","row":0,"col":0,"player":2}"#).await;
    assert_eq!(
        (status, &error["code"], &error["reason"]),
        (409, &json!(9), &json!("NOT_YOUR_TURN"))
    );
    assert_eq!(error["metadata"]["next_player"], "1");
    assert_eq!(error["details"][0]["@type"], "type.googleapis.com/google.rpc.ErrorInfo");
    assert_eq!(call(&server, rpc("WatchGame"), r#"{"gameId":"none"}"#).await.0, 404);
    assert_eq!(call(&server, rpc("Nothing"), "").await.1["code"], 12);
    for (body, field) in [
        (r#"{"sise":3}"#, "sise"),
        (r#"{"players":[{},{"name":"x"}]}"#, "players[1].name"),
        (r#"{"size":true}"#, "size"),
        ("{} {}", "request"),
        ("[]", "request"),
    ] {
        let (status, error) = call(&server, rpc("CreateGame"), body).await;
        assert_eq!((status, &error["reason"]), (400, &json!("INVALID_FIELD")), "{body}");
        assert_eq!(error["metadata"]["field"], field);
    }
    for kind in ["text/plain", "application/x-www-form-urlencoded", "text/plain; application/json"]
    {
        assert_eq!(call(&server, with(rpc("CreateGame"), "content-type", kind), "{}").await.0, 415);
    }
    assert_eq!(call(&server, rpc("ListGames"), "").await.1["games"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn access_is_checked_before_a_body_is_read_and_bodies_are_bounded() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--api-key", KEY]).await;
    let padded = format!("{{\"gameId\":\"g\"}}{}", " ".repeat(17 << 10));
    assert_eq!(call(&server, signed("CreateGame", KEY), &padded).await.0, 200);
    let (_, issued) = call(&server, signed("IssueToken", KEY), r#"{"gameId":"g"}"#).await;
    let token = issued["token"].as_str().unwrap();
    assert_eq!(call(&server, signed("GetGame", token), r#"{"gameId":"g"}"#).await.0, 200);
    assert_eq!(call(&server, signed("DeleteGame", token), r#"{"gameId":"g"}"#).await.0, 403);

    // None of these bodies ever ends.
    for (request, start, status, words) in [
        (rpc("GetGame"), "{", 401, "API key"),
        (signed("GetGame", token), &padded, 400, "16 KiB"),
        (signed("GetGame", KEY).header("content-length", 5 << 20), "{", 400, "4 MiB"),
        (signed("GetGame", KEY), &" ".repeat((4 << 20) + 1), 400, "4 MiB"),
    ] {
        let (got, error) = read(send_body(&server, request, stalled(start.into())).await).await;
        assert!(got == status && error["message"].as_str().unwrap().contains(words), "{error}");
    }
}

#[tokio::test]
async fn a_body_that_stalls_is_told_to_retry() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--request-timeout", "100ms"]).await;
    let response = send_body(&server, rpc("CreateGame"), stalled("{".into())).await;
    assert_eq!(response.headers()["retry-after"], "1");
    let (status, error) = read(response).await;
    assert_eq!((status, &error["reason"]), (429, &json!("OVERLOADED")));
}

#[tokio::test]
async fn streams_carry_cursors_resume_and_say_how_they_end() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    let mut live = send(&server, rpc("WatchGame"), r#"{"gameId":"g"}"#).await;
    play(&mut client, "g", &WIN).await;
    assert_eq!(ids(&until(&mut live, "event: end").await), ["1", "2", "3", "4", "5", "6"]);

    let from_two = r#"{"gameId":"g","afterVersion":2}"#;
    let mut own = send(&server, rpc("WatchGame"), from_two).await;
    assert_eq!(ids(&until(&mut own, "event: end").await), ["3", "4", "5", "6"]);
    let resumed = |method, id| rpc(method).header("last-event-id", id);
    let mut later = send(&server, resumed("WatchGame", "4"), from_two).await;
    assert_eq!(ids(&until(&mut later, "event: end").await), ["5", "6"]);
    assert_eq!(call(&server, resumed("WatchGame", "x"), from_two).await.0, 400);

    let mut feed = send(&server, resumed("WatchEvents", "5"), r#"{"fromNow":true}"#).await;
    assert_eq!(ids(&until(&mut feed, "GAME_STATUS_WON").await), ["5", "6"]);
    server.stop().await;
    assert!(until(&mut feed, "SHUTTING_DOWN").await.contains("event: error"));
}

#[tokio::test]
async fn a_quiet_stream_gets_comments_and_its_place_is_freed_when_the_reader_leaves() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--keepalive", "50ms"]).await;
    let mut feed = send(&server, rpc("WatchEvents"), "").await;
    until(&mut feed, ":\n\n").await;
    assert_eq!(gauge(&server, "tictactoe_watchers").await, 1);
    drop(feed);
    let is_free = async || (gauge(&server, "tictactoe_watchers").await == 0).then_some(());
    eventually("the watcher to go", is_free).await;
}

#[tokio::test]
async fn only_named_origins_pass_cors() {
    let database = Database::new().await;
    let named = ["--cors-origin", "https://app.example/"];
    for (flags, origin, passes) in [
        (&named[..], "https://app.example", true),
        (&named[..], "https://other.example", false),
        (&[], "https://app.example", false),
    ] {
        let server = Server::start(&database, flags).await;
        let preflight = rpc("Move").method("OPTIONS").header("origin", origin);
        let response =
            send(&server, preflight.header("access-control-request-method", "POST"), "").await;
        let allowed = response.headers().get("access-control-allow-origin");
        assert_eq!(allowed.map(|it| it.to_str().unwrap()), passes.then_some(origin));
        server.stop().await;
    }
    for origin in ["*", "app.example", "https://app.example/path"] {
        let mut command = tictactoe();
        command.args(["--database", &database.url, "--cors-origin", origin]);
        assert!(Server::spawn(command).await.err().unwrap().contains("one origin"));
    }
}

#[tokio::test]
async fn only_a_keyless_server_refuses_a_foreign_host() {
    let database = Database::new().await;
    let flags = ["--listen", "0.0.0.0:0", "--allow-host", "Games.example"];
    let mut server = Server::start(&database, &flags).await;
    server.url = server.url.replace("0.0.0.0", "127.0.0.1");
    for host in ["localhost:1", "a.localhost", "127.0.0.2", "[::1]:80", "games.example:443"] {
        assert_eq!(call(&server, with(rpc("ListGames"), "host", host), "").await.0, 200, "{host}");
    }
    for host in ["other.example", "localhost.example", "127.0.0.1.example", "notlocalhost"] {
        assert_eq!(call(&server, with(rpc("ListGames"), "host", host), "").await.0, 403, "{host}");
    }
    server.stop().await;

    // HTTP/2 names the host in its authority.
    for (flags, status) in [(&[][..], 403), (&["--api-key", KEY], 200)] {
        let server = Server::start(&database, flags).await;
        let endpoint = tonic::transport::Channel::from_shared(server.url.clone()).unwrap();
        let link =
            endpoint.origin("http://other.example".parse().unwrap()).connect().await.unwrap();
        let request = signed("ListGames", KEY).body(Body::empty()).unwrap();
        assert_eq!(link.oneshot(request).await.unwrap().status(), status);
        server.stop().await;
    }
}

#[tokio::test]
async fn a_flood_of_objects_is_refused_unparsed_and_braces_in_text_are_not_objects() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let flood = json!({ "games": vec![json!({}); 130_000] }).to_string();
    let (status, error) = call(&server, rpc("BatchCreateGames"), &flood).await;
    assert_eq!((status, &error["metadata"]["field"]), (400, &json!("request")));

    let game = json!({ "players": [{ "userId": format!("\"{}", "{".repeat(127)) }, {}] });
    let batch = json!({ "games": vec![game; 600] }).to_string();
    let (status, reply) = call(&server, rpc("BatchCreateGames"), &batch).await;
    assert!(status == 200 && reply["results"][599]["gameId"].is_string(), "{status}");
}
