//! `move_timeout`: a sweep enforces the deadline, and only a new turn or an outage moves it.

use std::time::Duration;

use futures_util::StreamExt;
use tonic::Request;

use super::{Fixture, HEARTBEAT_INTERVAL, OPTIONS, new_game};
use crate::{
    proto::{event::Kind, game_service_server::GameService, watch_game_response::Update, *},
    service::ServiceOptions,
    simulation::{
        model::{SECOND, micros},
        replica::Replica,
        requests::seconds,
    },
};

#[tokio::test]
async fn the_sweep_times_out_games_that_are_not_in_memory() {
    let fixture = Fixture::new().await;
    let replica = fixture.start(ServiceOptions { cache_bytes: 0, ..OPTIONS }).await;
    let start = fixture.now();
    replica.create(timed_game("unplayed", 2, 1)).await;
    replica.create(timed_game("played", 3, 2)).await;
    replica.play("played", 0, 0, 1).await.unwrap();
    for _ in 0..2 {
        fixture.run_for(&replica, Duration::from_secs(2)).await;
        let loaded_before = replica.metric("tictactoe_loaded_events_total");
        replica.handlers.service.sweep_deadlines().await.unwrap();
        assert!(replica.metric("tictactoe_loaded_events_total") > loaded_before);
    }

    let game = replica.get("unplayed").await;
    assert_eq!((game.status(), game.winner), (GameStatus::Aborted, Some(0)));
    let game = replica.get("played").await;
    assert_eq!((game.winner, game.end_reason()), (Some(1), EndReason::Timeout));
    assert_eq!(game.eliminated_players, [2, 3]);
    assert_eq!(game.move_deadline, None);
    assert_eq!(game.update_time.map(micros), Some(start + 4 * SECOND));
    fixture.finish(replica).await;
}

#[tokio::test]
async fn a_deadline_that_passed_while_the_server_was_down_is_extended() {
    let fixture = Fixture::new().await;
    let replica = fixture.start(OPTIONS).await;
    for id in ["absent", "late"] {
        replica.create(timed_game(id, 2, 2)).await;
        replica.play(id, 0, 0, 1).await.unwrap();
    }
    replica.crash().await;
    fixture.clock.advance(Duration::from_secs(3));

    let replica = fixture.start(OPTIONS).await;
    assert_eq!(replica.play("late", 1, 1, 2).await.unwrap().version, 3);
    // Five seconds to reconnect, and then the two that the player had left.
    assert_times_out_after(Duration::from_secs(7), "absent", &fixture, &replica).await;
    let game = replica.get("absent").await;
    assert_eq!((game.winner, game.time_control), (Some(1), None));
    fixture.finish(replica).await;
}

#[tokio::test]
async fn only_a_new_turn_moves_the_deadline() {
    let fixture = Fixture::new().await;
    let replica = fixture.start(OPTIONS).await;
    replica.create(timed_game("g", 3, 3600)).await;
    fixture.run_for(&replica, Duration::from_millis(100)).await;
    let deadline = replica.play("g", 0, 0, 1).await.unwrap().move_deadline;
    assert_eq!(deadline.map(micros), Some(fixture.now() + 3600 * SECOND));

    fixture.run_for(&replica, Duration::from_millis(100)).await;
    assert_eq!(replica.play("g", 0, 0, 2).await, Err("CELL_OCCUPIED".into()));
    let request = ResignRequest { game_id: "g".into(), player: 3, expected_version: None };
    let reply = replica.handlers.resign(Request::new(request)).await.unwrap().into_inner();
    assert_eq!(reply.game.unwrap().move_deadline, deadline);
    fixture.finish(replica).await;
}

#[tokio::test]
async fn a_watcher_sees_the_timeout_at_the_latest_deadline_and_not_the_first() {
    let fixture = Fixture::new().await;
    let replica = fixture.start(OPTIONS).await;
    replica.create(timed_game("g", 2, 1)).await;
    let request = WatchGameRequest { game_id: "g".into(), after_version: Some(1) };
    let stream = replica.handlers.watch_game(Request::new(request)).await.unwrap().into_inner();
    fixture.run_for(&replica, Duration::from_millis(500)).await;
    replica.play("g", 0, 0, 1).await.unwrap();
    assert_times_out_after(Duration::from_secs(1), "g", &fixture, &replica).await;

    let updates: Vec<_> = stream.map(|message| message.unwrap().update.unwrap()).collect().await;
    let [Update::Event(moved), Update::Event(timed_out)] = &updates[..] else {
        panic!("{updates:?}")
    };
    assert_eq!(timed_out.kind, Some(Kind::TimedOut(event::TimedOut { player: 2 })));
    assert_eq!(timed_out.time, moved.move_deadline);
    fixture.finish(replica).await;
}

fn timed_game(id: &str, players: usize, timeout_seconds: i64) -> CreateGameRequest {
    CreateGameRequest { move_timeout: Some(seconds(timeout_seconds)), ..new_game(id, players) }
}

/// Asserts that a sweep ends the game once `span` has passed, and that one just before does not.
async fn assert_times_out_after(span: Duration, id: &str, fixture: &Fixture, replica: &Replica) {
    fixture.run_for(replica, span - HEARTBEAT_INTERVAL).await;
    replica.handlers.service.sweep_deadlines().await.unwrap();
    assert_eq!(replica.get(id).await.status(), GameStatus::InProgress);
    fixture.run_for(replica, HEARTBEAT_INTERVAL).await;
    replica.handlers.service.sweep_deadlines().await.unwrap();
    assert_eq!(replica.get(id).await.end_reason(), EndReason::Timeout);
}
