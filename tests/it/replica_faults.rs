//! Replicas, links and PostgreSQL fail under load. With `--nocapture`, each test prints its stall.
#![cfg(unix)]

use std::time::Duration;

use tonic::Code;

use crate::support::{
    cluster::Cluster,
    load::*,
    proto::*,
    proxy::{Cut, Proxy},
    streams::*,
    *,
};

/// A name for one replica's connections, which no other test on the server shares.
fn unique_name() -> String {
    uuid::Uuid::now_v7().simple().to_string()
}

/// Three replicas, of which the last has this URL and name.
async fn with_victim(database: &Database, url: &str, name: &str) -> Vec<Server> {
    let mut servers = replicas(&database.url, 2).await;
    servers.push(replica(&format!("{url}&application_name={name}")).await.unwrap());
    servers
}

/// A backend that is past `FOR UPDATE` and waits for its client has the row.
async fn holds_lock(database: &Database, name: &str) -> bool {
    let sql = format!(
        "SELECT count(*) FROM pg_stat_activity JOIN pg_locks USING (pid)
         WHERE application_name = '{name}' AND wait_event = 'ClientRead'
           AND relation = 'head'::regclass AND mode = 'RowShareLock' AND granted"
    );
    database.number(&sql).await == 1
}

async fn freeze_with_lock(database: &Database, victim: &Server, name: &str) {
    eventually("the replica to freeze with the lock", async || {
        victim.signal("STOP");
        // What it had already sent must arrive first, since that may be its commit.
        tokio::time::sleep(Duration::from_millis(100)).await;
        if holds_lock(database, name).await {
            return Some(());
        }
        victim.signal("CONT");
        None
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_replica_killed_with_the_lock_loses_nothing() {
    let database = Database::postgres().await;
    let name = unique_name();
    let mut servers = with_victim(&database, &database.url, &name).await;
    let load = Load::on(&servers).await;
    freeze_with_lock(&database, &servers[2], &name).await;
    servers.pop().unwrap().kill();
    load.goes_on_at(0..2).await;
    servers.pop().unwrap().kill();
    load.goes_on_at([0]).await;
    servers.push(replica(&database.url).await.unwrap());
    load.finish_and_check(&database.url, &servers).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_replica_frozen_with_the_lock_loses_it_and_rejoins_when_it_thaws() {
    let database = Database::postgres().await;
    let name = unique_name();
    let servers = with_victim(&database, &database.url, &name).await;
    let load = Load::on(&servers).await;
    freeze_with_lock(&database, &servers[2], &name).await;
    load.goes_on_at(0..2).await;
    assert!(!holds_lock(&database, &name).await);
    servers[2].signal("CONT");
    load.goes_on_at(0..3).await;
    load.finish_and_check(&database.url, &servers).await;
}

async fn survives(cut: Cut) {
    let database = Database::postgres().await;
    let (proxy, name) = (Proxy::to(&database.url).await, unique_name());
    let servers = with_victim(&database, &proxy.url, &name).await;
    let load = Load::on(&servers).await;
    proxy.cut(cut).await;
    if !matches!(cut, Cut::AfterCommit) {
        eventually("the lock", async || holds_lock(&database, &name).await.then_some(())).await;
    }
    load.goes_on_at(0..2).await;
    assert!(!holds_lock(&database, &name).await);
    proxy.heal();
    load.goes_on_at(0..3).await;
    load.finish_and_check(&database.url, &servers).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_replica_cut_off_before_its_commit_loses_the_lock() {
    survives(Cut::BeforeCommit).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_replica_cut_off_in_the_middle_of_a_statement_loses_the_lock() {
    survives(Cut::MidStatement).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_commit_whose_answer_is_held_up_is_not_doubled_by_retries() {
    survives(Cut::AfterCommit).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn calls_are_unavailable_while_postgres_is_down_and_replicas_recover_alone() {
    let mut cluster = Cluster::new().await;
    let servers = replicas(&cluster.url, 2).await;
    let load = Load::on(&servers).await;
    cluster.crash();
    let refused = clients(&servers).await.into_iter().map(async |client| {
        let (mut reader, mut writer) = (client.clone(), client);
        let (read, write) = tokio::join!(get(&mut reader, "c0-0"), writer.create_game(classic("")));
        assert_eq!([read.unwrap_err().code(), write.unwrap_err().code()], [Code::Unavailable; 2]);
    });
    futures_util::future::join_all(refused).await;
    let is_healthy = |server: &Server| run(&["health", "--server", &server.url]).status.success();
    assert!(!servers.iter().any(is_healthy));
    cluster.start().await;
    load.goes_on_at(0..2).await;
    assert!(servers.iter().all(is_healthy));
    load.finish_and_check(&cluster.url, &servers).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn reads_and_moves_are_served_from_a_distant_database() {
    let database = Database::postgres().await;
    let proxy = Proxy::to(&database.url).await;
    let server = replica(&proxy.url).await.unwrap();
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    proxy.delay_answers(Duration::from_millis(120));
    play(&mut client, "g", &WIN).await;
    assert_eq!(get(&mut client, "g").await.unwrap().winner, Some(1));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_closed_notification_connection_loses_no_event_and_comes_back() {
    let database = Database::postgres().await;
    let name = unique_name();
    let servers = with_victim(&database, &database.url, &name).await;
    let load = Load::on(&servers).await;
    let close = format!(
        "SELECT count(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity
         WHERE application_name = '{name}' AND query ~ '^LISTEN'"
    );
    for _ in 0..2 {
        eventually("a listener", async || (database.number(&close).await == 1).then_some(())).await;
        load.goes_on_at(0..3).await;
    }
    load.finish_and_check(&database.url, &servers).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn watchers_are_served_while_the_notification_connection_is_silent_and_it_is_replaced() {
    let database = Database::postgres().await;
    let proxy = Proxy::to(&database.url).await;
    let servers = [replica(&database.url).await.unwrap(), replica(&proxy.url).await.unwrap()];
    let [mut player, mut watcher] = clients(&servers).await.try_into().unwrap();
    create(&mut player, classic("g")).await;
    let stream = watch_game(&mut watcher, "g", Some(1)).await.unwrap();
    eventually("a listener", async || (proxy.listeners() == 1).then_some(())).await;
    proxy.strand_listeners();
    play(&mut player, "g", &WIN).await;
    assert_eq!(events_to_end(stream).await.len(), WIN.len());
    eventually("a new listener", async || (proxy.listeners() > 1).then_some(())).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn reads_come_back_each_time_that_all_open_connections_fall_silent() {
    let database = Database::postgres().await;
    let proxy = Proxy::to(&database.url).await;
    let server = replica(&proxy.url).await.unwrap();
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    let mut readers = tokio::task::JoinSet::new();
    for mut client in vec![client.clone(); 6] {
        readers.spawn(async move {
            loop {
                let _ = client.list_games(ListGamesRequest::default()).await;
            }
        });
    }
    for _ in 0..2 {
        proxy.strand_all();
        eventually("a history", async || history(&mut client, "g").await.ok()).await;
        eventually("a write", async || client.create_game(classic("")).await.ok()).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_connection_that_falls_silent_after_its_answer_loses_its_place_in_the_pool() {
    let database = Database::postgres().await;
    let proxy = Proxy::to(&database.url).await;
    let server = replica(&proxy.url).await.unwrap();
    let mut client = server.client().await;
    create(&mut client, classic("the-listed-game")).await;
    proxy.strand_after_answers_with("the-listed-game");
    // One list more than the pool has connections.
    for _ in 0..4 {
        let list = async || client.list_games(ListGamesRequest::default()).await.ok();
        assert_eq!(eventually("a list", list).await.get_ref().games.len(), 1);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_command_waits_for_a_lock_but_not_for_a_silent_connection() {
    let database = Database::postgres().await;
    replica(&database.url).await.unwrap().stop().await;
    let (proxy, name) = (Proxy::to(&database.url).await, unique_name());
    let lock = database.hold("BEGIN; LOCK TABLE events").await;
    let verify = |url: String| {
        let url = format!("{url}&application_name={name}");
        tokio::task::spawn_blocking(move || run(&["verify", "--database", &url]))
    };
    let (patient, stranded) = (verify(database.url.clone()), verify(proxy.url.clone()));
    let waiting = format!(
        "SELECT count(*) FROM pg_stat_activity
         WHERE application_name = '{name}' AND query_start < now() - interval '10 s'
           AND wait_event_type = 'Lock'"
    );
    eventually("both to wait", async || (database.number(&waiting).await == 2).then_some(())).await;
    proxy.strand_all();
    drop(lock);
    data::succeeds(patient.await.unwrap());
    data::fails(stranded.await.unwrap(), "did not answer in time");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_replica_whose_notification_connection_was_reset_still_counts_as_serving() {
    let database = Database::postgres().await;
    let name = unique_name();
    let first = replica(&format!("{}&application_name={name}", database.url)).await.unwrap();
    create(&mut first.client().await, on_clock("g", 600)).await;
    let holder = format!(
        "SELECT coalesce(max(pid), 0)::int8 FROM pg_stat_activity JOIN pg_locks USING (pid)
         WHERE application_name = '{name}' AND locktype = 'advisory'"
    );
    let other_than =
        async |old| Some(database.number(&holder).await).filter(|&pid| pid != old && pid != 0);
    let old = eventually("the lock", async || other_than(0).await).await;
    database.execute(&format!("SELECT pg_terminate_backend({old})")).await;
    eventually("the lock again", async || other_than(old).await).await;
    let second = replica(&database.url).await.unwrap();
    play(&mut second.client().await, "g", &WIN[..1]).await;
    assert_eq!(database.long_outages().await, 0);
}
