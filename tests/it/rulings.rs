//! `Arbitrate` in a game in progress. The simulation checks the arithmetic of its clocks.

use std::time::Duration;

use crate::support::{data::*, proto::*, rulings::*, streams::*, *};

fn left(game: &Game, player: usize) -> Duration {
    game.time_left[player - 1].try_into().unwrap()
}

async fn game_at(client: &mut Client, id: &str, version: i32) -> Game {
    let request = GetGameRequest { game_id: id.into(), version: Some(version) };
    client.get_game(request).await.unwrap().into_inner().game.unwrap()
}

async fn await_version(client: &mut Client, id: &str, version: i32) -> Game {
    let is_there = |game: &Game| game.version >= version;
    eventually("a later version", async || get(client, id).await.ok().filter(is_there)).await
}

#[tokio::test]
async fn a_paused_game_outlasts_its_time_and_a_crash_and_its_flag_falls_once_it_is_resumed() {
    let database = Database::new().await;
    let flags = ["--cache-size", "0"];
    let server = Server::start(&database, &flags).await;
    let mut client = server.client().await;
    let per_move = |id| CreateGameRequest { move_timeout: seconds(2), ..classic(id) };
    let mut paused = Vec::new();
    for request in [on_clock("clock", 2), per_move("timeout")] {
        let id = create(&mut client, request).await.game_id;
        let game = rule(&mut client, &id, PAUSE).await.unwrap();
        assert_eq!((game.paused, game.move_deadline, game.next_player), (true, None, 1));
        assert_eq!(rule(&mut client, &id, PAUSE).await.unwrap(), game);
        paused.push(game);
    }
    create(&mut client, per_move("witness")).await;
    await_version(&mut client, "witness", 2).await;
    server.kill();

    let server = Server::start(&database, &flags).await;
    let mut client = server.client().await;
    let list = client.list_games(ListGamesRequest::default()).await.unwrap().into_inner();
    assert_eq!(Vec::from_iter(list.games.iter().map(|game| game.paused)), [false, true, true]);
    for game in paused {
        let id = &game.game_id;
        assert_eq!(reason(client.r#move(mark(id, 0, 0, 1)).await), "GAME_PAUSED");
        assert_eq!(get(&mut client, id).await.unwrap(), game);
        let resumed = rule(&mut client, id, RESUME).await.unwrap();
        assert_eq!((resumed.paused, &resumed.time_left), (false, &game.time_left));
        let [end] = events_to_end(watch_game(&mut client, id, Some(3)).await.unwrap())
            .await
            .try_into()
            .unwrap();
        assert_eq!(end.end_reason(), EndReason::Timeout);
    }
    assert_sound(&database);
}

#[tokio::test]
async fn time_is_given_and_taken_once_for_each_version_and_a_shorter_clock_falls_sooner() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--cache-size", "0"]).await;
    let mut client = server.client().await;
    create(&mut client, on_clock("g", 600)).await;
    let given = arbitrate(&mut client, ruling("g", add_time(2, 30), Some(1))).await.unwrap();
    assert_eq!(given.time_left, [600, 630].map(|bank| seconds(bank).unwrap()));
    let again = arbitrate(&mut client, ruling("g", add_time(2, 30), Some(1))).await.unwrap();
    assert_eq!((again.version, again.time_left), (2, given.time_left));
    let other = arbitrate(&mut client, ruling("g", add_time(2, 31), Some(1))).await;
    assert_eq!(reason(other), "VERSION_MISMATCH");

    let taken = rule(&mut client, "g", add_time(2, -629)).await.unwrap();
    assert_eq!(left(&taken, 2), Duration::from_secs(1));
    client.r#move(MoveRequest { expected_version: Some(1), ..mark("g", 0, 0, 1) }).await.unwrap();
    let end =
        feed_events(&mut watch_feed(&mut client, database.position(4).await).await.unwrap(), 1)
            .await
            .remove(0);
    assert_eq!((end.winner, end.end_reason()), (Some(1), EndReason::Timeout));
    assert_sound(&database);
}

#[tokio::test]
async fn a_take_back_frees_its_cells_and_leaves_the_past_as_it_was() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, on_clock("g", 600)).await;
    play(&mut client, "g", &WIN[..4]).await;
    let before = offer_draw(&mut client, "g", 1).await.unwrap();
    let mut request = ruling("g", take_back(3), Some(6));
    request.ruling.as_mut().unwrap().note = "a misclick\0 ' \u{1b}[2J é".into();
    let game = arbitrate(&mut client, request.clone()).await.unwrap();
    assert_eq!(game.board, ["X . .", ". . .", ". . ."]);
    assert_eq!((game.version, game.next_player, game.draw_offers.len()), (7, 2, 0));
    assert!(left(&game, 1) <= left(&before, 1) && left(&game, 2) == left(&before, 2));
    server.kill();

    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    assert_eq!(arbitrate(&mut client, request.clone()).await.unwrap().cells, game.cells);
    let ruled = event::Ruled { ruling: request.ruling, cleared: cells(&WIN[1..4]) };
    let last = history(&mut client, "g").await.unwrap().pop().unwrap();
    assert_eq!((last.version, last.kind), (7, Some(event::Kind::Ruled(ruled))));
    assert_eq!(game_at(&mut client, "g", 6).await.cells, before.cells);

    let retried = MoveRequest { expected_version: Some(2), ..mark("g", 0, 1, 2) };
    assert_eq!(client.r#move(retried).await.unwrap().get_ref().version, 3);
    let stale = MoveRequest { expected_version: Some(6), ..mark("g", 1, 1, 2) };
    assert_eq!(reason(client.r#move(stale).await), "VERSION_MISMATCH");
    assert_eq!(client.r#move(mark("g", 1, 1, 2)).await.unwrap().get_ref().version, 8);
    assert_eq!(game_at(&mut client, "g", 7).await.cells, game.cells);
    assert_sound(&database);
}

#[tokio::test]
async fn a_bot_waits_out_a_pause_and_moves_again_after_a_take_back() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let mut request = between("g", &["a", ""]);
    request.players[1].set_bot(BotLevel::Easy);
    create(&mut client, request).await;
    play(&mut client, "g", &WIN[..1]).await;
    await_version(&mut client, "g", 3).await;
    rule(&mut client, "g", take_back(1)).await.unwrap();
    await_version(&mut client, "g", 5).await;

    rule(&mut client, "g", PAUSE).await.unwrap();
    let waiting = rule(&mut client, "g", take_back(1)).await.unwrap();
    assert_eq!((waiting.next_player, waiting.paused), (2, true));
    assert_eq!(database.number("SELECT count(bot_turn_time) FROM games").await, 0);
    assert_eq!(rule(&mut client, "g", RESUME).await.unwrap().version, 8);
    assert_eq!(await_version(&mut client, "g", 9).await.next_player, 1);
    assert_sound(&database);
}

#[tokio::test]
async fn a_refused_ruling_names_its_cause_and_writes_nothing() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let opened = CreateGameRequest { opening: cells(&WIN[..2]), ..on_clock("g", 60) };
    create_all(&mut client, [opened, between("three", &["a", "b", "c"]), classic("over")]).await;
    play(&mut client, "g", &WIN[2..3]).await;
    play(&mut client, "three", &WIN[..2]).await;
    resign(&mut client, "three", 1).await.unwrap();
    abort(&mut client, "over").await.unwrap();
    let events = database.number("SELECT count(*) FROM events").await;

    let (time, moves) = ("ruling.add_time.time", "ruling.take_back.moves");
    let add = |time| ruling::Action::AddTime(ruling::AddTime { player: 1, time });
    let mixed_signs = prost_types::Duration { seconds: 5, nanos: -1 };
    for (id, action, expected) in [
        ("g", add_time(0, 1), "ruling.add_time.player"),
        ("g", add(None), time),
        ("g", add(Some(mixed_signs)), time),
        ("g", add_time(1, -60), time),
        ("g", add_time(1, 30 * 24 * 3600), time),
        ("g", add_time(1, i64::MAX), time),
        ("g", add_time(1, i64::MIN), time),
        ("three", add_time(2, 1), time),
        ("g", revoke_tokens(0), "ruling.revoke_tokens.player"),
        ("g", warn(0), "ruling.warn.player"),
        ("g", take_back(0), moves),
        ("g", take_back(2), moves),
        ("g", take_back(i32::MAX), moves),
        ("three", take_back(1), moves),
    ] {
        assert_eq!(field(rule(&mut client, id, action).await), expected, "{action:?}");
    }
    let unversioned = ruling("g", take_back(1), None);
    assert_eq!(field(arbitrate(&mut client, unversioned).await), "expected_version");
    let mut request = ruling("g", PAUSE, None);
    request.ruling.as_mut().unwrap().note = "é".repeat(129);
    assert_eq!(field(arbitrate(&mut client, request.clone()).await), "ruling.note");
    request.ruling = None;
    assert_eq!(field(arbitrate(&mut client, request).await), "ruling");
    let declaration = EndGameRequest {
        game_id: "g".into(),
        winner: Some(1),
        expected_version: None,
        note: "x".repeat(257),
    };
    assert_eq!(field(client.end_game(declaration).await), "note");

    assert_eq!(reason(rule(&mut client, "g", add_time(3, 1)).await), "UNKNOWN_PLAYER");
    assert_eq!(reason(rule(&mut client, "three", add_time(1, 1)).await), "PLAYER_ELIMINATED");
    for action in [PAUSE, RESUME, add_time(1, 1), take_back(1), revoke_tokens(1), warn(1)] {
        assert_eq!(reason(rule(&mut client, "over", action).await), "GAME_OVER");
    }
    assert_eq!(database.number("SELECT count(*) FROM events").await, events);
}

#[tokio::test]
async fn a_game_with_take_backs_ends_as_if_those_moves_were_never_played() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let play_both = async |seed| {
        let mut client = server.client().await;
        let mut random = fastrand::Rng::with_seed(seed);
        let size = random.i32(3..=5);
        let settings = CreateGameRequest {
            size: Some(size),
            win_length: Some(if random.bool() { size } else { 3 }),
            exact_length: random.bool(),
            ..between("", &["a", "b", "c"][..random.usize(2..=3)])
        };
        let mut game = create(&mut client, settings.clone()).await;
        let plain = create(&mut client, settings).await.game_id;
        let mut standing = Vec::new();
        let mut take_backs = 0;
        while game.status() == GameStatus::InProgress {
            if !standing.is_empty() && random.u8(..4) == 0 {
                let count = random.usize(1..=standing.len().min(3));
                standing.truncate(standing.len() - count);
                game = rule(&mut client, &game.game_id, take_back(count as i32)).await.unwrap();
                take_backs += 1;
                continue;
            }
            let free = (0..size * size).filter(|&cell| game.cells[cell as usize] == 0);
            let cell = random.choice(Vec::from_iter(free)).unwrap();
            let made = |id| mark(id, cell / size, cell % size, game.next_player);
            client.r#move(made(&game.game_id)).await.unwrap();
            standing.push(made(&plain));
            game = get(&mut client, &game.game_id).await.unwrap();
        }
        play_all(&mut client, standing).await;
        let outcome = |it: Game| (it.cells, it.status, it.winner, it.end_reason, it.winning_line);
        assert_eq!(outcome(game), outcome(get(&mut client, &plain).await.unwrap()), "seed {seed}");
        take_backs
    };
    let take_backs = futures_util::future::join_all((0..60).map(play_both)).await;
    assert!(take_backs.iter().sum::<usize>() > 200, "{take_backs:?}");
    assert_sound(&database);
}

