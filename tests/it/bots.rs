//! `SuggestMove`, and the seats that the server plays.

use crate::support::{proto::*, streams::create_all, *};

fn with_seats(id: &str, size: i32, win_length: i32, seats: &[BotLevel]) -> CreateGameRequest {
    let seat = |&bot: &BotLevel| Player { bot: bot.into(), ..Default::default() };
    let players = seats.iter().map(seat).collect();
    CreateGameRequest { size: Some(size), win_length: Some(win_length), players, ..classic(id) }
}

fn suggest(id: &str, seconds: i64) -> SuggestMoveRequest {
    SuggestMoveRequest {
        version: None,
        game_id: id.into(),
        think_time: Some(prost_types::Duration { seconds, nanos: 0 }),
    }
}

async fn wait_for(client: &mut Client, id: &str, wanted: impl Fn(&Game) -> bool) -> Game {
    eventually("a bot", async || get(client, id).await.ok().filter(&wanted)).await
}

fn is_over(game: &Game) -> bool {
    game.status() != GameStatus::InProgress
}

/// Keeps the one search thread busy on an empty 100 x 100 board, until the task is aborted.
async fn fill_pool(client: &mut Client) -> tokio::task::JoinHandle<()> {
    create(client, with_seats("long", 100, 5, &[BotLevel::Unspecified; 2])).await;
    play(client, "long", &[(50, 50), (51, 51)]).await;
    let mut hog = client.clone();
    let task = tokio::spawn(async move {
        loop {
            let _ = hog.suggest_move(suggest("long", 10)).await;
        }
    });
    create(client, with_seats("short", 2, 2, &[BotLevel::Unspecified; 2])).await;
    let refusal =
        eventually("a full pool", async || client.suggest_move(suggest("short", 1)).await.err());
    assert_eq!(reason(Err::<(), _>(refusal.await)), "OVERLOADED");
    task
}

#[tokio::test]
async fn a_suggestion_takes_the_win_and_changes_nothing() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    play(&mut client, "g", &[(0, 0), (1, 0), (0, 1), (1, 1)]).await;

    let reply = client.suggest_move(suggest("g", 10)).await.unwrap().into_inner();
    assert_eq!(reply.cell, Some(Cell { row: Some(0), col: Some(2) }));
    assert_eq!((reply.verdict(), reply.version), (Verdict::Win, 5));
    assert_eq!(get(&mut client, "g").await.unwrap().version, 5);

    assert_eq!(reason(client.suggest_move(suggest("g", 11)).await), "INVALID_FIELD");
    assert_eq!(reason(client.suggest_move(suggest("other", 1)).await), "GAME_NOT_FOUND");
    play(&mut client, "g", &[(0, 2)]).await;
    assert_eq!(reason(client.suggest_move(suggest("g", 1)).await), "GAME_OVER");
}

#[tokio::test]
async fn a_bot_answers_and_nobody_else_may_use_its_seat() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, with_seats("g", 3, 3, &[BotLevel::Unspecified, BotLevel::Hard])).await;
    assert_eq!(reason(client.r#move(mark("g", 0, 0, 2)).await), "SEAT_IS_BOT");
    let resign = ResignRequest { game_id: "g".into(), player: 2, expected_version: None };
    assert_eq!(reason(client.resign(resign).await), "SEAT_IS_BOT");

    play(&mut client, "g", &[(0, 0)]).await;
    let game = wait_for(&mut client, "g", |game| game.version == 3).await;
    assert_eq!((game.next_player, game.players[1].bot()), (1, BotLevel::Hard));
    assert_eq!(game.cells.iter().filter(|&&cell| cell == 2).count(), 1);
}

#[tokio::test]
async fn bots_alone_carry_on_after_a_crash_and_move_once_on_any_number_of_replicas() {
    let database = Database::new().await;
    let mut ids = Vec::new();
    // The bots may be quicker than the kill, so what it left is read from the database.
    eventually("a crash with a bot on turn", async || {
        let server = Server::start(&database, &[]).await;
        let new: Vec<_> = (0..4).map(|number| format!("g{}", ids.len() + number)).collect();
        let seats = [BotLevel::Easy, BotLevel::Medium, BotLevel::Easy];
        let games = new.iter().map(|id| with_seats(id, 4, 3, &seats));
        create_all(&mut server.client().await, games).await;
        server.kill();
        ids.extend(new);
        let on_turn = "SELECT count(*) FROM games WHERE bot_turn_time IS NOT NULL";
        (database.number(on_turn).await > 0).then_some(())
    })
    .await;

    let mut servers = vec![Server::start(&database, &["--cache-size", "0"]).await];
    if database.url.starts_with("postgres") {
        servers.push(Server::start(&database, &[]).await);
    }
    let mut client = servers[0].client().await;
    for id in &ids {
        let game = wait_for(&mut client, id, is_over).await;
        let marks = game.cells.iter().filter(|&&cell| cell != 0).count();
        assert_eq!(game.version as usize, marks + 1);
    }
    assert!(run(&["verify", "--database", &database.url]).status.success());
}

#[tokio::test]
async fn with_the_pool_full_moves_go_on_and_a_bot_on_a_clock_still_moves() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--search-threads", "1"]).await;
    let mut client = server.client().await;
    let hog = fill_pool(&mut client).await;

    let move_timeout = Some(prost_types::Duration { seconds: 6, nanos: 0 });
    let seats = [BotLevel::Hard, BotLevel::Unspecified];
    create(&mut client, CreateGameRequest { move_timeout, ..with_seats("timed", 3, 3, &seats) })
        .await;
    assert_eq!(play(&mut client, "short", &[(0, 0)]).await[0].version, 2);
    let game = wait_for(&mut client, "timed", |game| game.version > 1).await;
    assert_eq!(game.cells.iter().sum::<i32>(), 1, "{game:?}");

    hog.abort();
    eventually("a free pool", async || client.suggest_move(suggest("short", 1)).await.ok()).await;
}
