//! Creating, playing and reading a game.

use crate::support::{proto::*, *};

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

#[tokio::test]
async fn the_example_games_report_a_winner_only_on_the_last_move() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    for (size, moves) in EXAMPLES {
        let request = CreateGameRequest { size: Some(size), ..classic("") };
        let id = create(&mut client, request).await.game_id;
        let mut replies = play(&mut client, &id, moves).await;
        let last = replies.pop().unwrap();
        assert!(replies.iter().all(|reply| reply.winner == Some(0)), "{replies:?}");
        assert_eq!((last.winner, last.status(), last.next_player), (Some(1), GameStatus::Won, 0));
        let game = get(&mut client, &id).await.unwrap();
        assert_eq!((game.end_reason(), game.winning_line.len()), (EndReason::Line, size as usize));
        assert_eq!((last.version, last.winning_line), (game.version, game.winning_line));
    }
}

#[tokio::test]
async fn an_empty_request_starts_the_classic_game_which_can_end_in_a_draw() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let game = create(&mut client, CreateGameRequest::default()).await;
    assert_eq!(uuid::Uuid::parse_str(&game.game_id).unwrap().get_version_num(), 7);
    assert_eq!((game.version, game.winner, game.next_player), (1, Some(0), 1));

    let moves = [(0, 0), (0, 1), (0, 2), (1, 1), (1, 0), (1, 2), (2, 1), (2, 0), (2, 2)];
    play(&mut client, &game.game_id, &moves).await;
    let game = get(&mut client, &game.game_id).await.unwrap();
    assert_eq!(game.board, ["X O X", "X O O", "O X X"]);
    assert_eq!((game.status(), game.end_reason()), (GameStatus::Draw, EndReason::BoardFull));
    assert_eq!((game.winner, game.next_player), (Some(0), 0));
}

#[tokio::test]
async fn every_version_replays_as_it_was_seen_live() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let mut random = fastrand::Rng::with_seed(2);
    let mut histories = Vec::new();
    for (size, length, players) in [(2, 2, 4), (3, 3, 2), (4, 4, 16), (6, 3, 3), (100, 5, 2)] {
        let mut request = CreateGameRequest {
            size: Some(size),
            win_length: Some(length),
            first_player: Some(players),
            players: vec![Player::default(); players as usize],
            ..classic("")
        };
        request.players[0].symbol = "e\u{301}".into();
        request.players[1].user_id = "\"'); DROP TABLE events; --".into();
        let mut seen = vec![create(&mut client, request).await];
        let mut cells = Vec::from_iter(0..size * size);
        random.shuffle(&mut cells);
        for cell in cells.into_iter().take(20) {
            let Some(game) = seen.last().filter(|game| game.next_player != 0) else { break };
            let request = mark(&game.game_id, cell / size, cell % size, game.next_player);
            client.r#move(request).await.unwrap();
            seen.push(get(&mut client, &game.game_id).await.unwrap());
        }
        histories.push(seen);
    }
    assert_histories(&server, &histories).await;
    server.kill();
    let server = Server::start(&database, &[]).await;
    assert_histories(&server, &histories).await;
    server.stop().await;
    assert_histories(&Server::start(&database, &[]).await, &histories).await;
}

async fn assert_histories(server: &Server, histories: &[Vec<Game>]) {
    let mut client = server.client().await;
    for seen in histories {
        assert_eq!(get(&mut client, &seen[0].game_id).await.ok().as_ref(), seen.last());
        for (version, live) in (1..).zip(seen) {
            let request = GetGameRequest { game_id: live.game_id.clone(), version: Some(version) };
            let replayed = client.get_game(request).await.unwrap().into_inner().game;
            assert_eq!(replayed.as_ref(), Some(live));
        }
    }
}
