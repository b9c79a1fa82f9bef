//! Under a `time_control`, nobody loses on time through the service's fault.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::{fs, time::Duration};

use tokio::time::sleep;

use crate::support::{cluster::Cluster, data::*, disk::Disk, load::*, proto::*, streams::*, *};

const BANK: i64 = 3;
const DOWNTIME: Duration = Duration::from_secs(4);

/// Player 2 is on turn, with three seconds. Returns the deadline.
async fn begin(server: &Server) -> Duration {
    let mut client = server.client().await;
    create(&mut client, on_clock("g", BANK)).await;
    since_epoch(play(&mut client, "g", &WIN[..1]).await[0].move_deadline)
}

fn late_move() -> MoveRequest {
    MoveRequest { expected_version: Some(2), ..mark("g", 0, 1, 2) }
}

/// The move is accepted, and what the outage took is still there.
async fn assert_time_is_back(server: &Server, url: &str) {
    let mut client = server.client().await;
    let reply = eventually("the move", async || match client.r#move(late_move()).await {
        Err(status) if status.code() == tonic::Code::Unavailable => None,
        reply => Some(reply.unwrap().into_inner()),
    })
    .await;
    assert_eq!((reply.version, reply.status()), (3, GameStatus::InProgress));
    assert!(reply.time_left[1].seconds >= 1, "{reply:?}");
    let export = succeeds(run(&["export", "--database", url]));
    assert!(export.contains(r#"{"outage":{"number":1,"#), "{export}");
    assert!(succeeds(run(&["verify", "--database", url])).starts_with("sound"));
    let copy = Database::new().await;
    succeeds(import(&copy, &export));
    assert_sound(&copy);
    assert_eq!(succeeds(on(&copy, &["export"])), export);
    let without: String =
        export.split_inclusive('\n').filter(|line| !line.contains(r#""outage""#)).collect();
    fails(import(&Database::sqlite(), without), "breaks the rules");
}

#[tokio::test]
async fn a_crash_costs_no_time_and_a_watcher_who_resumes_learns_the_new_deadline() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let deadline = begin(&server).await;
    server.kill();
    sleep(DOWNTIME).await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let listed = client.list_games(ListGamesRequest::default()).await.unwrap().into_inner().games;
    let game = get(&mut client, "g").await.unwrap();
    assert!(
        game.version == 2
            && since_epoch(game.move_deadline) >= deadline + DOWNTIME + Duration::from_secs(5)
    );
    assert_eq!(listed[0].move_deadline, game.move_deadline);
    let mut stream = watch_game(&mut client, "g", Some(2)).await.unwrap();
    assert_eq!(
        next(&mut stream).await.unwrap().unwrap().update,
        Some(watch_game_response::Update::Game(game))
    );
    assert_time_is_back(&server, &database.url).await;
    assert_eq!(next_event(&mut stream).await.unwrap().version, 3);
}

#[tokio::test]
async fn even_a_quick_restart_gives_time_to_reconnect_and_the_flag_still_falls() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let deadline = begin(&server).await;
    server.stop().await;
    let server = Server::start(&database, &["--cache-size", "0"]).await;
    let mut client = server.client().await;
    let later = get(&mut client, "g").await.unwrap().move_deadline;
    assert!(since_epoch(later) >= deadline + Duration::from_secs(5));
    let end =
        feed_events(&mut watch_feed(&mut client, database.position(2).await).await.unwrap(), 1)
            .await
            .remove(0);
    assert_eq!((end.winner, end.end_reason()), (Some(1), EndReason::Timeout));
    assert!(since_epoch(end.time) >= since_epoch(later));
    assert_sound(&database);
}

#[tokio::test]
async fn a_frozen_server_costs_no_time_and_tells_its_watchers() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let deadline = begin(&server).await;
    let mut stream = watch_game(&mut server.client().await, "g", Some(2)).await.unwrap();
    server.signal("STOP");
    sleep(DOWNTIME).await;
    server.signal("CONT");
    let update = next(&mut stream).await.unwrap().unwrap().update.unwrap();
    let watch_game_response::Update::Game(game) = update else { panic!("{update:?}") };
    assert!(since_epoch(game.move_deadline) >= deadline + DOWNTIME);
    assert_time_is_back(&server, &database.url).await;
}

#[tokio::test]
async fn a_full_disk_and_a_hanging_one_cost_no_time() {
    for fault in ["full", "stall"] {
        let disk = Disk::new();
        let server = disk.serve(&[]).await.unwrap();
        begin(&server).await;
        fs::write(disk.root.join(fault), "").unwrap();
        sleep(DOWNTIME).await;
        assert_eq!(get(&mut server.client().await, "g").await.unwrap().version, 2);
        fs::remove_file(disk.root.join(fault)).unwrap();
        assert_time_is_back(&server, &disk.database.url).await;
    }
}

