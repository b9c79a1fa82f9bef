//! Calls that are repeated, raced or given up.

use std::time::Duration;

use futures_util::future::join_all;

use crate::support::{proto::*, *};

#[tokio::test]
async fn a_retry_gets_the_first_reply_and_writes_nothing_even_after_a_restart() {
    let database = Database::new().await;
    let mut server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let created = create(&mut client, classic("g")).await;
    assert_eq!(create(&mut client, classic("g")).await, created);
    let mut calls = Vec::new();
    for (turn, &(row, col)) in (0..).zip(EXAMPLES[0].1) {
        let request =
            MoveRequest { expected_version: Some(turn + 1), ..mark("g", row, col, turn % 2 + 1) };
        calls.push((request.clone(), client.r#move(request).await.unwrap().into_inner()));
    }
    assert_eq!(calls[4].1.winning_line.len(), 3);
    for _ in 0..2 {
        for (request, first) in &calls {
            assert_eq!(client.r#move(request.clone()).await.unwrap().get_ref(), first);
        }
        let spelled_out = CreateGameRequest { size: Some(3), win_length: Some(3), ..classic("g") };
        assert_eq!(create(&mut client, spelled_out).await.create_time, created.create_time);
        server.kill();
        server = Server::start(&database, &[]).await;
        client = server.client().await;
    }
    assert_eq!(database.number("SELECT count(*) FROM events").await, 6);
}

#[tokio::test]
async fn of_racing_moves_one_wins_and_the_rest_are_told_why() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut clients = join_all((0..9).map(|_| server.client())).await;
    for (id, expected_version, why) in
        [("a", None, "NOT_YOUR_TURN"), ("b", Some(1), "VERSION_MISMATCH")]
    {
        create(&mut clients[0], classic(id)).await;
        let race = (0..).zip(&mut clients).map(|(cell, client)| {
            client.r#move(MoveRequest { expected_version, ..mark(id, cell / 3, cell % 3, 1) })
        });
        let replies = join_all(race).await;
        let accepted = Vec::from_iter(replies.iter().map(|reply| i32::from(reply.is_ok())));
        assert_eq!(get(&mut clients[0], id).await.unwrap().cells, accepted);
        assert_eq!(
            Vec::from_iter(replies.into_iter().filter(Result::is_err).map(reason)),
            [why; 8]
        );
    }
    assert_eq!(database.number("SELECT count(*) FROM events").await, 4);
}

#[tokio::test]
async fn racing_copies_of_a_call_all_succeed_and_write_once() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let copy = async |_| {
        let mut client = server.client().await;
        create(&mut client, classic("g")).await;
        let request = MoveRequest { expected_version: Some(1), ..mark("g", 0, 0, 1) };
        client.r#move(request).await.unwrap().into_inner().version
    };
    assert_eq!(join_all((0..8).map(copy)).await, [2; 8]);
    assert_eq!(database.number("SELECT count(*) FROM events").await, 2);
}

#[tokio::test]
async fn callers_that_give_up_never_leave_memory_and_log_apart() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let impatient = async |number: u64| {
        let (id, mut client) = (format!("g{number}"), server.client().await);
        let mut game =
            create(&mut client, CreateGameRequest { size: Some(9), ..classic(&id) }).await;
        let mut given_up = 0;
        for turn in 0..16 {
            let request = MoveRequest {
                expected_version: Some(turn + 1),
                ..mark(&id, turn / 9, turn % 9, turn % 2 + 1)
            };
            let patience = Duration::from_micros(20 << (turn % 10));
            let mut hasty = tonic::Request::new(request.clone());
            let is_answered = if number.is_multiple_of(2) {
                hasty.set_timeout(patience);
                client.r#move(hasty).await.is_ok()
            } else {
                tokio::time::timeout(patience, client.r#move(hasty)).await.is_ok()
            };
            given_up += u32::from(!is_answered);
            assert_eq!(client.r#move(request).await.unwrap().get_ref().version, turn + 2);
            game = get(&mut client, &id).await.unwrap();
        }
        (game, given_up)
    };
    let live = join_all((0..8).map(impatient)).await;
    assert!(live.iter().any(|(_, given_up)| *given_up > 0), "no call was given up");
    server.kill();

    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    for (game, _) in live {
        assert_eq!(get(&mut client, &game.game_id).await.unwrap(), game);
    }
    assert_eq!(database.number("SELECT count(*) FROM events").await, 8 * 17);
}
