//! A stall that the random steps cannot cause: a lock that someone else holds in PostgreSQL.

use std::time::Duration;

use sqlx::{AssertSqlSafe, ConnectOptions};
use tonic::Request;

use super::{Fixture, HEARTBEAT_INTERVAL, OPTIONS, move_request, new_game};
use crate::{
    proto::{game_service_server::GameService, *},
    simulation::{call_result, replica::Replica, requests::seconds},
    store::Location,
};

/// Shorter than the gap between stored times that is an outage in itself.
const LOCKED_FOR: Duration = Duration::from_millis(1200);
/// The most that a stall may cost a player.
const MAX_CHARGE: Duration = Duration::from_millis(500);

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_locked_table_costs_no_time_on_any_replica() {
    for table in ["head", "events", "games"] {
        let fixture = Fixture::new().await;
        let Location::Postgres(address) = &fixture.location else { panic!("needs PostgreSQL") };
        let mut connection = address.hosts[0].connect().await.unwrap();
        let replicas = [fixture.start(OPTIONS).await, fixture.start(OPTIONS).await];
        let time_control = Some(TimeControl { initial: Some(seconds(2)), ..Default::default() });
        replicas[0].create(CreateGameRequest { time_control, ..new_game("g", 2) }).await;
        let mut time_left = [Duration::from_secs(2); 2];

        // Each player has a replica, and answers at once. Player 1 wins on the diagonal.
        for (turn, (row, col)) in [(0, 0), (0, 1), (1, 1), (0, 2), (2, 2)].into_iter().enumerate() {
            let seat = turn % 2;
            for replica in &replicas {
                // A write brings the replica up to date, and leaves it with no commit under way.
                replica.create(CreateGameRequest::default()).await;
            }
            let lock = AssertSqlSafe(format!("BEGIN; LOCK TABLE {table}"));
            sqlx::raw_sql(lock).execute(&mut connection).await.unwrap();
            let request = MoveRequest {
                expected_version: Some(turn as i32 + 1),
                ..move_request("g", row, col, seat as i32 + 1)
            };
            let hold_lock = async {
                for _ in 0..LOCKED_FOR.as_millis() / HEARTBEAT_INTERVAL.as_millis() {
                    pass_one_heartbeat(&fixture, &replicas).await;
                }
                sqlx::raw_sql("ROLLBACK").execute(&mut connection).await.unwrap();
            };
            let play = async {
                loop {
                    let reply = replicas[seat].handlers.r#move(Request::new(request.clone())).await;
                    match call_result(reply) {
                        // The store's own timeouts run on real time, so a slow machine can meet
                        // one.
                        Err(reason) if reason == "STORAGE_UNAVAILABLE" => {
                            tokio::time::sleep(HEARTBEAT_INTERVAL).await;
                            pass_one_heartbeat(&fixture, &replicas).await;
                        }
                        reply => return reply.unwrap(),
                    }
                }
            };
            let (reply, ()) = tokio::join!(biased; play, hold_lock);

            let left = reply.time_left[seat].try_into().unwrap();
            let charged = time_left[seat] - left;
            assert!(charged <= MAX_CHARGE, "move {turn} cost {charged:?} with {table} locked");
            time_left[seat] = left;
        }
        let [first, second] = replicas;
        first.stop().await;
        fixture.finish(second).await;
    }
}

/// Has each replica send a heartbeat, and then advances the clock to the next one.
async fn pass_one_heartbeat(fixture: &Fixture, replicas: &[Replica]) {
    for replica in replicas {
        replica.handlers.service.send_heartbeat();
    }
    // This lets the move get as far as the lock. The test must pass wherever the move is held up.
    tokio::time::sleep(Duration::from_millis(2)).await;
    fixture.clock.advance(HEARTBEAT_INTERVAL);
}
