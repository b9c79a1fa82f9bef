//! The server's own heartbeat notices stalls. The simulation checks what they may cost a player.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::{fs, time::Duration};

use crate::support::{data::*, disk::Disk, proto::*, streams::*, *};

#[tokio::test]
async fn a_short_freeze_is_recorded_as_an_outage() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, on_clock("g", 600)).await;
    server.signal("STOP");
    // The stored times show only a freeze of over two seconds, so this one needs the heartbeat.
    tokio::time::sleep(Duration::from_millis(1200)).await;
    server.signal("CONT");

    let count = "SELECT count(*) FROM outages WHERE end_time - start_time >= 1000000";
    eventually("the outage", async || (database.number(count).await > 0).then_some(())).await;
    assert_sound(&database);
}

#[tokio::test]
async fn a_player_still_runs_out_of_time_on_a_slow_disk() {
    let disk = Disk::new();
    let server = disk.serve(&[]).await.unwrap();
    fs::write(disk.root.join("slow"), "").unwrap();
    let mut client = server.client().await;
    create(&mut client, on_clock("g", 1)).await;
    eventually("the timeout", async || {
        let game = get(&mut client, "g").await.unwrap();
        (game.end_reason() == EndReason::Timeout).then_some(())
    })
    .await;
    assert_sound(&disk.database);
}
