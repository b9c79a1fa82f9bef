//! Several servers on one PostgreSQL database act as one.

use futures_util::future::join_all;
use tonic::Code;

use crate::support::{load::*, proto::*, streams::*, *};

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn of_moves_that_race_on_different_replicas_exactly_one_wins() {
    let database = Database::postgres().await;
    let servers = replicas(&database.url, 3).await;
    let mut clients = clients(&servers).await;
    for round in 0..20 {
        let id = &format!("g{round}");
        create(&mut clients[round % 3], classic(id)).await;
        let race =
            (0..9).zip(clients.iter().cloned().cycle()).map(|(cell, mut client)| async move {
                client.r#move(mark(id, cell / 3, cell % 3, 1)).await
            });
        let mut cells = Vec::new();
        for reply in join_all(race).await {
            cells.push(i32::from(reply.is_ok()));
            assert!(reply.err().is_none_or(|status| status.code() == Code::FailedPrecondition));
        }
        assert_eq!(cells.iter().sum::<i32>(), 1);
        for client in &mut clients {
            assert_eq!(get(client, id).await.unwrap().cells, cells);
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn every_read_on_one_replica_sees_what_another_acknowledged() {
    let database = Database::postgres().await;
    let servers = replicas(&database.url, 2).await;
    let [mut one, mut other] = clients(&servers).await.try_into().unwrap();
    for round in 0..10 {
        let id = &format!("g{round}");
        assert_eq!(get(&mut other, id).await.unwrap_err().code(), Code::NotFound);
        let game = create(&mut one, classic(id)).await;
        assert_eq!(get(&mut other, id).await.unwrap(), game);
        for (version, (row, col)) in (2..).zip(WIN) {
            one.r#move(mark(id, row, col, version % 2 + 1)).await.unwrap();
            let seen = match (version + round) % 3 {
                0 => get(&mut other, id).await.unwrap().version,
                1 => history(&mut other, id).await.unwrap().last().unwrap().version,
                _ => {
                    let list = other.list_games(ListGamesRequest::default()).await.unwrap();
                    list.get_ref().games[0].version
                }
            };
            assert_eq!(seen, version);
            std::mem::swap(&mut one, &mut other);
        }
        delete(&mut one, id).await.unwrap();
        assert_eq!(get(&mut other, id).await.unwrap_err().code(), Code::NotFound);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_games_stream_resumes_on_any_replica() {
    let database = Database::postgres().await;
    let servers = replicas(&database.url, 3).await;
    let mut clients = clients(&servers).await;
    create(&mut clients[0], classic("g")).await;
    let whole = watch_game(&mut clients[2], "g", Some(0)).await.unwrap();
    let mut resumed = Vec::new();
    for (turn, (version, (row, col))) in (1..).zip(WIN).enumerate() {
        let mut stream = watch_game(&mut clients[turn % 3], "g", Some(version)).await.unwrap();
        clients[(turn + 1) % 3].r#move(mark("g", row, col, 2 - version % 2)).await.unwrap();
        resumed.extend(next_event(&mut stream).await);
    }
    let events = history(&mut clients[1], "g").await.unwrap();
    assert_eq!(resumed, events[1..]);
    assert_eq!(events_to_end(whole).await, events);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn the_feed_skips_nothing_while_all_replicas_commit_and_its_reader_moves_between_them() {
    let database = Database::postgres().await;
    let servers = replicas(&database.url, 3).await;
    let load = Load::on(&servers).await;
    for _ in 0..15 {
        load.goes_on_at(0..3).await;
    }
    load.finish_and_check(&database.url, &servers).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn each_timeout_fires_once_though_every_replica_sweeps() {
    const GAMES: usize = 30;
    let database = Database::postgres().await;
    let servers = replicas(&database.url, 3).await;
    let mut clients = clients(&servers).await;
    let move_timeout = Some(prost_types::Duration { seconds: 2, nanos: 0 });
    let ids: Vec<_> = (0..GAMES).map(|number| format!("g{number}")).collect();
    // With three seats the game outlives its first timeout, so a repeat would take out a player.
    let game = |id: &String| CreateGameRequest { move_timeout, ..between(id, &[""; 3]) };
    create_all(&mut clients[0], ids.iter().map(game)).await;
    play_all(&mut clients[0], ids.iter().map(|id| mark(id, 0, 0, 1))).await;
    for (id, turn) in ids.iter().zip(0..) {
        let stream = watch_game(&mut clients[turn % 3], id, Some(1)).await.unwrap();
        let events = events_to_end(stream).await;
        assert_eq!((events.len(), events[2].winner), (3, Some(1)));
        for (pair, player) in events.windows(2).zip(2..) {
            assert_eq!(pair[1].kind, Some(event::Kind::TimedOut(event::TimedOut { player })));
            assert!(since_epoch(pair[1].time) >= since_epoch(pair[0].move_deadline));
        }
    }
    assert_eq!(database.number("SELECT count(*) FROM events").await, 4 * GAMES as i64);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn replicas_start_and_migrate_at_the_same_moment() {
    let database = Database::postgres().await;
    let servers = replicas(&database.url, 6).await;
    for mut client in clients(&servers).await {
        create(&mut client, classic("")).await;
    }
    assert_eq!(database.number("SELECT count(*) FROM head").await, 1);
    assert_eq!(database.number("SELECT position FROM head").await, database.position(6).await);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_foreign_schema_and_a_newer_one_are_refused_and_left_alone() {
    let database = Database::postgres().await;
    database.execute("CREATE TABLE invoices (id int)").await;
    let log = replica(&database.url).await.err().unwrap();
    assert!(log.contains("not a tictactoe database"), "{log}");
    let tables = "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()";
    assert_eq!(database.number(tables).await, 1);

    database.execute("DROP TABLE invoices").await;
    replica(&database.url).await.unwrap().stop().await;
    let newer = "INSERT INTO _sqlx_migrations (version, description, success, checksum, \
                 execution_time) VALUES (999, 'newer', true, '', 0)";
    database.execute(newer).await;
    let log = replica(&database.url).await.err().unwrap();
    assert!(log.contains("format 999") && log.contains("upgrade"), "{log}");
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn tls_to_postgres_is_verified_and_the_password_reaches_no_log() {
    use crate::support::cluster::{Cluster, PASSWORD};

    let mut cluster = Cluster::new().await;
    let url = cluster.url.clone();
    let start = async |url: &str| {
        let mut command = tictactoe();
        command.args(["--database", url, "--log-level", "trace"]);
        Server::spawn(command).await
    };
    let stranger = cluster.folder.path().join("stranger.crt");
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    std::fs::write(&stranger, identity.cert.pem()).unwrap();
    let without_password = url.replace(&format!(":{PASSWORD}"), "");
    for (url, cause) in [
        (format!("{url}&sslrootcert={}", stranger.display()), "certificate"),
        (url.replace("127.0.0.1", "localhost"), "certificate"),
        (format!("{url}&sslmode=disable"), "no encryption"),
        (url.replace(PASSWORD, &format!("{PASSWORD}-2")), "password authentication failed"),
        (format!("{without_password}&pasword={PASSWORD}"), "option pasword"),
        (url.replace(PASSWORD, &format!("{PASSWORD}/")), "percent-encode"),
        (url.replace("://", ":/"), "percent-encode"),
        (url.replace("://", ":///"), "percent-encode"),
        (
            url.replace(&format!("postgres:{PASSWORD}"), &format!("localhost:1/{PASSWORD}")),
            "percent-encode",
        ),
    ] {
        let log = start(&url).await.err().unwrap();
        assert!(log.contains(cause) && !log.contains(PASSWORD), "{url}: {log}");
    }

    let server = start(&url).await.unwrap();
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    cluster.crash();
    let status = get(&mut client, "g").await.unwrap_err();
    assert!(!format!("{status:?}").contains(PASSWORD));
    let logged = async || Some(server.log()).filter(|log| log.contains("the database failed"));
    for log in
        [eventually("the failure's log line", logged).await, start(&url).await.err().unwrap()]
    {
        assert!(log.contains("postgres://postgres@127.0.0.1") && !log.contains(PASSWORD), "{log}");
    }
}
