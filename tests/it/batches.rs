//! `BatchCreateGames` and `BatchMove`.

use crate::support::{
    proto::{
        batch_create_games_response::result::Outcome as Made,
        batch_move_response::result::Outcome as Moved, *,
    },
    streams::*,
    *,
};

/// Each game's id, or the reason that it was refused.
async fn create_each(client: &mut Client, games: Vec<CreateGameRequest>) -> Vec<String> {
    let reply = client.batch_create_games(BatchCreateGamesRequest { games }).await.unwrap();
    let outcomes = reply.into_inner().results.into_iter().map(|result| result.outcome.unwrap());
    let describe = |outcome| match outcome {
        Made::GameId(id) => id,
        Made::Refused(refusal) => refusal.reason,
    };
    outcomes.map(describe).collect()
}

async fn play_each(client: &mut Client, moves: Vec<MoveRequest>) -> Vec<Moved> {
    let reply = client.batch_move(BatchMoveRequest { moves }).await.unwrap();
    reply.into_inner().results.into_iter().map(|result| result.outcome.unwrap()).collect()
}

#[tokio::test]
async fn each_game_of_a_batch_is_made_or_refused_alone() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let sized = |id, size| CreateGameRequest { size: Some(size), ..classic(id) };
    let games = vec![
        sized("tiny", 1),
        classic("a"),
        classic("a"),
        sized("a", 4),
        classic("b"),
        classic(""),
    ];
    let results = create_each(&mut client, games).await;
    assert_eq!(results[..5], ["INVALID_FIELD", "a", "a", "GAME_ALREADY_EXISTS", "b"]);
    assert_eq!(get(&mut client, &results[5]).await.unwrap().version, 1);
    assert_eq!(database.number("SELECT count(*) FROM events").await, 3);
}

#[tokio::test]
async fn a_batch_answers_as_the_single_calls_would_in_order() {
    let mut moves = vec![mark("absent", 0, 0, 1), mark("a", 0, 0, 0), mark("a", 0, 0, 2)];
    for (((row, col), player), version) in WIN.into_iter().zip([1, 2, 1, 2, 1]).zip(1..) {
        let retried =
            MoveRequest { expected_version: Some(version), ..mark("b", row, col, player) };
        moves.extend([mark("a", row, col, player), retried.clone(), retried]);
        moves.extend([mark("a", row, col, 3 - player), mark("b", 3, 0, 1)]);
    }
    let (one, other) = (Database::new().await, Database::new().await);
    let batched = Server::start(&one, &["--cache-size", "0"]).await;
    let single = Server::start(&other, &[]).await;
    let (mut batch_client, mut client) = (batched.client().await, single.client().await);
    create_all(&mut batch_client, [classic("a"), classic("b")]).await;
    create_all(&mut client, [classic("a"), classic("b")]).await;

    let mut expected = Vec::new();
    for request in moves.clone() {
        expected.push(match client.r#move(request).await {
            Ok(reply) => Moved::Played(reply.into_inner()),
            Err(status) => Moved::Refused(Refusal {
                code: status.code().into(),
                message: status.message().into(),
                reason: reason(Err::<(), _>(status)),
            }),
        });
    }
    assert_eq!(play_each(&mut batch_client, moves).await, expected);
    batched.kill();
    let batched = Server::start(&one, &[]).await;
    for id in ["a", "b"] {
        let game = get(&mut batched.client().await, id).await.unwrap();
        assert_eq!((game.winner, game.version), (Some(1), 6));
    }
}

#[tokio::test]
async fn a_batch_holds_from_0_to_4096_items() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let mut games: Vec<_> = (0..4097).map(|at| classic(&format!("g{at}"))).collect();
    let mut moves: Vec<_> = games.iter().map(|game| mark(&game.game_id, 0, 0, 1)).collect();
    assert_eq!(create_each(&mut client, Vec::new()).await.len(), 0);
    assert_eq!(play_each(&mut client, Vec::new()).await, []);

    let request = BatchCreateGamesRequest { games: games.clone() };
    assert_eq!(reason(client.batch_create_games(request).await), "INVALID_FIELD");
    assert_eq!(database.number("SELECT count(*) FROM events").await, 0);
    games.pop();
    create_all(&mut client, games).await;

    let request = BatchMoveRequest { moves: moves.clone() };
    assert_eq!(reason(client.batch_move(request).await), "INVALID_FIELD");
    assert_eq!(database.number("SELECT count(*) FROM events").await, 4096);
    moves.pop();
    play_all(&mut client, moves).await;
    assert_eq!(database.number("SELECT count(*) FROM events").await, 2 * 4096);
}

/// The longest result is a win with 100 cells, and a retry gets it again.
#[tokio::test]
async fn a_full_batch_of_the_longest_results_reaches_a_default_client() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, CreateGameRequest { size: Some(100), ..classic("g") }).await;
    play_all(&mut client, (0..198).map(|at| mark("g", 99 - at % 2, at / 2, at % 2 + 1))).await;
    let win = MoveRequest { expected_version: Some(199), ..mark("g", 99, 99, 1) };
    let results = play_each(&mut client, vec![win; 4096]).await;
    assert_eq!(results.len(), 4096);
    assert!(
        results.iter().all(|it| matches!(it, Moved::Played(it) if it.winning_line.len() == 100))
    );
}
