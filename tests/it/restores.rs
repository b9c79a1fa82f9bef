//! However the database goes back in time, no position is used twice, and readers are told.

use std::fs;

use tonic::Status;
use tonic_types::StatusExt;

use crate::support::{data::*, streams::*, *};

/// Where the log ended when it was copied, and where it ended before it went back.
#[derive(Clone, Copy)]
struct Ends {
    intact: i64,
    lost: i64,
}

/// Plays two moves in the game `g`, and returns where the log ends.
async fn play_kept_part(client: &mut Client) -> i64 {
    create(client, classic("g")).await;
    play(client, "g", &WIN[..2]).await;
    position_now(client).await
}

async fn play_lost_part(client: &mut Client) -> i64 {
    create(client, classic("lost")).await;
    client.r#move(mark("g", 2, 0, 1)).await.unwrap();
    position_now(client).await
}

/// Leaves a stopped database that went on after `copy` was called beside its server.
async fn play_around(database: &Database, copy: impl FnOnce()) -> Ends {
    let server = Server::start(database, &[]).await;
    let intact = play_kept_part(&mut server.client().await).await;
    copy();
    let lost = play_lost_part(&mut server.client().await).await;
    server.stop().await;
    Ends { intact, lost }
}

#[track_caller]
fn assert_lost_after(intact: i64, refusal: Option<Status>) {
    let info = refusal.expect("the reader was not told").get_details_error_info().unwrap();
    assert_eq!(info.reason, "CURSOR_LOST");
    assert_eq!(info.metadata["position"], intact.to_string());
}

/// The reader who was ahead is told before any write, and after more writes than were lost.
async fn assert_went_back(client: &mut Client, Ends { intact, lost }: Ends) {
    assert_eq!(reason(get(client, "lost").await), "GAME_NOT_FOUND");
    assert_lost_after(intact, watch_feed(client, lost).await.err());
    create_all(client, vec![classic(""); 10]).await;
    assert_lost_after(intact, watch_feed(client, lost).await.err());
    let events = feed_events(&mut watch_feed(client, intact).await.unwrap(), 10).await;
    assert!(events[0].position > lost, "{:?}", events[0]);
}

async fn assert_starts_gone_back(database: &Database, ends: Ends) {
    let server = Server::start(database, &[]).await;
    assert_went_back(&mut server.client().await, ends).await;
    server.stop().await;
    assert_sound(database);
}

fn back_up(database: &Database, backup: &Database) {
    succeeds(on(database, &["backup", "--to", &backup.url]));
}

#[tokio::test]
async fn a_backup_is_copied_into_place_and_then_again() {
    let database = Database::sqlite();
    let backup = Database::sqlite();
    let mut ends = play_around(&database, || back_up(&database, &backup)).await;
    for _ in 0..2 {
        fs::copy(backup.path(), database.path()).unwrap();
        assert_starts_gone_back(&database, ends).await;
        ends.lost = database.number("SELECT max(position) FROM events").await;
    }
}

#[tokio::test]
async fn a_backup_that_is_copied_over_a_killed_or_running_server_is_not_mixed_with_its_wal() {
    for (is_running, is_from_earlier_run) in
        [(false, false), (false, true), (true, false), (true, true)]
    {
        let database = Database::sqlite();
        let backup = Database::sqlite();
        let mut server = Server::start(&database, &[]).await;
        let intact = play_kept_part(&mut server.client().await).await;
        if is_from_earlier_run {
            server.stop().await;
            fs::copy(database.path(), backup.path()).unwrap();
            server = Server::start(&database, &[]).await;
        } else {
            back_up(&database, &backup);
        }
        let lost = play_lost_part(&mut server.client().await).await;
        if is_running {
            fs::copy(backup.path(), database.path()).unwrap();
            let write = server.client().await.create_game(classic("")).await;
            assert_eq!(reason(write), "STORAGE_UNAVAILABLE");
            server.await_log("was written over while in use").await;
            server.stop().await;
        } else {
            server.kill();
            fs::copy(backup.path(), database.path()).unwrap();
        }

        // A connection that opens while `cp` has emptied the file removes the WAL itself.
        let wal = format!("{}-wal", database.url);
        if !is_running || fs::metadata(&wal).is_ok_and(|wal| wal.len() > 0) {
            let mut start = tictactoe();
            start.args(["--database", &database.url]);
            let log = Server::spawn(start).await.err().expect("it served");
            assert!(log.contains("move that WAL away"), "{log}");
            fs::remove_file(&wal).unwrap();
        }
        assert!(fs::read(database.path()).unwrap() == fs::read(backup.path()).unwrap());
        assert_starts_gone_back(&database, Ends { intact, lost }).await;
    }
}

#[tokio::test]
async fn a_backup_is_restored_over_the_old_file_and_on_another_machine() {
    let database = Database::sqlite();
    let backup = Database::sqlite();
    let ends = play_around(&database, || back_up(&database, &backup)).await;
    let restore = ["restore", "--from", &backup.url];
    let server = Server::start(&database, &[]).await;
    create(&mut server.client().await, classic("")).await;
    fails(on(&database, &restore), "is using it");
    server.kill();
    fails(on(&database, &restore), "-wal holds commits");
    Server::start(&database, &[]).await.stop().await;

    for database in [&database, &database, &Database::sqlite()] {
        let said = succeeds(on(database, &restore));
        assert!(said.contains(&format!("after position {} ", ends.intact)), "{said}");
        assert_starts_gone_back(database, ends).await;
    }
}

