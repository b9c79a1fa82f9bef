//! Power cuts, failed writes and a full disk, on the disk that `support/disk.c` imitates.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::fs;

use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tonic::Status;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::support::{data::*, disk::Disk, proto::*, streams::*, *};

/// Plays one game after another, each to its win.
#[derive(Default)]
struct Caller {
    name: usize,
    acknowledged: usize,
}

impl Caller {
    const WRITES_PER_GAME: usize = 1 + WIN.len();

    fn game(&self, number: usize) -> String {
        format!("c{}-{number}", self.name)
    }

    /// After a failure, this is the retry of the call that failed.
    async fn write(&mut self, client: &mut Client) -> Result<(), Status> {
        let id = self.game(self.acknowledged / Self::WRITES_PER_GAME);
        match self.acknowledged % Self::WRITES_PER_GAME {
            0 => drop(client.create_game(classic(&id)).await?),
            step => {
                let ((row, col), version) = (WIN[step - 1], step as i32);
                let request = mark(&id, row, col, 2 - version % 2);
                let request = MoveRequest { expected_version: Some(version), ..request };
                let reply = client.r#move(request).await?.into_inner();
                let winner = i32::from(step == WIN.len());
                assert_eq!((reply.version, reply.winner), (version + 1, Some(winner)));
            }
        }
        self.acknowledged += 1;
        Ok(())
    }

    /// How many of its writes the server shows. Each board must be the one that they make.
    async fn stored(&self, client: &mut Client) -> usize {
        let mut writes = 0;
        for number in 0..=self.acknowledged / Self::WRITES_PER_GAME {
            let game = match get(client, &self.game(number)).await {
                Ok(game) => game,
                missing => {
                    assert_eq!(reason(missing), "GAME_NOT_FOUND");
                    continue;
                }
            };
            let mut cells = [0; 9];
            for (version, (row, col)) in (1..game.version).zip(WIN) {
                cells[(row * 3 + col) as usize] = 2 - version % 2;
            }
            assert_eq!(game.cells, cells);
            writes += game.version as usize;
        }
        assert!(writes <= self.acknowledged + 1, "more is stored than was sent");
        writes
    }
}

/// Cuts the power again and again, and returns the first loss of an acknowledged write.
async fn first_loss(disk: &Disk) -> Option<String> {
    let mut random = fastrand::Rng::with_seed(5);
    let mut callers: Vec<_> = (0..4).map(|name| Caller { name, acknowledged: 0 }).collect();
    // The first start, which makes the tables.
    for calls in [2, 5, 9, 20, 45] {
        disk.arm("cut", calls);
        drop(disk.serve(&[]).await);
        disk.disarm("cut");
        disk.discard_unsynced();
    }
    for round in 0..=16 {
        let mut server = disk.serve(&[]).await.unwrap();
        let mut client = server.client().await;
        for caller in &callers {
            let (stored, acknowledged) = (caller.stored(&mut client).await, caller.acknowledged);
            if stored < acknowledged {
                return Some(format!("round {round}: {stored} of {acknowledged} writes are left"));
            }
        }
        if round == 16 {
            break;
        }
        // Some cuts fall in a stop, which folds the WAL into the database.
        let stops = round % 4 == 3;
        disk.arm("cut", random.usize(1..if stops { 16 } else { 200 }));
        if stops {
            drop(client);
            server.signal("TERM");
        } else {
            join_all(callers.iter_mut().map(|caller| {
                let mut client = client.clone();
                async move {
                    for _ in 0..500 {
                        if caller.write(&mut client).await.is_err() {
                            break;
                        }
                    }
                }
            }))
            .await;
        }
        server.exit_status().await;
        assert!(disk.disarm("cut") || stops, "the power was never cut");
        disk.discard_unsynced();
    }
    assert!(callers.iter().all(|caller| caller.acknowledged > Caller::WRITES_PER_GAME));
    assert_sound(&disk.database);
    None
}

#[tokio::test]
async fn power_cuts_lose_no_acknowledged_write() {
    assert_eq!(first_loss(&Disk::new()).await, None);
}

#[tokio::test]
async fn the_same_power_cuts_lose_writes_on_a_disk_that_skips_syncs() {
    let disk = Disk::new();
    fs::write(disk.root.join("careless"), "").unwrap();
    assert!(first_loss(&disk).await.is_some());
}

#[tokio::test]
async fn no_failed_write_or_sync_brings_a_wrong_answer_or_a_loss() {
    let disk = Disk::new();
    let mut refusals = 0;
    let mut server = disk.serve(&[]).await.unwrap();
    for nth in 1.. {
        let mut client = server.client().await;
        let mut caller = Caller { name: nth, acknowledged: 0 };
        disk.arm("fail", nth);
        while caller.acknowledged < 3 {
            eventually("a write to work", async || {
                let written = caller.write(&mut client).await;
                assert!(caller.stored(&mut client).await >= caller.acknowledged, "call {nth}");
                if written.is_ok() {
                    return Some(());
                }
                assert_eq!(reason(written), "STORAGE_UNAVAILABLE");
                refusals += 1;
                None
            })
            .await;
        }
        drop(client);
        server.signal("TERM");
        server.exit_status().await;
        let has_struck = disk.disarm("fail");
        disk.discard_unsynced();
        server = disk.serve(&[]).await.unwrap();
        assert_eq!(caller.stored(&mut server.client().await).await, 3, "call {nth}");
        if !has_struck {
            assert_eq!(disk.database.number("SELECT count(*) FROM events").await, 3 * nth as i64);
            break;
        }
    }
    assert!(refusals >= 10, "only {refusals} failures reached a caller");
    assert_sound(&disk.database);
}

