//! The server's own loop enforces deadlines. The simulation checks when exactly they fall.

use crate::support::{proto::*, streams::*, *};

#[tokio::test]
async fn a_timeout_fires_with_no_client_for_a_game_that_is_not_in_memory() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--cache-size", "0"]).await;
    let request = CreateGameRequest { move_timeout: seconds(1), ..classic("g") };
    let created = create(&mut server.client().await, request).await;
    // This reads the database itself, since a call could be what makes the server notice the time.
    eventually("the timeout", async || {
        (database.number("SELECT count(*) FROM events").await == 2).then_some(())
    })
    .await;

    let game = get(&mut server.client().await, "g").await.unwrap();
    assert_eq!((game.status(), game.end_reason()), (GameStatus::Aborted, EndReason::Timeout));
    assert!(since_epoch(game.update_time) >= since_epoch(created.move_deadline));
    data::assert_sound(&database);
}