#[tokio::test]
async fn an_older_export_is_imported() {
    let database = Database::new().await;
    let file = database.folder.path().join("export.jsonl").display().to_string();
    let ends = play_around(&database, || drop(succeeds(on(&database, &["export", &file])))).await;
    let imported = Database::new().await;
    succeeds(on(&imported, &["import", &file]));
    assert_starts_gone_back(&imported, ends).await;
}

#[tokio::test]
async fn the_database_is_deleted_and_a_new_one_takes_its_place() {
    let Ends { lost, .. } = play_around(&Database::new().await, || ()).await;
    assert_starts_gone_back(&Database::new().await, Ends { intact: 0, lost }).await;
}

#[tokio::test]
async fn a_cursor_survives_restarts_and_only_a_run_that_writes_leaves_a_gap() {
    let database = Database::new().await;
    let mut cursors = vec![0];
    for writes in [true, false, false, false, true, false, false, true] {
        let server = Server::start(&database, &[]).await;
        let mut client = server.client().await;
        assert_eq!(Some(&position_now(&mut client).await), cursors.last());
        if writes {
            create(&mut client, classic("")).await;
            cursors.push(position_now(&mut client).await);
        }
        server.kill();
    }
    assert_eq!(database.number("SELECT count(*) FROM lost_positions").await, 3);
    let server = Server::start(&database, &[]).await;
    for pair in cursors.windows(2) {
        let mut feed = watch_feed(&mut server.client().await, pair[0]).await.unwrap();
        assert_eq!(feed_events(&mut feed, 1).await[0].position, pair[1]);
        assert!(pair[1] < 1 << 53);
    }
}

#[cfg(unix)]
mod postgres {
    use super::*;
    use crate::support::{cluster::Cluster, load::replica, proxy::Proxy};

    fn run_program(cluster: &Cluster, program: &str, args: &[&str]) {
        succeeds(
            cluster.command(program).args(["--dbname", &cluster.url]).args(args).output().unwrap(),
        );
    }

    async fn until_recovered(client: &mut Client) {
        let has_recovered = async || {
            let is_gone = reason(client.r#move(mark("lost", 0, 0, 2)).await) == "GAME_NOT_FOUND";
            get(client, "g").await.ok().filter(|_| is_gone)
        };
        assert_eq!(eventually("the replica to recover", has_recovered).await.version, 3);
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
    async fn pg_restore_replaces_the_tables_under_open_streams_and_between_two_runs() {
        let cluster = Cluster::new().await;
        let server = replica(&cluster.url).await.unwrap();
        let mut client = server.client().await;
        let intact = play_kept_part(&mut client).await;
        run_program(&cluster, "pg_dump", &["--format=custom", "--file=dump"]);
        let mut feed = watch_feed(&mut client, intact).await.unwrap();
        let mut game = watch_game(&mut client, "g", Some(3)).await.unwrap();
        let ends = Ends { intact, lost: play_lost_part(&mut client).await };
        feed_events(&mut feed, 2).await;
        next_event(&mut game).await;

        let restore = ["--clean", "--single-transaction", "dump"];
        run_program(&cluster, "pg_restore", &restore);
        until_recovered(&mut client).await;
        assert_went_back(&mut client, ends).await;
        assert_lost_after(intact, next(&mut feed).await.err());
        assert_lost_after(intact, next(&mut game).await.err());

        let lost = position_now(&mut client).await;
        server.kill();
        run_program(&cluster, "pg_restore", &restore);
        let server = replica(&cluster.url).await.unwrap();
        assert_went_back(&mut server.client().await, Ends { intact, lost }).await;
    }

    /// One replica never hears of the lost writes. Another has them in memory, and looks again only
    /// when the log has grown past them. So neither finds the log shorter.
    #[tokio::test]
    #[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
    async fn a_standby_that_lagged_is_promoted_under_running_replicas() {
        let mut primary = Cluster::new().await;
        let proxy = Proxy::to(&primary.url).await;
        let url = format!("{}&sslmode=verify-full", proxy.url);
        let unaware = replica(&url).await.unwrap();
        let ahead = replica(&url).await.unwrap();
        let mut unaware_client = unaware.client().await;
        let mut ahead_client = ahead.client().await;
        play_kept_part(&mut unaware_client).await;
        let standby = primary.copy(true).await;
        // The copy restarted the primary.
        for client in [&mut unaware_client, &mut ahead_client] {
            until_recovered(client).await;
        }
        let intact = position_now(&mut unaware_client).await;

        unaware.signal("STOP");
        let ends = Ends { intact, lost: play_lost_part(&mut ahead_client).await };
        let mut feed = watch_feed(&mut ahead_client, ends.lost).await.unwrap();
        ahead.signal("STOP");
        primary.crash();
        standby.execute("SELECT pg_promote()").await;
        proxy.point_at(standby.port);

        unaware.signal("CONT");
        until_recovered(&mut unaware_client).await;
        assert_went_back(&mut unaware_client, ends).await;
        ahead.signal("CONT");
        until_recovered(&mut ahead_client).await;
        assert_went_back(&mut ahead_client, ends).await;
        let end = reason(next(&mut feed).await);
        assert!(["CURSOR_LOST", "STORAGE_UNAVAILABLE"].contains(&end.as_str()), "{end}");
    }
}
