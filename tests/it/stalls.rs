//! Players who answer at once keep their time, in trouble that leaves no long gap.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::{fs, time::Duration};

use futures_util::FutureExt;
use tokio::time::sleep;
use tonic::Code;

use crate::support::{data::*, disk::Disk, load::*, proto::*, streams::*, *};

const BANK: Duration = Duration::from_secs(2);
const MOST_CHARGED: Duration = Duration::from_millis(500);
const TROUBLE: Duration = Duration::from_millis(1200);

/// Plays a game, on each server in turn. Each move is sent into trouble that lasts this long.
async fn play_through<T>(
    servers: &[Server],
    span: Duration,
    begin_trouble: impl AsyncFn() -> T,
    end_trouble: impl Fn(T),
) {
    let mut clients = clients(servers).await;
    create(&mut clients[0], on_clock("g", BANK.as_secs() as i64)).await;
    let mut banks = [BANK; 2];
    for (turn, (row, col)) in WIN.into_iter().enumerate() {
        let seat = turn % 2;
        let expected_version = Some(turn as i32 + 1);
        let request = MoveRequest { expected_version, ..mark("g", row, col, seat as i32 + 1) };
        let client = &mut clients[turn % servers.len()];
        let played = eventually("the move", async || match client.r#move(request.clone()).await {
            Err(status)
                if [Code::Unavailable, Code::ResourceExhausted].contains(&status.code()) =>
            {
                None
            }
            reply => Some(reply.unwrap().into_inner()),
        });
        let trouble = begin_trouble().await;
        let ((), reply) = tokio::join!(sleep(span).map(|()| end_trouble(trouble)), played);
        let left = reply.time_left[seat].try_into().unwrap();
        assert!(banks[seat] - left <= MOST_CHARGED, "move {turn} left {left:?} of {banks:?}");
        banks[seat] = left;
    }
}

#[tokio::test]
async fn a_slow_disk_costs_no_time_and_the_flag_still_falls() {
    let disk = Disk::new();
    let servers = [disk.serve(&[]).await.unwrap()];
    fs::write(disk.root.join("slow"), "").unwrap();
    play_through(&servers, Duration::ZERO, async || (), drop).await;
    let mut client = servers[0].client().await;
    create(&mut client, on_clock("absent", 1)).await;
    let stream = watch_game(&mut client, "absent", Some(1)).await.unwrap();
    assert_eq!(events_to_end(stream).await[0].end_reason(), EndReason::Timeout);
    assert_sound(&disk.database);
}

#[tokio::test]
async fn a_server_that_freezes_again_and_again_costs_no_time() {
    let database = Database::new().await;
    let servers = [Server::start(&database, &[]).await];
    let freeze = async || servers[0].signal("STOP");
    play_through(&servers, TROUBLE, freeze, |()| servers[0].signal("CONT")).await;
    assert_sound(&database);
}

#[tokio::test]
async fn brief_failures_cost_no_time() {
    let disk = Disk::new();
    let servers = [disk.serve(&[]).await.unwrap()];
    let full = disk.root.join("full");
    let fill = async || fs::write(&full, "").unwrap();
    play_through(&servers, TROUBLE, fill, |()| fs::remove_file(&full).unwrap()).await;
    assert_sound(&disk.database);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_locked_table_costs_no_time_on_any_replica() {
    for table in ["head", "events", "games"] {
        let database = Database::postgres().await;
        let servers = replicas(&database.url, 2).await;
        let lock = async || database.hold(&format!("BEGIN; LOCK TABLE {table}")).await;
        play_through(&servers, TROUBLE, lock, drop).await;
        assert_sound(&database);
    }
}
