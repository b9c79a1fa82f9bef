//! A PostgreSQL primary with a synchronous standby, and URLs that name both. With `--nocapture`,
//! each test under load prints its stall.
#![cfg(unix)]

use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use tokio::time::timeout;

use crate::support::{
    cluster::*,
    data::*,
    load::*,
    proxy::{Cut, Proxy},
    *,
};

/// A primary and its standby, and a URL that names the standby first.
async fn pair() -> (Cluster, Cluster, String) {
    let primary = Cluster::new().await;
    let standby = primary.synchronous_standby().await;
    let url = url_of(&[&standby, &primary]);
    (primary, standby, url)
}

fn url_of(clusters: &[&Cluster]) -> String {
    let address = |cluster: &&Cluster| format!("127.0.0.1:{}", cluster.port);
    let hosts = Vec::from_iter(clusters.iter().map(address)).join(",");
    clusters[0].url.replace(&address(&clusters[0]), &hosts) + "&target_session_attrs=read-write"
}

async fn loses_nothing_when(fail: impl FnOnce(&mut Cluster)) {
    let (mut primary, standby, url) = pair().await;
    let servers = replicas(&url, 2).await;
    let load = Load::on(&servers).await;
    fail(&mut primary);
    standby.promote().await;
    for server in &servers {
        server.await_log(&format!("primary is now 127.0.0.1:{}", standby.port)).await;
    }
    load.goes_on_at(0..2).await;
    load.finish_and_check(&url, &servers).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn no_move_is_lost_when_the_primary_crashes() {
    loses_nothing_when(Cluster::crash).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn no_move_is_lost_when_the_primary_stops_answering() {
    loses_nothing_when(|primary| primary.signal_all("STOP")).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn no_move_is_lost_when_the_old_primary_runs_on() {
    loses_nothing_when(|_| {}).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_replica_that_only_reads_follows_a_promotion_too() {
    let (_primary, standby, url) = pair().await;
    let reader = replica(&url).await.unwrap();
    standby.promote().await;
    create(&mut replica(&url).await.unwrap().client().await, classic("g")).await;
    let mut client = reader.client().await;
    eventually("the new game", async || get(&mut client, "g").await.ok()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_second_address_of_the_primary_stands_in_for_one_that_stops_answering() {
    let database = Database::postgres().await;
    let proxy = Proxy::to(&database.url).await;
    let port_of = |url: &str| url.parse::<PgConnectOptions>().unwrap().get_port();
    let ports = format!("{},{}", port_of(&proxy.url), port_of(&database.url));
    let url = format!("{}&host=127.0.0.1,127.0.0.1&port={ports}", proxy.url);
    let servers = [replica(&url).await.unwrap()];
    let load = Load::on(&servers).await;
    proxy.cut(Cut::AfterCommit).await;
    servers[0].await_log("primary is now").await;
    load.goes_on_at([0]).await;
    load.finish_and_check(&database.url, &servers).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn an_old_primary_that_comes_back_is_never_used() {
    let (mut old, mut new, _) = pair().await;
    let url = url_of(&[&old, &new]);
    let server = replica(&url).await.unwrap();
    let mut client = server.client().await;
    create(&mut client, classic("before")).await;
    old.crash();
    new.promote().await;
    eventually("a write", async || client.create_game(classic("after")).await.ok()).await;
    old.start().await;
    assert_eq!(listed(&mut replica(&url).await.unwrap().client().await).await, ["after", "before"]);

    new.crash();
    // Time for several checks of both hosts.
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(reason(get(&mut client, "after").await), "STORAGE_UNAVAILABLE");
    new.start().await;
    eventually("a read", async || get(&mut client, "after").await.ok()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_move_is_neither_acknowledged_nor_shown_while_the_standby_is_away() {
    let (primary, mut standby, url) = pair().await;
    // The writer must override this.
    primary.execute("ALTER ROLE postgres SET synchronous_commit = off").await;
    let server = replica(&url).await.unwrap();
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    standby.crash();
    // This outlasts the statement timeout, which must not end the wait for the standby.
    assert_eq!(reason(client.r#move(mark("g", 0, 0, 1)).await), "STORAGE_UNAVAILABLE");
    if let Ok(Ok(game)) = timeout(Duration::from_secs(1), get(&mut client, "g")).await {
        assert_eq!(game.version, 1);
    }
    standby.start().await;
    eventually("a write", async || client.create_game(classic("")).await.ok()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn each_of_libpqs_lists_leads_to_the_primary_and_without_one_each_host_is_named() {
    let (mut primary, standby, url) = pair().await;
    create(&mut replica(&url).await.unwrap().client().await, classic("g")).await;
    let ports = format!("{},1,{}", standby.port, primary.port);
    let hosts = "127.0.0.1,127.0.0.1,127.0.0.1";
    let sockets =
        format!("{0},{0},{1}", standby.folder.path().display(), primary.folder.path().display());
    let base = format!("postgres://postgres:{PASSWORD}@/postgres");
    for (query, variables) in [
        (format!("host={hosts}&port={ports}"), vec![]),
        (format!("host={sockets}&port={ports}&target_session_attrs=any"), vec![]),
        (format!("host=a.invalid,b.invalid,c.invalid&hostaddr={hosts}&port={ports}"), vec![]),
        (
            String::new(),
            vec![("PGHOST", hosts), ("PGPORT", &ports), ("PGTARGETSESSIONATTRS", "primary")],
        ),
    ] {
        let mut command = tictactoe();
        command.envs(variables).args(["--database", &format!("{base}?{query}")]);
        let server = Server::spawn(command).await.unwrap();
        assert_eq!(listed(&mut server.client().await).await, ["g"]);
    }

    primary.crash();
    let log = replica(&url).await.err().unwrap();
    let standby_named =
        format!("no host is the primary; 127.0.0.1:{}: it is a standby", standby.port);
    let primary_named = format!("; 127.0.0.1:{}: error communicating", primary.port);
    assert!(log.contains(&standby_named) && log.contains(&primary_named), "{log}");
    assert!(!log.contains(PASSWORD));
}
