//! A stall that the random steps cannot cause: a lock that someone else holds in PostgreSQL.

use std::{pin::pin, time::Duration};

use futures_util::FutureExt;
use sqlx::{AssertSqlSafe, ConnectOptions};

use super::{Fixture, HEARTBEAT_INTERVAL, OPTIONS, new_game};
use crate::{proto::*, simulation::requests::seconds, store::Location};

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
        let mut connection = address.options.connect().await.unwrap();
        let replicas = [fixture.start(OPTIONS).await, fixture.start(OPTIONS).await];
        let time_control = Some(TimeControl { initial: Some(seconds(2)), ..Default::default() });
        replicas[0].create(CreateGameRequest { time_control, ..new_game("g", 2) }).await;
        let mut time_left = [Duration::from_secs(2); 2];

        // Each player has a replica, and answers at once. Player 1 wins on the diagonal.
        for (turn, (row, col)) in [(0, 0), (0, 1), (1, 1), (0, 2), (2, 2)].into_iter().enumerate() {
            let seat = turn % 2;
            for replica in &replicas {
                // A read brings the replica up to date with the log.
                replica.get("g").await;
            }
            let lock = AssertSqlSafe(format!("BEGIN; LOCK TABLE {table}"));
            sqlx::raw_sql(lock).execute(&mut connection).await.unwrap();
            let mut call = pin!(replicas[seat].play("g", row, col, seat as i32 + 1));
            for _ in 0..LOCKED_FOR.as_millis() / HEARTBEAT_INTERVAL.as_millis() {
                assert!(
                    call.as_mut().now_or_never().is_none(),
                    "a move got past the lock on {table}"
                );
                for replica in &replicas {
                    replica.handlers.service.pulse();
                }
                tokio::task::yield_now().await;
                fixture.clock.pass(HEARTBEAT_INTERVAL);
            }
            sqlx::raw_sql("ROLLBACK").execute(&mut connection).await.unwrap();

            let left = call.await.unwrap().time_left[seat].try_into().unwrap();
            let charged = time_left[seat] - left;
            assert!(charged <= MAX_CHARGE, "move {turn} cost {charged:?} with {table} locked");
            time_left[seat] = left;
        }
        let [first, second] = replicas;
        first.stop().await;
        fixture.finish(second).await;
    }
}