#[tokio::test]
async fn a_database_that_takes_all_but_events_costs_no_time_and_health_stays_down() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    begin(&server).await;
    database.refuse_events().await;
    server.await_log("the database failed").await;
    sleep(DOWNTIME).await;
    assert!(!server.log().contains("the database works again"));
    database.accept_events().await;
    assert_time_is_back(&server, &database.url).await;
}

#[tokio::test]
async fn a_system_clock_that_jumps_ahead_costs_no_time() {
    let disk = Disk::new();
    let server = disk.serve(&[]).await.unwrap();
    begin(&server).await;
    fs::write(disk.root.join("ahead"), "").unwrap();
    assert_time_is_back(&server, &disk.database.url).await;
}

#[tokio::test]
async fn a_system_clock_that_jumps_back_and_returns_costs_no_time() {
    let disk = Disk::new();
    let server = disk.serve(&[]).await.unwrap();
    let mut client = server.client().await;
    begin(&server).await;
    fs::write(disk.root.join("behind"), "").unwrap();
    assert_eq!(
        client.r#move(late_move()).await.unwrap().get_ref().time_left[1],
        seconds(BANK).unwrap()
    );
    sleep(DOWNTIME).await;
    fs::remove_file(disk.root.join("behind")).unwrap();
    let reply = client.r#move(mark("g", 1, 1, 1)).await.unwrap().into_inner();
    assert!(reply.version == 4 && reply.time_left[0].seconds >= 1, "{reply:?}");
    assert_sound(&disk.database);
}

#[tokio::test]
async fn the_time_is_stored_only_while_a_clock_runs() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let alive = async || database.number("SELECT coalesce(alive_time, 0) FROM head").await;
    create(&mut client, classic("plain")).await;
    assert_eq!(alive().await, 0);
    create(&mut client, CreateGameRequest { move_timeout: seconds(60), ..classic("slow") }).await;
    for action in [rulings::PAUSE, rulings::RESUME, rulings::PAUSE] {
        let is_paused = rulings::rule(&mut client, "slow", action).await.unwrap().paused;
        eventually("the time to follow", async || {
            ((alive().await == 0) == is_paused).then_some(())
        })
        .await;
    }
    create(&mut client, on_clock("g", 600)).await;
    let first = alive().await;
    eventually("a commit of an idle server", async || (alive().await > first).then_some(())).await;
    abort(&mut client, "g").await.unwrap();
    eventually("the commits to stop", async || (alive().await == 0).then_some(())).await;
    let outages = database.long_outages().await;
    server.kill();
    create(&mut Server::start(&database, &[]).await.client().await, on_clock("h", 600)).await;
    assert_eq!(database.long_outages().await, outages);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_stopped_postgres_costs_no_time() {
    let mut cluster = Cluster::new().await;
    let servers = replicas(&cluster.url, 2).await;
    begin(&servers[0]).await;
    cluster.crash();
    sleep(DOWNTIME).await;
    cluster.start().await;
    assert_time_is_back(&servers[1], &cluster.url).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn one_live_replica_means_no_outage_whatever_the_clock_of_another_says() {
    let (database, mut disk) = (Database::postgres().await, Disk::new());
    let live = replica(&database.url).await.unwrap();
    create(&mut live.client().await, on_clock("g", 600)).await;
    disk.database.url = database.url.clone();
    fs::write(disk.root.join("ahead"), "").unwrap();
    for (row, col, player) in [(0, 0, 1), (1, 1, 2)] {
        let ahead = disk.serve(&[]).await.unwrap();
        let reply = ahead.client().await.r#move(mark("g", row, col, player)).await.unwrap();
        assert!(reply.get_ref().time_left.iter().all(|left| left.seconds > 500));
        ahead.kill();
    }
    assert_eq!(database.long_outages().await, 0);
}

#[tokio::test]
async fn a_turn_is_spared_each_of_thousands_of_outages_and_older_ones_are_not_read() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let game = create(&mut server.client().await, on_clock("g", 600)).await;
    server.stop().await;
    let (position, start) = (database.position(1).await, since_epoch(game.create_time).as_micros());
    // The first 3,000 are before the game. Had they been read, they would have stopped its clock.
    let rows = (1..=8000).map(|number| match number {
        ..3000 => format!("({number}, 0, {start}, {})", start + 3_600_000_000),
        3000 => format!("({number}, 0, 0, 1)"),
        _ => format!("({number}, {position}, {0}, {0} + 10000)", start + number * 20_000),
    });
    let rows = Vec::from_iter(rows).join(", ");
    database.execute(&format!("DELETE FROM outages; INSERT INTO outages VALUES {rows}")).await;

    let server = Server::start(&database, &[]).await;
    let deadline = get(&mut server.client().await, "g").await.unwrap().move_deadline;
    assert_eq!(since_epoch(deadline) - since_epoch(game.move_deadline), Duration::from_secs(50));
}
