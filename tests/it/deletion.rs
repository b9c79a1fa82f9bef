//! `DeleteGame`, `--retention` and `--abort-idle`.

use crate::support::{proto::*, streams::*, *};

const DELETED: Option<event::Kind> = Some(event::Kind::Deleted(event::Deleted { expired: false }));
const EXPIRED: Option<event::Kind> = Some(event::Kind::Deleted(event::Deleted { expired: true }));

/// The rows of `events`, `games` and `game_tags`, and the deletions among the first.
async fn rows(database: &Database) -> Vec<i64> {
    let mut counts = Vec::new();
    for table in ["events", "games", "game_tags", "events WHERE kind = 6"] {
        counts.push(database.number(&format!("SELECT count(*) FROM {table}")).await);
    }
    counts
}

fn files_hold(database: &Database, text: &str) -> bool {
    std::fs::read_dir(database.folder.path()).unwrap().any(|file| {
        String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).contains(text)
    })
}

#[tokio::test]
async fn a_deleted_game_leaves_only_its_id_also_after_a_restart() {
    let database = Database::new().await;
    let mut server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create_all(&mut client, [between("gone", &["ann", "bo"]), between("kept", &["cy", ""])]).await;
    play(&mut client, "gone", &WIN[..4]).await;
    play(&mut client, "kept", &WIN[..1]).await;
    let watcher = watch_game(&mut client, "gone", Some(5)).await.unwrap();
    delete(&mut client, "gone").await.unwrap();
    let [last] = events_to_end(watcher).await.try_into().unwrap();
    let (position, time) = (last.position, last.time);
    let bare = Event { game_id: "gone".into(), version: 6, position, time, ..Default::default() };
    assert_eq!(last, Event { kind: DELETED, ..bare });

    for restarts in [true, false] {
        delete(&mut client, "gone").await.unwrap();
        assert_eq!(reason(delete(&mut client, "absent").await), "GAME_NOT_FOUND");
        assert_eq!(reason(get(&mut client, "gone").await), "GAME_NOT_FOUND");
        assert_eq!(reason(history(&mut client, "gone").await), "GAME_NOT_FOUND");
        assert_eq!(reason(watch_game(&mut client, "gone", Some(0)).await), "GAME_NOT_FOUND");
        assert_eq!(reason(client.r#move(mark("gone", 2, 2, 1)).await), "GAME_NOT_FOUND");
        let again = client.create_game(between("gone", &["ann", "bo"])).await;
        assert_eq!(reason(again), "GAME_ALREADY_EXISTS");

        let mut stored = history(&mut client, "kept").await.unwrap();
        stored.push(last.clone());
        assert_eq!(feed_events(&mut watch_feed(&mut client, 0).await.unwrap(), 3).await, stored);
        assert_eq!(rows(&database).await, [3, 1, 1, 1]);
        let users = "SELECT count(*) FROM events WHERE rules LIKE '%ann%'";
        assert_eq!(database.number(users).await, 0);
        if restarts {
            server.kill();
            server = Server::start(&database, &[]).await;
            client = server.client().await;
        }
    }
}

#[tokio::test]
async fn sqlite_overwrites_the_rows_of_a_deleted_game() {
    let database = Database::sqlite();
    let server = Server::start(&database, &[]).await;
    let games = [between("a", &["-erased-", ""]), between("b", &["-kept-", ""])];
    create_all(&mut server.client().await, games).await;
    server.stop().await;
    assert!(files_hold(&database, "-erased-"));

    let server = Server::start(&database, &[]).await;
    delete(&mut server.client().await, "a").await.unwrap();
    server.stop().await;
    assert!(files_hold(&database, "-kept-"));
    assert!(!files_hold(&database, "-erased-"));
}

#[tokio::test]
async fn a_deleted_user_leaves_the_wal_of_a_running_server_once_no_reader_is_in_the_way() {
    use sqlx::{Connection, SqliteConnection};
    let database = Database::sqlite();
    let mut server = Server::start(&database, &[]).await;
    for (id, has_reader, is_killed) in [("a", false, false), ("b", true, false), ("c", true, true)]
    {
        let user = format!("-erased-{id}-");
        create(&mut server.client().await, between(id, &[&user, ""])).await;
        assert!(files_hold(&database, &user));
        let url = format!("sqlite:{}?mode=ro", database.url);
        let mut reader = SqliteConnection::connect(&url).await.unwrap();
        if has_reader {
            sqlx::raw_sql("BEGIN; SELECT * FROM head").execute(&mut reader).await.unwrap();
        }
        delete(&mut server.client().await, id).await.unwrap();
        if is_killed {
            server.kill();
            server = Server::start(&database, &[]).await;
        } else if has_reader {
            // Past the first try.
            tokio::time::sleep(std::time::Duration::from_millis(2500)).await;
        }
        reader.close().await.unwrap();
        eventually(&user, async || (!files_hold(&database, &user)).then_some(())).await;
    }
}

/// When SQLite moves rows between pages, it can leave copies in their unused space.
#[tokio::test]
async fn after_a_vacuum_a_busy_sqlite_file_holds_no_deleted_user() {
    let database = Database::sqlite();
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    // Enough games for pages to split and merge, with users out of order and of many lengths.
    let game = |at: usize| {
        let fate = if at.is_multiple_of(3) { "kept" } else { "erased" };
        let user = format!("{}-{fate}-{}", at * 7919 % 601, "x".repeat(at % 90));
        between(&format!("g{at}"), &[&user, ""])
    };
    for first in (0..600).step_by(50) {
        create_all(&mut client, (first..first + 50).map(game)).await;
    }
    server.stop().await;
    assert!(files_hold(&database, "-erased-"));

    let server = Server::start(&database, &[]).await;
    let client = server.client().await;
    let erase = async |at| delete(&mut client.clone(), &format!("g{at}")).await.unwrap();
    futures_util::future::join_all((0..600).filter(|at| at % 3 != 0).map(erase)).await;
    server.stop().await;
    database.execute("VACUUM").await;
    let server = Server::start(&database, &[]).await;
    assert_eq!(get(&mut server.client().await, "g597").await.unwrap().version, 1);
    server.stop().await;
    assert!(files_hold(&database, "-kept-"));
    assert!(!files_hold(&database, "-erased-"));
}

#[tokio::test]
async fn retention_deletes_finished_games_and_no_others() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create_all(&mut client, ["open", "won", "aborted"].map(|id| between(id, &[id, ""]))).await;
    play(&mut client, "won", &WIN).await;
    let cursor = position_now(&mut client).await;
    server.kill();

    let server = Server::start(&database, &["--retention", "1s"]).await;
    let mut client = server.client().await;
    let mut feed = watch_feed(&mut client, cursor).await.unwrap();
    let ended = abort(&mut client, "aborted").await.unwrap().update_time;
    let deletion = loop {
        let events = feed_events(&mut feed, 1).await;
        if let Some(it) =
            events.into_iter().find(|it| it.game_id == "aborted" && it.kind == EXPIRED)
        {
            break it;
        }
    };
    assert!((since_epoch(deletion.time) - since_epoch(ended)).as_secs() >= 1);
    assert_eq!(reason(get(&mut client, "won").await), "GAME_NOT_FOUND");
    assert_eq!(get(&mut client, "open").await.unwrap().status(), GameStatus::InProgress);
    assert_eq!(rows(&database).await, [3, 1, 1, 2]);
    let logged = || {
        let log = server.log();
        let counts = log.split("--retention deleted ").skip(1).map(|rest| rest.split(' ').next());
        counts.map(|count| count.unwrap().parse::<u32>().unwrap()).sum::<u32>()
    };
    eventually("both in the log", async || (logged() == 2).then_some(())).await;

    let copy = Database::new().await;
    data::succeeds(data::import(&copy, data::succeeds(data::on(&database, &["export"]))));
    let server = Server::start(&copy, &[]).await;
    let events =
        feed_events(&mut watch_feed(&mut server.client().await, 0).await.unwrap(), 3).await;
    assert_eq!([&events[1].kind, &events[2].kind], [&EXPIRED; 2]);
}

#[tokio::test]
async fn a_game_is_aborted_once_it_has_been_idle_since_its_last_event() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create_all(&mut client, [classic("won"), classic("idle")]).await;
    play(&mut client, "won", &WIN).await;
    // The stored time of activity is still the creation's, and so comes due first.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    play(&mut client, "idle", &WIN[..1]).await;
    server.kill();

    let server = Server::start(&database, &["--abort-idle", "2s", "--cache-size", "0"]).await;
    let mut client = server.client().await;
    let stream = watch_game(&mut client, "idle", Some(1)).await.unwrap();
    let [moved, aborted] = events_to_end(stream).await.try_into().unwrap();
    assert_eq!(aborted.status(), GameStatus::Aborted);
    assert!((since_epoch(aborted.time) - since_epoch(moved.time)).as_secs() >= 2);
    assert_eq!(get(&mut client, "won").await.unwrap().status(), GameStatus::Won);
}

