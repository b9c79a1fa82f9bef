//! `move_timeout`: deadlines fire by themselves, and only an outage extends them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::support::{proto::*, streams::*, *};

fn timed(id: &str, users: &[&str], seconds: i64) -> CreateGameRequest {
    let move_timeout = Some(prost_types::Duration { seconds, nanos: 0 });
    CreateGameRequest { move_timeout, ..between(id, users) }
}

/// Looks at the log itself, since a call could be what makes the server notice the time.
async fn wait_for_events(database: &Database, count: i64) {
    eventually("the timeouts", async || {
        (database.number("SELECT count(*) FROM events").await == count).then_some(())
    })
    .await;
}

#[tokio::test]
async fn timeouts_fire_with_no_client_for_games_that_are_not_in_memory() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--cache-size", "0"]).await;
    let mut client = server.client().await;
    create_all(&mut client, [timed("unplayed", &[], 1), timed("g", &["a", "b", "c"], 2)]).await;
    play(&mut client, "g", &[(0, 0)]).await;
    drop(client);
    eventually("the games to leave memory", async || {
        (gauge(&server, "tictactoe_games_in_memory").await == 0).then_some(())
    })
    .await;
    wait_for_events(&database, 6).await;

    let mut client = server.client().await;
    let game = get(&mut client, "unplayed").await.unwrap();
    assert_eq!((game.status(), game.winner), (GameStatus::Aborted, Some(0)));
    let game = get(&mut client, "g").await.unwrap();
    assert_eq!((game.winner, game.end_reason()), (Some(1), EndReason::Timeout));
    assert_eq!(game.move_deadline, None);
    let events = history(&mut client, "g").await.unwrap();
    for (pair, player) in events[1..].windows(2).zip([2, 3]) {
        assert_eq!(pair[1].kind, Some(event::Kind::TimedOut(event::TimedOut { player })));
        assert!(since_epoch(pair[1].time) >= since_epoch(pair[0].move_deadline));
    }
}

#[tokio::test]
async fn a_deadline_that_passed_while_the_server_was_down_is_put_off() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create_all(&mut client, [timed("swept", &[], 2), timed("late", &[], 2)]).await;
    play_all(&mut client, [mark("swept", 0, 0, 1), mark("late", 0, 0, 1)]).await;
    let deadline = since_epoch(get(&mut client, "late").await.unwrap().move_deadline);
    server.kill();
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    tokio::time::sleep(deadline.saturating_sub(now)).await;

    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    assert_eq!(client.r#move(mark("late", 1, 1, 2)).await.unwrap().get_ref().version, 3);
    wait_for_events(&database, 7).await;
    let game = get(&mut client, "swept").await.unwrap();
    assert_eq!((game.winner, game.end_reason()), (Some(1), EndReason::Timeout));
    assert!(since_epoch(game.update_time) >= deadline + Duration::from_secs(5));
    assert_eq!(game.time_control, None);
    data::assert_sound(&database);
}

#[tokio::test]
async fn only_a_new_turn_moves_the_deadline() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, timed("g", &["a", "b", "c"], 3600)).await;
    play(&mut client, "g", &[(0, 0)]).await;
    let game = get(&mut client, "g").await.unwrap();
    let allowed = since_epoch(game.move_deadline) - since_epoch(game.update_time);
    assert_eq!(allowed, Duration::from_secs(3600));

    assert_eq!(reason(client.r#move(mark("g", 0, 0, 2)).await), "CELL_OCCUPIED");
    let later = since_epoch(resign(&mut client, "g", 3).await.unwrap().move_deadline);
    // A busy machine can cause an outage at any time.
    let outages = "SELECT CAST(coalesce(sum(end_time - start_time), 0) AS BIGINT) FROM outages";
    let excused = Duration::from_micros(database.number(outages).await.cast_unsigned());
    assert!(later <= since_epoch(game.move_deadline) + excused);
}

#[tokio::test]
async fn a_watcher_sees_the_timeout_at_the_latest_deadline_and_not_the_first() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, timed("g", &[], 3)).await;
    let stream = watch_game(&mut client, "g", Some(1)).await.unwrap();
    tokio::time::sleep(Duration::from_millis(500)).await;
    play(&mut client, "g", &[(0, 0)]).await;
    let [moved, timed_out] = events_to_end(stream).await.try_into().unwrap();
    assert_eq!(timed_out.kind, Some(event::Kind::TimedOut(event::TimedOut { player: 2 })));
    assert!(since_epoch(timed_out.time) >= since_epoch(moved.move_deadline));
}
