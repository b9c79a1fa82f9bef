//! JSON over HTTP, server-sent events, and the guards against other sites.

use http_body_util::BodyExt;
use hyper::{Response, body::Incoming, http::request::Builder};
use serde_json::json;
use tokio::{net::TcpStream, time::timeout};
use tonic::body::Body;
use tower::ServiceExt;

use crate::support::{http::*, streams::*, wire::*, *};

const KEY: &str = "json-key-0123456789";

fn signed(method: &str, secret: &str) -> Builder {
    rpc(method).header("authorization", format!("Bearer {secret}"))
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

    let last_two =
        [database.position(5).await, database.position(6).await].map(|it| it.to_string());
    let mut feed = send(&server, resumed("WatchEvents", &last_two[0]), r#"{"fromNow":true}"#).await;
    assert_eq!(ids(&until(&mut feed, "GAME_STATUS_WON").await), last_two);
    server.stop().await;
    assert!(until(&mut feed, "SHUTTING_DOWN").await.contains("event: error"));
}

#[tokio::test]
async fn a_json_stream_ends_when_its_token_expires_or_its_key_is_dropped() {
    let database = Database::new().await;
    let keys = database.folder.path().join("keys");
    std::fs::write(&keys, KEY).unwrap();
    let server = Server::start(&database, &["--api-key-file", keys.to_str().unwrap()]).await;
    let game = r#"{"gameId":"g"}"#;
    assert_eq!(call(&server, signed("CreateGame", KEY), game).await.0, 200);
    let token = async |request| call(&server, signed("IssueToken", KEY), request).await.1;
    let watch = async |secret: &str| send(&server, signed("WatchGame", secret), game).await;

    let brief = token(r#"{"gameId":"g","ttl":"3s"}"#).await;
    let mut expiring = watch(brief["token"].as_str().unwrap()).await;
    assert!(until(&mut expiring, "event: error").await.contains("CREDENTIALS_INVALID"));

    let lasting = token(game).await;
    let streams = [watch(KEY).await, watch(lasting["token"].as_str().unwrap()).await];
    std::fs::write(&keys, "another-key-0123456789").unwrap();
    server.signal("HUP");
    for mut stream in streams {
        assert!(until(&mut stream, "event: error").await.contains("CREDENTIALS_INVALID"));
    }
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
    let flags = ["--listen", "0.0.0.0:0", "--open", "--allow-host", "Games.example"];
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

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packer, bytes).unwrap();
    packer.finish().unwrap()
}

#[tokio::test]
async fn gzip_is_accepted_and_the_limits_hold_for_the_unpacked_bytes() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--api-key", KEY]).await;
    let packed = async |secret: &str, method: &str, body: Vec<u8>| {
        let request = signed(method, secret).header("content-encoding", "gzip");
        let (status, reply) = read(send_body(&server, request, whole(body)).await).await;
        (status, reply["message"].as_str().unwrap_or_default().to_owned())
    };
    let padded = |bytes| gzip(format!("{{\"gameId\":\"g\"{}}}", " ".repeat(bytes)).as_bytes());
    assert_eq!(packed(KEY, "CreateGame", padded(100_000)).await.0, 200);
    assert!(packed(KEY, "GetGame", padded(5 << 20)).await.1.contains("limit of 4 MiB"));
    assert!(packed(KEY, "GetGame", b"{}".into()).await.1.contains("not gzip"));
    let token = call(&server, signed("IssueToken", KEY), r#"{"gameId":"g"}"#).await.1;
    let token = token["token"].as_str().unwrap();
    assert_eq!(packed(token, "GetGame", padded(1000)).await.0, 200);
    assert!(packed(token, "GetGame", padded(20_000)).await.1.contains("limit of 16 KiB"));

    let client = server.client().await.send_compressed(tonic::codec::CompressionEncoding::Gzip);
    for (secret, length, field) in
        [(KEY, 20_000, "game_id"), (KEY, 5 << 20, "request"), (token, 20_000, "request")]
    {
        let mut request = tonic::Request::new(proto::GetGameRequest {
            game_id: "g".repeat(length),
            version: None,
        });
        request.metadata_mut().insert("authorization", format!("Bearer {secret}").parse().unwrap());
        let refusal = client.clone().get_game(request).await;
        assert!(refusal.as_ref().unwrap_err().message().starts_with(field), "{refusal:?}");
        assert_eq!(reason(refusal), "INVALID_FIELD");
    }
}

#[tokio::test]
async fn a_refused_request_is_read_to_its_end_so_that_its_reply_arrives() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let database = Database::new().await;
    let server = Server::start(&database, &["--api-key", KEY]).await;
    for (method, kind, status) in [
        ("Move", "application/json", 401),
        ("Move", "text/plain", 415),
        ("Nothing", "application/json", 404),
    ] {
        let mut link = TcpStream::connect(address(&server)).await.unwrap();
        let head = format!(
            "POST /tictactoe.v1.GameService/{method} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\
             content-type: {kind}\r\ncontent-length: {}\r\n\r\n",
            4 << 20
        );
        link.write_all(head.as_bytes()).await.unwrap();
        // The rest goes out only once the refusal is there.
        link.readable().await.unwrap();
        link.write_all(&vec![b' '; 4 << 20]).await.unwrap();
        let mut reply = String::new();
        link.read_to_string(&mut reply).await.unwrap();
        assert!(reply.starts_with(&format!("HTTP/1.1 {status} ")), "{reply}");
    }
}

