//! API keys and tokens.

use prost_reflect::{DynamicMessage, MethodDescriptor, Value};
use tonic::transport::Channel;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest,
};

use crate::support::{keys::methods, proto::*, streams::next, wire::*, *};

const KEY: &str = "first-key-0123456789";
const NEW_KEY: &str = "second-key-0123456789";
const INVALID: &str = "CREDENTIALS_INVALID";
const DENIED: &str = "NOT_PERMITTED";

/// Calls a method about this game and player, as far as its request has such fields.
async fn call(
    link: &Channel,
    method: &MethodDescriptor,
    secret: Option<&str>,
    (game, player): (&str, i32),
) -> String {
    let mut request = DynamicMessage::new(method.input());
    let _ = request.try_set_field_by_name("game_id", Value::String(game.into()));
    let _ = request.try_set_field_by_name("player", Value::I32(player));
    for name in ["row", "col"] {
        let _ = request.try_set_field_by_name(name, Value::I32(0));
    }
    outcome(link, method.name(), secret, framed(&request)).await
}

/// A server with the games `mine` and `other`.
async fn start(database: &Database, keys: &str) -> (Server, Channel) {
    let server = Server::start(database, &["--api-key", keys, "--log-level", "trace"]).await;
    let (link, key) = (server.channel().await, keys.split(',').next());
    for id in ["mine", "other"] {
        assert_eq!(outcome(&link, "CreateGame", key, framed(&classic(id))).await, "OK");
    }
    (server, link)
}

async fn token(link: &Channel, key: &str, player: Option<i32>, seconds: i64) -> String {
    let ttl = Some(prost_types::Duration { seconds, nanos: 0 });
    let request = signed(
        key,
        IssueTokenRequest { game_id: "mine".into(), player, ttl, ..Default::default() },
    );
    Client::new(link.clone()).issue_token(request).await.unwrap().into_inner().token
}

async fn read(link: &Channel, secret: &str) -> String {
    let request = GetGameRequest { game_id: "mine".into(), version: None };
    outcome(link, "GetGame", Some(secret), framed(&request)).await
}

#[tokio::test]
async fn every_rpc_refuses_a_missing_wrong_forged_or_expired_credential() {
    let database = Database::new().await;
    let (server, link) = start(&database, KEY).await;
    let (seat, watcher) =
        (token(&link, KEY, Some(1), 600).await, token(&link, KEY, None, 600).await);
    let expired = token(&link, KEY, Some(1), 1).await;
    eventually("expiry", async || (read(&link, &expired).await == INVALID).then_some(())).await;
    // The header is {"alg":"none","typ":"JWT"}.
    let claims = seat.split('.').nth(1).unwrap();
    let unsigned = format!("eyJhbGciOiJub25lIiwidHlwIjoiSldUIn0.{claims}.");
    let promoted = watcher.replace(watcher.split('.').nth(1).unwrap(), claims);
    let longer = format!("{KEY}0");
    let wrong = ["", NEW_KEY, &KEY[..19], &longer, &expired, &unsigned, &promoted];

    for method in methods() {
        for secret in wrong.map(Some).into_iter().chain([None]) {
            let got = call(&link, &method, secret, ("mine", 1)).await;
            assert_eq!(got, INVALID, "{} with {secret:?}", method.name());
        }
        let got = call(&link, &method, Some(KEY), ("other", 1)).await;
        assert!(got != INVALID && got != DENIED, "{} with the key", method.name());
    }
    assert_eq!(read(&link, &seat).await, "OK");
    let log = server.log();
    assert!(log.contains("UNAUTHENTICATED"), "{log}");
    for secret in [KEY, NEW_KEY, &seat, &watcher, &expired] {
        assert!(!log.contains(secret), "{log}");
    }
}

#[tokio::test]
async fn a_tokens_large_request_is_refused_before_it_has_arrived() {
    let database = Database::new().await;
    let (_server, link) = start(&database, KEY).await;
    let seat = token(&link, KEY, Some(1), 600).await;
    let refusal = outcome(&link, "Move", Some(&seat), stalled(prefix(1 << 20))).await;
    assert_eq!(refusal, "INVALID_FIELD");
}

