//! `Resign` and `AbortGame`.

use crate::support::{proto::*, streams::*, *};

#[tokio::test]
async fn of_two_players_the_one_who_stays_wins_and_a_repeat_writes_nothing() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    for (id, leaver, winner) in [("on-turn", 1, 2), ("off-turn", 2, 1)] {
        create(&mut client, classic(id)).await;
        let game = resign(&mut client, id, leaver).await.unwrap();
        assert_eq!((game.status(), game.end_reason()), (GameStatus::Won, EndReason::Resignation));
        assert_eq!((game.winner, game.next_player), (Some(winner), 0));
        assert_eq!(resign(&mut client, id, leaver).await.unwrap(), game);
        assert_eq!(reason(resign(&mut client, id, winner).await), "GAME_OVER");
        assert_eq!(reason(abort(&mut client, id).await), "GAME_OVER");
        assert_eq!(reason(client.r#move(mark(id, 0, 0, winner)).await), "GAME_OVER");
    }
    assert_eq!(database.number("SELECT count(*) FROM events").await, 4);
}

#[tokio::test]
async fn of_many_players_the_rest_play_on_until_one_is_left() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, between("g", &["a", "b", "c", "d"])).await;
    play(&mut client, "g", &[(0, 0)]).await;
    assert_eq!(resign(&mut client, "g", 1).await.unwrap().next_player, 2);
    let game = resign(&mut client, "g", 2).await.unwrap();
    assert_eq!((game.status(), game.next_player, game.cells[0]), (GameStatus::InProgress, 3, 1));
    assert_eq!(game.eliminated_players, [1, 2]);
    server.kill();

    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    assert_eq!(resign(&mut client, "g", 1).await.unwrap(), game);
    assert_eq!(reason(client.r#move(mark("g", 1, 1, 2)).await), "PLAYER_ELIMINATED");
    client.r#move(mark("g", 1, 1, 3)).await.unwrap();
    assert_eq!(client.r#move(mark("g", 2, 2, 4)).await.unwrap().into_inner().next_player, 3);
    assert_eq!(resign(&mut client, "g", 3).await.unwrap().winner, Some(4));
    let last = history(&mut client, "g").await.unwrap().pop().unwrap();
    assert_eq!(last.kind, Some(event::Kind::Resigned(event::Resigned { player: 3 })));
    assert_eq!((last.version, last.winner), (7, Some(4)));
}

#[tokio::test]
async fn an_abort_leaves_no_winner_and_can_be_repeated_after_a_restart() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let mut aborted = Vec::new();
    for (id, users) in [("two", &["a", "b"][..]), ("three", &["a", "b", "c"])] {
        create(&mut client, between(id, users)).await;
        play(&mut client, id, &[(0, 0)]).await;
        let game = abort(&mut client, id).await.unwrap();
        assert_eq!((game.status(), game.end_reason()), (GameStatus::Aborted, EndReason::Aborted));
        assert_eq!((game.winner, game.next_player, game.version), (Some(0), 0, 3));
        aborted.push(game);
    }
    server.kill();

    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    for game in aborted {
        assert_eq!(abort(&mut client, &game.game_id).await.unwrap(), game);
        assert_eq!(reason(resign(&mut client, &game.game_id, 1).await), "GAME_OVER");
    }
    assert_eq!(database.number("SELECT count(*) FROM events").await, 6);
}

#[tokio::test]
async fn an_unknown_game_or_player_is_refused() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let game = create(&mut client, classic("g")).await;
    for (player, expected) in [(0, "INVALID_FIELD"), (3, "UNKNOWN_PLAYER"), (-1, "UNKNOWN_PLAYER")]
    {
        assert_eq!(reason(resign(&mut client, "g", player).await), expected);
    }
    assert_eq!(reason(resign(&mut client, "absent", 1).await), "GAME_NOT_FOUND");
    assert_eq!(reason(abort(&mut client, "absent").await), "GAME_NOT_FOUND");
    assert_eq!(get(&mut client, "g").await.unwrap(), game);
}
