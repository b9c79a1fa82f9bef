//! Starting the server, failing to, and asking what it offers.

use std::{fs, net::TcpListener, path::Path, process::Stdio};

use futures_util::stream;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::support::*;

const SERVICE: &str = "tictactoe.v1.GameService";

/// The server must exit 1 with one line that says this, and leave the file as it was.
async fn assert_refuses(file: &Path, listen: &str, says: &str) {
    let before = fs::read(file).ok();
    let mut command = tictactoe();
    command.args(["--listen", listen, "--database"]).arg(file).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let started = std::time::Instant::now();
    eventually("an exit", async || {
        if started.elapsed() > PATIENCE / 2 {
            child.kill().unwrap();
        }
        child.try_wait().unwrap()
    })
    .await;
    let output = child.wait_with_output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), message.lines().count()), (Some(1), 1), "{message}");
    assert!(message.starts_with("error: ") && message.contains(says), "{message}");
    assert!(fs::read(file).ok() == before, "{} changed", file.display());
}

const ANY_PORT: &str = "127.0.0.1:0";

#[tokio::test]
async fn a_taken_port_stops_the_server_before_it_makes_a_database() {
    let taken = TcpListener::bind(ANY_PORT).unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let database = Database::sqlite();
    assert_refuses(&database.path(), &address, &format!("cannot listen on {address}")).await;
}

#[tokio::test]
async fn a_path_that_cannot_be_written_is_named() {
    let database = Database::sqlite();
    fs::write(database.path(), "a file, not a folder").unwrap();
    let under_a_file = database.path().join("games.db");
    assert_refuses(&under_a_file, ANY_PORT, under_a_file.to_str().unwrap()).await;
    assert_refuses(database.folder.path(), ANY_PORT, "is a folder").await;
}

#[tokio::test]
async fn a_file_that_is_not_this_services_database_is_left_alone() {
    for text in ["x", "milk\n", &"a longer note\n".repeat(500)] {
        let database = Database::sqlite();
        fs::write(database.path(), text).unwrap();
        assert_refuses(&database.path(), ANY_PORT, "not a tictactoe database").await;
    }
    for mode in ["DELETE", "WAL"] {
        let database = Database::sqlite();
        database.execute(&format!("PRAGMA journal_mode = {mode}; CREATE TABLE events (a)")).await;
        assert_refuses(&database.path(), ANY_PORT, "not a tictactoe database").await;
    }
}

#[tokio::test]
async fn a_database_from_a_newer_release_is_left_alone() {
    let database = Database::sqlite();
    Server::start(&database, &[]).await.stop().await;
    let newer = "INSERT INTO _sqlx_migrations (version, description, success, checksum, \
                 execution_time) VALUES (9999, 'future', true, x'00', 0)";
    database.execute(newer).await;
    assert_refuses(&database.path(), ANY_PORT, "upgrade tictactoe").await;
}

#[tokio::test]
async fn a_second_server_on_the_same_file_stops_and_the_first_goes_on() {
    let database = Database::sqlite();
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    assert_refuses(&database.path(), ANY_PORT, "another").await;
    #[cfg(unix)]
    {
        let link = database.folder.path().join("link.db");
        std::os::unix::fs::symlink(database.path(), &link).unwrap();
        assert_refuses(&link, ANY_PORT, "another").await;
    }
    assert_eq!(play(&mut client, "g", &[(0, 0)]).await[0].version, 2);
}

#[tokio::test]
async fn variables_set_flags_and_the_log_names_address_and_database() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("not/yet there/games.db");
    let mut command = tictactoe();
    command.arg("serve").env("TICTACTOE_DATABASE", &file).env("TICTACTOE_LOG_FORMAT", "json");
    let server = Server::spawn(command).await.unwrap();
    let log = server.log();
    let line: serde_json::Value = serde_json::from_str(log.lines().nth(1).unwrap()).unwrap();
    let expected = format!("listening on {} with the database {}", server.url, file.display());
    assert!(line.to_string().contains(&expected), "{line}");
    assert!(file.is_file());
}