#[tokio::test]
async fn running_out_of_time_is_a_loss_also_after_every_move_was_taken_back() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, on_clock("g", 600)).await;
    play(&mut client, "g", &WIN[..2]).await;
    rule(&mut client, "g", take_back(2)).await.unwrap();
    rule(&mut client, "g", PAUSE).await.unwrap();
    let spare = left(&get(&mut client, "g").await.unwrap(), 1).as_secs() - 1;
    rule(&mut client, "g", add_time(1, -(spare as i64))).await.unwrap();
    let resumed = rule(&mut client, "g", RESUME).await.unwrap();
    let game = await_version(&mut client, "g", resumed.version + 1).await;
    assert_eq!((game.winner, game.end_reason()), (Some(2), EndReason::Timeout));
    assert_sound(&database);
}

#[tokio::test]
async fn another_note_at_the_same_version_is_no_retry_also_after_a_restart() {
    let database = Database::new().await;
    let noted = |note: &str| {
        let mut request = ruling("g", add_time(1, 60), Some(1));
        request.ruling.as_mut().unwrap().note = note.into();
        request
    };
    let declared = |note: &str| EndGameRequest {
        game_id: "g".into(),
        winner: Some(1),
        expected_version: Some(2),
        note: note.into(),
    };
    for _ in 0..2 {
        let server = Server::start(&database, &[]).await;
        let mut client = server.client().await;
        create(&mut client, on_clock("g", 600)).await;
        arbitrate(&mut client, noted("a fire alarm")).await.unwrap();
        client.end_game(declared("adjudicated")).await.unwrap();
        for other in ["a wrong board", ""] {
            assert_eq!(reason(arbitrate(&mut client, noted(other)).await), "VERSION_MISMATCH");
            assert_eq!(reason(client.end_game(declared(other)).await), "VERSION_MISMATCH");
        }
        assert_eq!(arbitrate(&mut client, noted("a fire alarm")).await.unwrap().version, 3);
    }
}