#[tokio::test]
async fn a_stream_ends_when_its_token_expires() {
    let database = Database::new().await;
    let (_server, link) = start(&database, KEY).await;
    let mut stream = eventually("a stream within the token's life", async || {
        let request = WatchGameRequest { game_id: "mine".into(), after_version: None };
        let request = signed(&token(&link, KEY, None, 1).await, request);
        Some(Client::new(link.clone()).watch_game(request).await.ok()?.into_inner())
    })
    .await;
    assert!(next(&mut stream).await.unwrap().is_some());
    assert_eq!(reason(next(&mut stream).await), INVALID);
}

#[tokio::test]
async fn a_server_without_a_key_issues_no_token() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("mine")).await;
    let request = IssueTokenRequest { game_id: "mine".into(), ..Default::default() };
    assert_eq!(reason(client.issue_token(request).await), "NO_API_KEY");
    assert!(!server.log().contains("no API key"));
}

#[tokio::test]
async fn tokens_outlive_a_rotation_until_their_key_is_dropped() {
    let database = Database::new().await;
    let (server, link) = start(&database, KEY).await;
    let old = token(&link, KEY, None, 600).await;
    server.kill();

    let (server, link) = start(&database, &format!("{NEW_KEY},{KEY}")).await;
    let new = token(&link, KEY, None, 600).await;
    for secret in [KEY, NEW_KEY, &old, &new] {
        assert_eq!(read(&link, secret).await, "OK");
    }
    server.kill();

    let (_server, link) = start(&database, NEW_KEY).await;
    for (secret, expected) in [(KEY, INVALID), (&old, INVALID), (NEW_KEY, "OK"), (&new, "OK")] {
        assert_eq!(read(&link, secret).await, expected);
    }
}

#[tokio::test]
async fn a_key_file_is_read_as_editors_save_it() {
    let database = Database::new().await;
    let file = database.folder.path().join("keys");
    std::fs::write(&file, format!("\u{feff}{KEY}\r\n\r\n{NEW_KEY}\n")).unwrap();
    let server = Server::start(&database, &["--api-key-file", file.to_str().unwrap()]).await;
    let link = server.channel().await;
    for (secret, expected) in [(KEY, "GAME_NOT_FOUND"), (NEW_KEY, "GAME_NOT_FOUND"), ("", INVALID)]
    {
        assert_eq!(read(&link, secret).await, expected);
    }
}

#[tokio::test]
async fn a_bad_setting_stops_the_server_and_is_not_quoted() {
    let database = Database::sqlite();
    let file = |name, text: &str| {
        let path = database.folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path.display().to_string()
    };
    for (name, value, says) in [
        ("API_KEY", "hunter2-is-15ch".into(), "at least 16"),
        ("API_KEY", String::new(), "TICTACTOE_API_KEY is set but empty"),
        ("API_KEY", "hunter2 with some spaces".into(), "no spaces"),
        ("API_KEY_FILE", file("short", &format!("{KEY}\nhunter2\n")), "line 2"),
        ("API_KEY_FILE", file("empty", "\n"), "holds no API key"),
        ("DATABASE", "postgres://ann:hunter2@127.0.0.1:port/games".into(), "not a valid"),
        ("DATABASE", "mysql://ann:hunter2@127.0.0.1/games".into(), "must be a file path"),
    ] {
        let mut command = tictactoe();
        command.env("TICTACTOE_DATABASE", &database.url).env(format!("TICTACTOE_{name}"), &value);
        command.args(["--log-level", "trace"]);
        let log = Server::spawn(command).await.err().expect("it served");
        assert!(log.contains(says) && !log.contains("hunter2"), "{value}: {log}");
    }
}

#[tokio::test]
async fn a_refused_postgres_login_does_not_show_the_password() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let postgres = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = postgres.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((mut link, _)) = postgres.accept().await {
            let _ = link.read(&mut [0; 1024]).await;
            let _ = link.write_all(b"E\0\0\0\x1bSFATAL\0C28P01\0Mdenied\0\0").await;
        }
    });
    let url = format!("postgres://ann:hunter2@{address}/games?sslmode=disable&password=hunter2");
    let mut command = tictactoe();
    command.args(["--database", &url, "--log-level", "trace"]);
    let log = Server::spawn(command).await.err().expect("it served");
    assert!(log.contains("postgres://ann@") && !log.contains("hunter2"), "{log}");
}