#[tokio::test]
async fn the_log_says_when_a_database_is_new_and_where_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = tictactoe();
    command.current_dir(&folder).args(["--database", "gamse.db"]);
    let log = Server::spawn(command).await.unwrap().log();
    let file = fs::canonicalize(folder.path().join("gamse.db")).unwrap();
    assert!(log.contains(&format!("made a new database: {}", file.display())), "{log}");

    let database = Database::new().await;
    for is_new in [true, false] {
        let log = Server::start(&database, &[]).await.log();
        assert_eq!(log.contains("made a new database"), is_new, "{log}");
    }
}

#[test]
fn help_gives_a_variable_for_every_flag_and_version_names_the_release() {
    let stdout = |flag| {
        let output = run(&[flag]);
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(stdout("--version").trim(), concat!("tictactoe ", env!("CARGO_PKG_VERSION")));
    let help = stdout("--help");
    let flags = help.lines().filter_map(|line| line.trim().strip_prefix("--")?.split_once(" <"));
    let flags = Vec::from_iter(flags.map(|(name, _)| name));
    assert!(flags.contains(&"listen") && flags.contains(&"database"), "{help}");
    for flag in flags {
        let variable = format!("TICTACTOE_{}", flag.to_uppercase().replace('-', "_"));
        assert!(help.contains(&variable), "no {variable}");
    }
}

#[tokio::test]
async fn health_checks_pass_only_while_the_server_serves() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut health = HealthClient::new(server.channel().await);
    let about = |service: &str| HealthCheckRequest { service: service.into() };
    for service in ["", SERVICE] {
        // The port opens before the log is replayed.
        eventually("SERVING", async || {
            let reply = health.check(about(service)).await.unwrap();
            (reply.get_ref().status() == ServingStatus::Serving).then_some(())
        })
        .await;
    }
    assert_eq!(health.check(about("other")).await.unwrap_err().code(), tonic::Code::NotFound);
    assert!(run(&["health", "--server", &server.url]).status.success());

    // Frozen, it keeps its port, which another test's server could take from a stopped one.
    server.signal("STOP");
    let output = run(&["health", "--server", &server.url]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains(&server.url));
}

/// The two versions of reflection have the same messages under different names.
macro_rules! reflection_test {
    ($name:ident, $version:ident) => {
        #[tokio::test]
        async fn $name() {
            use tonic_reflection::pb::$version::{
                ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
                server_reflection_request::MessageRequest as Ask,
                server_reflection_response::MessageResponse as Answer,
            };
            let database = Database::new().await;
            let server = Server::start(&database, &[]).await;
            let mut client = ServerReflectionClient::new(server.channel().await);
            let mut ask = async |ask| {
                let request =
                    ServerReflectionRequest { host: String::new(), message_request: Some(ask) };
                let replies = client.server_reflection_info(stream::iter([request])).await;
                replies.unwrap().get_mut().message().await.unwrap().unwrap().message_response
            };
            let answer = ask(Ask::ListServices(String::new())).await;
            let Some(Answer::ListServicesResponse(list)) = answer else { panic!("{answer:?}") };
            assert!(list.service.iter().any(|service| service.name == SERVICE));
            // Without the error types, grpcurl could not print a reason.
            for symbol in [SERVICE, "google.rpc.ErrorInfo", "google.rpc.BadRequest"] {
                let answer = ask(Ask::FileContainingSymbol(symbol.into())).await;
                assert!(matches!(answer, Some(Answer::FileDescriptorResponse(_))), "{symbol}");
            }
        }
    };
}

reflection_test!(reflection_v1_describes_the_service_and_its_errors, v1);
reflection_test!(reflection_v1alpha_describes_the_service_and_its_errors, v1alpha);
