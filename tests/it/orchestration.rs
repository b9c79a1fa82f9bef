//! Probes, draining and signals, as an orchestrator uses them.
#![cfg(unix)]

use std::{fs, process::Command};

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::{proto::*, streams::*, wire::*, *};

async fn status(address: &str, host: &str, path: &str) -> u16 {
    let mut link = tokio::net::TcpStream::connect(address).await.unwrap();
    link.write_all(format!("GET {path} HTTP/1.0\r\nhost: {host}\r\n\r\n").as_bytes())
        .await
        .unwrap();
    let mut page = String::new();
    link.read_to_string(&mut page).await.unwrap();
    page.split(' ').nth(1).unwrap().parse().unwrap()
}

#[tokio::test]
async fn probes_answer_any_host_and_metrics_can_have_a_port_of_their_own() {
    let database = Database::new().await;
    let server =
        Server::start(&database, &["--allow-host", "games", "--metrics-listen", "127.0.0.1:0"])
            .await;
    server.await_log("finished games").await;
    let log = server.log();
    let (main, side) =
        (address(&server), log.split("are at http://").nth(1).unwrap().lines().next().unwrap());
    create(&mut server.client().await, classic("g")).await;
    for (port, host, path, expected) in [
        (main, "10.1.2.3:50051", "/healthz", 200),
        (main, "10.1.2.3:50051", "/livez", 200),
        (main, "10.1.2.3:50051", "/", 403),
        (main, "games", "/metrics", 404),
        (side, "10.1.2.3:9090", "/metrics", 200),
        (side, "evil.example", "/metrics", 403),
        (side, "evil.example", "/healthz", 200),
        (side, "games", "/", 404),
    ] {
        assert_eq!(status(port, host, path).await, expected, "{port} {host} {path}");
    }
}

#[tokio::test]
async fn during_the_drain_delay_health_fails_and_games_go_on() {
    let database = Database::new().await;
    let mut server = Server::start(&database, &["--drain-delay", "5s"]).await;
    server.signal("TERM");
    server.await_log("failing health checks").await;
    assert_eq!(status(address(&server), "localhost", "/healthz").await, 503);
    assert_eq!(status(address(&server), "localhost", "/livez").await, 200);
    let mut client = server.client().await;
    create(&mut client, CreateGameRequest { move_timeout: seconds(1), ..classic("g") }).await;
    let events = events_to_end(watch_game(&mut client, "g", Some(1)).await.unwrap()).await;
    assert_eq!(events[0].end_reason(), EndReason::Timeout);
    assert!(server.exit_status().await.success());
}

#[tokio::test]
async fn sighup_reloads_the_keys_and_a_bad_file_leaves_the_old_ones() {
    let (database, old, new) =
        (Database::new().await, "the-old-key-0123456789", "the-new-key-0123456789");
    let file = database.folder.path().join("keys");
    fs::write(&file, old).unwrap();
    let server = Server::start(&database, &["--api-key-file", file.to_str().unwrap()]).await;
    let link = server.channel().await;
    let answer = async |key| outcome(&link, "CreateGame", Some(key), framed(&classic(""))).await;
    for (text, said, works, fails) in
        [("# none\n", "kept the old API keys", old, new), (new, "reloaded the API keys", new, old)]
    {
        fs::write(&file, text).unwrap();
        server.signal("HUP");
        server.await_log(said).await;
        assert_eq!([answer(works).await, answer(fails).await], ["OK", "CREDENTIALS_INVALID"]);
    }
}

#[tokio::test]
async fn sighup_reloads_the_certificate_and_clients_are_told_what_is_wrong() {
    let database = Database::new().await;
    let path = |name: &str| database.folder.path().join(name).display().to_string();
    let issue = |authority: &str, is_ca: bool| {
        let (mut params, key) = (
            rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap(),
            rcgen::KeyPair::generate().unwrap(),
        );
        params.distinguished_name.push(rcgen::DnType::CommonName, authority);
        params.is_ca = if is_ca {
            rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained)
        } else {
            rcgen::IsCa::NoCa
        };
        let cert = params.self_signed(&key).unwrap().pem();
        for (name, text) in [("cert", &cert), (authority, &cert), ("key", &key.serialize_pem())] {
            fs::write(path(name), text).unwrap();
        }
    };
    issue("first", true);
    let server =
        Server::start(&database, &["--tls-cert", &path("cert"), "--tls-key", &path("key")]).await;
    let list =
        |url: &str, authority: &str| run(&["list", "--server", url, "--tls-ca", &path(authority)]);
    data::fails(list(&server.url, "first"), "CA:FALSE");
    issue("second", false);
    server.signal("HUP");
    server.await_log("reloaded the TLS files").await;
    fs::write(path("cert"), "").unwrap();
    server.signal("HUP");
    server.await_log("kept the old TLS files").await;
    data::succeeds(list(&server.url, "second"));
    data::fails(list(&server.url, "first"), "--tls-ca");
    data::fails(list(&server.url.replace("https", "http"), "second"), "https://, ");
    let without_tls = server.url.replace("https", "http");
    for command in ["records", "watch g", "play", "match cup --bot easy --bot hard"] {
        let output = tictactoe().args(command.split(' ')).args(["--server", &without_tls]).output();
        data::fails(output.unwrap(), "https://, ");
    }

    let plain = Database::sqlite();
    let plain = Server::start(&plain, &[]).await;
    data::fails(list(&plain.url.replace("http", "https"), "second"), "does not speak TLS");
    // Bound and not listening, so nobody else can have the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    data::fails(
        list(&format!("http://{}", closed.local_addr().unwrap()), "second"),
        "start a server",
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_limit_on_open_files_is_raised_or_named_with_what_is_needed() {
    for (limit, connections, soft) in [("-Sn 100", "500", "692"), ("-n 300", "500", "300")] {
        let (database, mut command) = (Database::sqlite(), Command::new("sh"));
        command.args([
            "-c",
            &format!(r#"ulimit {limit} && exec "$@""#),
            "sh",
            env!("CARGO_BIN_EXE_tictactoe"),
        ]);
        command.args(["--database", &database.url, "--max-connections", connections]);
        let server = Server::spawn(command).await.unwrap();
        create(&mut server.client().await, classic("g")).await;
        let limits = fs::read_to_string(format!("/proc/{}/limits", server.pid())).unwrap();
        assert_eq!(
            limits.split("Max open files").nth(1).unwrap().split_whitespace().next(),
            Some(soft)
        );
        if soft == "300" {
            server
                .await_log("the server takes 207 connections; for --max-connections 500, raise `ulimit -Hn` to 692")
                .await;
        }
    }
}
