//! Creating, playing and reading a game.

use crate::support::*;

#[tokio::test]
async fn a_game_killed_in_the_middle_is_finished_after_a_restart() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    play(&mut client, "g", &[(0, 0), (0, 1), (1, 1), (0, 2)]).await;
    server.kill();

    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    assert_eq!(reason(client.r#move(mark("g", 1, 1, 1)).await), "CELL_OCCUPIED");
    assert_eq!(play(&mut client, "g", &[(2, 2)]).await[0].winner, Some(1));
    assert_eq!(get(&mut client, "g").await.unwrap().board, ["X O O", ". X .", ". . X"]);
    server.stop().await;
    assert_eq!(database.number("SELECT count(*) FROM events").await, 6);
}