#[test]
fn help_shows_no_secret_from_the_environment() {
    for subcommand in ["serve", "health", "bench", "verify", "restore"] {
        let mut command = tictactoe();
        for name in ["API_KEY", "TOKEN", "DATABASE"] {
            command.env(format!("TICTACTOE_{name}"), "hunter2");
        }
        let help = String::from_utf8(command.args([subcommand, "--help"]).output().unwrap().stdout);
        let help = help.unwrap();
        assert!(help.contains("TICTACTOE_") && !help.contains("hunter2"), "{help}");
    }
}

#[tokio::test]
async fn health_metrics_and_reflection_need_no_key() {
    let database = Database::new().await;
    let (server, link) = start(&database, KEY).await;
    HealthClient::new(link.clone()).check(HealthCheckRequest::default()).await.unwrap();
    let message_request = Some(MessageRequest::ListServices(String::new()));
    let requests = [ServerReflectionRequest { message_request, ..Default::default() }];
    let mut reflection = ServerReflectionClient::new(link);
    let replies = reflection.server_reflection_info(futures_util::stream::iter(requests)).await;
    let services = next(replies.unwrap().get_mut()).await.unwrap();
    assert!(format!("{services:?}").contains("tictactoe.v1.GameService"));
    for path in ["/healthz", "/metrics"] {
        assert!(fetch(&server, path).await.contains("200 OK"));
    }
}

#[tokio::test]
async fn an_address_beyond_loopback_needs_a_key_or_open() {
    let database = Database::sqlite();
    let start = async |listen: &str, variable: (&str, &str)| {
        let mut command = tictactoe();
        command.args(["--database", &database.url, "--listen", listen]).envs([variable]);
        Server::spawn(command).await
    };
    for variable in [("TICTACTOE_APIKEY", KEY), ("TICTACTOE_OPEN", "0"), ("TICTACTOE_OPEN", "")] {
        let log = start("0.0.0.0:0", variable).await.err().expect("it served");
        for way_on in ["--share", "--api-key", "--tls-client-ca", "--open"] {
            assert!(log.contains(way_on), "{log}");
        }
        assert!(!database.path().exists());
    }
    for variable in
        [("TICTACTOE_API_KEY", KEY), ("TICTACTOE_OPEN", "true"), ("TICTACTOE_OPEN", "1")]
    {
        start("0.0.0.0:0", variable).await.unwrap();
    }
    start("localhost:0", ("TICTACTOE_OPEN", "false")).await.unwrap();
    let server = Server::start(&database, &["--open", "--api-key", KEY]).await;
    assert_eq!(read(&server.channel().await, "").await, INVALID);
}

#[cfg(unix)]
#[tokio::test]
async fn share_keeps_a_private_key_and_without_a_terminal_shows_only_where_it_is() {
    use std::os::unix::fs::MetadataExt;
    let database = Database::sqlite();
    let file = format!("{}.key", database.url);
    let output = database.folder.path().join("output");
    let mut keys = Vec::new();
    for _ in 0..2 {
        let mut command = tictactoe();
        command.args(["--share", "--database", &database.url]);
        command.stdout(std::fs::File::create(&output).unwrap());
        let server = Server::spawn(command).await.unwrap();
        server.await_log(&format!("the key is in {file}")).await;
        let key = std::fs::read_to_string(&file).unwrap().trim().to_owned();
        let link = server.channel().await;
        assert_eq!([read(&link, &key).await, read(&link, "").await], ["GAME_NOT_FOUND", INVALID]);
        assert!(!server.log().contains(&key) && std::fs::read(&output).unwrap().is_empty());
        keys.push(key);
    }
    assert_eq!(keys[0], keys[1]);
    assert_eq!(std::fs::metadata(&file).unwrap().mode() & 0o777, 0o600);
    let on_postgres =
        ["--share", "--listen", "127.0.0.1:0", "--database", "postgres://127.0.0.1:1/g"];
    data::fails(run(&on_postgres), "use --api-key");
}