/// What gRPC health says, and the status code of `/healthz`.
async fn health(server: &Server) -> (ServingStatus, u16) {
    let reply =
        HealthClient::new(server.channel().await).check(HealthCheckRequest::default()).await;
    let mut link = tokio::net::TcpStream::connect(address(server)).await.unwrap();
    link.write_all(b"GET /healthz HTTP/1.0\r\nhost: localhost\r\n\r\n").await.unwrap();
    let mut page = String::new();
    link.read_to_string(&mut page).await.unwrap();
    (reply.unwrap().get_ref().status(), page.split(' ').nth(1).unwrap().parse().unwrap())
}

async fn await_health(server: &Server, expected: (ServingStatus, u16)) {
    eventually("health to change", async || (health(server).await == expected).then_some(())).await;
}

#[tokio::test]
async fn a_full_disk_refuses_writes_serves_reads_and_heals_by_itself() {
    let disk = Disk::new();
    let server = disk.serve(&[]).await.unwrap();
    let mut client = server.client().await;
    create_all(&mut client, [classic("over"), classic("g")]).await;
    play(&mut client, "over", &WIN).await;
    drop(client);
    server.stop().await;
    // A restart leaves the finished game out of memory.
    let server = disk.serve(&[]).await.unwrap();
    let mut client = server.client().await;
    play(&mut client, "g", &WIN[..2]).await;
    let mut watcher = watch_game(&mut client, "g", Some(3)).await.unwrap();

    fs::write(disk.root.join("full"), "").unwrap();
    for _ in 0..3 {
        assert_eq!(reason(client.r#move(mark("g", 2, 0, 1)).await), "STORAGE_UNAVAILABLE");
        assert_eq!(reason(client.create_game(classic("new")).await), "STORAGE_UNAVAILABLE");
        assert_eq!(get(&mut client, "g").await.unwrap().cells, [1, 2, 0, 0, 0, 0, 0, 0, 0]);
        assert_eq!(get(&mut client, "over").await.unwrap().winner, Some(1));
        assert_eq!(reason(get(&mut client, "new").await), "GAME_NOT_FOUND");
        assert_eq!(history(&mut client, "over").await.unwrap().len(), 6);
        assert_eq!(listed(&mut client).await, ["g", "over"]);
        await_health(&server, (ServingStatus::NotServing, 503)).await;
    }

    fs::remove_file(disk.root.join("full")).unwrap();
    await_health(&server, (ServingStatus::Serving, 200)).await;
    assert_eq!(client.r#move(mark("g", 1, 1, 1)).await.unwrap().get_ref().version, 4);
    let moved = event::Moved { player: 1, row: Some(1), col: Some(1) };
    assert_eq!(next_event(&mut watcher).await.unwrap().kind, Some(event::Kind::Moved(moved)));
    assert_sound(&disk.database);
}

#[tokio::test]
async fn during_a_sync_only_the_answers_that_rest_on_it_wait() {
    let disk = Disk::new();
    let server = disk.serve(&[]).await.unwrap();
    let mut client = server.client().await;
    create_all(&mut client, ["moving", "still"].map(classic)).await;
    play(&mut client, "still", &WIN[..1]).await;
    let stall = disk.root.join("stall");
    fs::write(&stall, "").unwrap();
    let send = |request| {
        let mut client = client.clone();
        tokio::spawn(async move { client.r#move(request).await })
    };
    let moved = send(mark("moving", 0, 0, 1));
    eventually("a sync", async || (fs::read(&stall).unwrap().len() == 1).then_some(())).await;
    assert_eq!(get(&mut client.clone(), "still").await.unwrap().version, 2);
    assert_eq!(reason(send(mark("still", 0, 0, 2)).await.unwrap()), "CELL_OCCUPIED");
    let refused = send(mark("moving", 0, 0, 2));
    let queued = async || (gauge(&server, "tictactoe_queue_depth").await == 2).then_some(());
    eventually("both calls to wait", queued).await;
    assert_eq!(get(&mut client.clone(), "still").await.unwrap().version, 2);
    assert!(!moved.is_finished() && !refused.is_finished());

    fs::remove_file(stall).unwrap();
    assert_eq!(moved.await.unwrap().unwrap().get_ref().version, 2);
    assert_eq!(reason(refused.await.unwrap()), "CELL_OCCUPIED");
}

#[tokio::test]
async fn a_power_cut_at_any_point_of_an_upgrade_loses_nothing() {
    let disk = Disk::new();
    disk.database.execute(include_str!("../fixtures/v1/sqlite.sql")).await;
    let (released, synced) = (fs::read(disk.database.path()).unwrap(), disk.root.join("synced"));
    let mut has_struck = true;
    // Every write and sync at first, and then every third.
    for calls in (1..20).chain((20..).step_by(3)) {
        if !has_struck {
            return assert!(calls > 40, "the upgrade wrote too little to be one");
        }
        fs::remove_dir_all(&synced).unwrap();
        fs::create_dir(&synced).unwrap();
        fs::write(synced.join("games.db"), &released).unwrap();
        disk.discard_unsynced();
        disk.arm("cut", calls);
        drop(disk.serve(&[]).await);
        has_struck = disk.disarm("cut");
        disk.discard_unsynced();
        let server = disk.serve(&[]).await.unwrap();
        assert_eq!(listed(&mut server.client().await).await.len(), 6, "call {calls}");
        assert_eq!(succeeds(on(&disk.database, &["export"])), EXPORT, "call {calls}");
        assert_sound(&disk.database);
    }
}