#[tokio::test]
async fn a_game_that_has_time_left_or_is_paused_is_not_idle() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let slow = CreateGameRequest { move_timeout: seconds(600), ..classic("slow") };
    create_all(&mut client, [slow, on_clock("clock", 600), classic("paused")]).await;
    rulings::rule(&mut client, "paused", rulings::PAUSE).await.unwrap();
    create(&mut client, classic("idle")).await;
    server.stop().await;
    // As format 3 left them: all are due.
    database.execute("UPDATE games SET active_time = 1").await;

    let server = Server::start(&database, &["--abort-idle", "1s"]).await;
    let mut client = server.client().await;
    events_to_end(watch_game(&mut client, "idle", Some(1)).await.unwrap()).await;
    for id in ["slow", "clock", "paused"] {
        assert_eq!(get(&mut client, id).await.unwrap().status(), GameStatus::InProgress, "{id}");
    }
    let due = "SELECT count(*) FROM games WHERE status = 1 AND active_time < 9000000000000000";
    assert_eq!(database.number(due).await, 0, "each sweep would load them again");
    rulings::rule(&mut client, "paused", rulings::RESUME).await.unwrap();
    let events = events_to_end(watch_game(&mut client, "paused", Some(3)).await.unwrap()).await;
    assert_eq!(events[0].end_reason(), EndReason::Aborted);
    data::assert_sound(&database);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn postgres_statistics_keep_no_user_id_also_from_before_an_upgrade() {
    const ANALYZE: &str = "ANALYZE events, games, game_tags";
    const SAMPLED: &str = "SELECT count(*) FROM pg_stats WHERE schemaname = current_schema()
        AND (tablename, attname) IN (('events', 'rules'), ('events', 'details'), ('game_tags', 'tag'))";
    const WITH_USER: &str = "SELECT count(*) FROM pg_stats AS samples
        WHERE schemaname = current_schema() AND samples::text LIKE '%erased%'";
    let database = Database::postgres().await;
    database.execute(include_str!("../fixtures/v3/postgres.sql")).await;
    database.execute(ANALYZE).await;
    assert_eq!(database.number(SAMPLED).await, 3);

    let server = Server::start(&database, &[]).await;
    assert_eq!(database.number(SAMPLED).await, 0);
    create_all(&mut server.client().await, vec![between("", &["erased", ""]); 20]).await;
    database.execute(ANALYZE).await;
    assert_eq!(database.number(WITH_USER).await, 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_view_of_a_sampled_column_does_not_stop_the_upgrade() {
    let database = Database::postgres().await;
    database.execute(include_str!("../fixtures/v3/postgres.sql")).await;
    database.execute("ANALYZE events; CREATE VIEW report AS SELECT rules FROM events").await;
    Server::start(&database, &[]).await.stop().await;
    assert_eq!(database.number("SELECT max(version) FROM _sqlx_migrations").await, 4);
}