#[tokio::test]
async fn a_wrong_enum_or_duration_is_shown_its_valid_forms() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    for (body, words) in [
        (
            r#"{"players":[{},{"bot":"HARD"}]}"#,
            "players[1].bot must be one of BOT_LEVEL_UNSPECIFIED, BOT_LEVEL_EASY, BOT_LEVEL_MEDIUM, BOT_LEVEL_HARD",
        ),
        (r#"{"moveTimeout":"1m"}"#, r#""60s""#),
        (r#"{"time_control":{"initial":60}}"#, r#""60s""#),
    ] {
        let error = call(&server, rpc("CreateGame"), body).await.1;
        assert!(error["message"].as_str().unwrap().contains(words), "{error}");
    }
}

#[tokio::test]
async fn grpc_web_passes_the_same_guards_and_http_2_replies_have_a_date() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--cors-origin", "https://a.example:443"]).await;
    let link = server.channel().await;
    let over_http_2 = async |host| {
        let request = with(
            with(rpc("CreateGame"), "content-type", "application/grpc-web+proto"),
            "host",
            host,
        );
        let request = request.header("origin", "https://a.example").body(framed(&classic("g")));
        link.clone().oneshot(request.unwrap()).await.unwrap()
    };
    assert_eq!(over_http_2("evil.example").await.status(), 403);
    let reply = over_http_2("localhost").await;
    let headers = reply.headers();
    assert_eq!(headers["access-control-allow-origin"], "https://a.example");
    assert!(
        headers["access-control-expose-headers"]
            .to_str()
            .unwrap()
            .contains("grpc-status-details-bin")
    );
    assert!(headers["date"].to_str().unwrap().ends_with(" GMT"));
    assert_eq!(gauge(&server, r#"tictactoe_calls_total{method="CreateGame",code="OK"}"#).await, 1);
}

#[tokio::test]
async fn a_deadline_is_honoured_and_a_call_that_is_given_up_is_counted() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    create(&mut server.client().await, classic("g")).await;
    let hanging =
        send_body(&server, rpc("Move").header("grpc-timeout", "50m"), stalled(b"{".into()));
    assert_eq!(read(hanging.await).await.0, 504);
    let mut stream =
        send(&server, rpc("WatchGame").header("grpc-timeout", "1S"), r#"{"gameId":"g"}"#).await;
    until(&mut stream, "DEADLINE_EXCEEDED").await;

    let mut client = server.client().await;
    create(
        &mut client,
        proto::CreateGameRequest { size: Some(30), win_length: Some(5), ..classic("wide") },
    )
    .await;
    let given_up = client.suggest_move(proto::SuggestMoveRequest {
        game_id: "wide".into(),
        think_time: seconds(10),
        version: None,
    });
    assert!(timeout(std::time::Duration::from_millis(500), given_up).await.is_err());
    for calls in [
        r#"{method="Move",code="DEADLINE_EXCEEDED"} 1"#,
        r#"{method="SuggestMove",code="CANCELLED"} 1"#,
    ] {
        eventually(calls, async || fetch(&server, "/metrics").await.contains(calls).then_some(()))
            .await;
    }
}
