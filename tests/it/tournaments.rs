//! Clocks, declared results, openings and labels. The simulation checks their arithmetic and their order.

use std::{collections::BTreeMap, time::Duration};

use tonic::Status;

use crate::support::{data::*, proto::*, streams::*, *};

async fn end(
    client: &mut Client,
    winner: Option<i32>,
    expected_version: Option<i32>,
) -> Result<Game, Status> {
    let reply = client
        .end_game(EndGameRequest {
            game_id: "g".into(),
            winner,
            expected_version,
            note: String::new(),
        })
        .await?;
    Ok(reply.into_inner().game.unwrap())
}

#[tokio::test]
async fn bad_settings_name_their_field_and_store_nothing() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let clock = |initial, increment, per_move, first_move| CreateGameRequest {
        time_control: Some(TimeControl {
            initial,
            increment,
            per_move,
            first_move,
            forfeit_no_shows: false,
        }),
        ..classic("g")
    };
    let opening = |opening| CreateGameRequest { opening, ..classic("g") };
    let labelled = |labels| CreateGameRequest { labels, ..classic("g") };
    let (one, too_long) = (seconds(1), seconds(30 * 24 * 3600 + 1));
    for (request, expected) in [
        (clock(None, None, None, one), "time_control"),
        (clock(seconds(0), None, None, None), "time_control.initial"),
        (clock(None, one, one, None), "time_control.increment"),
        (clock(one, seconds(-1), None, None), "time_control.increment"),
        (clock(one, None, too_long, None), "time_control.per_move"),
        (clock(one, None, None, seconds(0)), "time_control.first_move"),
        (CreateGameRequest { move_timeout: one, ..on_clock("g", 1) }, "time_control"),
        (opening(cells(&[(0, 0), (0, 0)])), "opening[1]"),
        (opening(cells(&[(0, 3)])), "opening[0]"),
        (opening(cells(&WIN)), "opening[4]"),
        (opening(vec![Cell { row: Some(0), col: None }]), "opening[0]"),
        (opening(cells(&[(0, 0); 1001])), "opening"),
        (labelled(labels(&[("a b", "c")])), "labels"),
        (labelled(labels(&[("a", "")])), "labels[a]"),
        (labelled(labels(&[("a", &"é".repeat(65))])), "labels[a]"),
        (labelled((0..9).map(|key| (key.to_string(), "x".into())).collect()), "labels"),
    ] {
        assert_eq!(field(client.create_game(request).await), expected);
    }
    assert_eq!(field(end(&mut client, None, None).await), "winner");
    assert_eq!(database.number("SELECT count(*) FROM events").await, 0);
}

#[tokio::test]
async fn a_flag_falls_for_a_game_that_is_not_in_memory_and_a_late_move_is_told_why() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--cache-size", "0"]).await;
    let mut client = server.client().await;
    // The first move's deadline is far off, and a move then brings the next one forward.
    let control =
        TimeControl { initial: seconds(1), first_move: seconds(600), ..Default::default() };
    create(&mut client, CreateGameRequest { time_control: Some(control), ..classic("g") }).await;
    let replies = play(&mut client, "g", &WIN[..2]).await;
    assert_eq!(replies[1].time_left, [seconds(1).unwrap(); 2]);
    let end =
        feed_events(&mut watch_feed(&mut client, database.position(3).await).await.unwrap(), 1)
            .await
            .remove(0);
    assert_eq!((end.winner, end.time_left[0]), (Some(2), seconds(0).unwrap()));
    assert!(since_epoch(end.time) >= since_epoch(replies[1].move_deadline));
    assert_eq!(database.number("SELECT count(*) FROM events").await, 4);
    for expected_version in [None, Some(3)] {
        let late = client.r#move(MoveRequest { expected_version, ..mark("g", 1, 1, 1) }).await;
        assert!(late.unwrap_err().message().contains("player 1 ran out of time"));
    }
}

#[tokio::test]
async fn a_no_show_loses_if_the_game_says_so_and_else_aborts_it() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let bank = TimeControl { initial: seconds(1), ..Default::default() };
    let to_turn_up = TimeControl { initial: seconds(600), first_move: seconds(1), ..bank };
    let mut games = Vec::new();
    for (forfeit_no_shows, status, winner) in
        [(false, GameStatus::Aborted, 0), (true, GameStatus::Won, 1)]
    {
        for control in [bank, to_turn_up] {
            let time_control = Some(TimeControl { forfeit_no_shows, ..control });
            let opening = cells(&WIN[..3]);
            let request = CreateGameRequest { time_control, opening, ..classic("") };
            let game = create(&mut client, request).await;
            assert_eq!(game.time_control, time_control);
            games.push((game.game_id, status, winner));
        }
    }
    for (id, status, winner) in games {
        let stream = watch_game(&mut client, &id, Some(4)).await.unwrap();
        let [end] = events_to_end(stream).await.try_into().unwrap();
        assert_eq!((end.status(), end.winner), (status, Some(winner)));
        assert_eq!(end.end_reason(), EndReason::Timeout);
    }
    assert_sound(&database);
}

#[tokio::test]
async fn sixteen_players_have_a_clock_each_and_one_who_never_comes_aborts_the_game() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let control =
        TimeControl { initial: seconds(600), first_move: seconds(2), ..Default::default() };
    let game =
        CreateGameRequest { size: Some(5), time_control: Some(control), ..between("g", &[""; 16]) };
    let game = create(&mut client, game).await;
    assert_eq!((game.time_left.len(), game.awaited_players), (16, Vec::from_iter(1..=16)));
    play_all(&mut client, (0..15).map(|turn| mark("g", turn / 5, turn % 5, turn + 1))).await;
    let end =
        feed_events(&mut watch_feed(&mut client, database.position(16).await).await.unwrap(), 1)
            .await
            .remove(0);
    assert_eq!(end.awaited_players, [16]);
    assert_eq!(get(&mut client, "g").await.unwrap().awaited_players, [16]);
    assert_eq!(
        (end.status(), end.kind),
        (GameStatus::Aborted, Some(event::Kind::TimedOut(event::TimedOut { player: 16 })))
    );
    assert_sound(&database);
}

#[tokio::test]
async fn hard_bots_finish_a_long_game_on_a_short_clock() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    // At their usual 300 ms, they would run out within 20 of their 32 moves.
    let players = vec![Player { bot: BotLevel::Hard.into(), ..Default::default() }; 2];
    create(
        &mut client,
        CreateGameRequest { size: Some(8), win_length: Some(6), players, ..on_clock("g", 6) },
    )
    .await;
    let mut stream = watch_game(&mut client, "g", None).await.unwrap();
    while next(&mut stream).await.unwrap().is_some() {}
    assert_ne!(get(&mut client, "g").await.unwrap().end_reason(), EndReason::Timeout);
}

#[tokio::test]
async fn a_declared_result_cannot_race_a_move_and_is_safe_to_repeat() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    play(&mut client, "g", &WIN[..1]).await;
    assert_eq!(reason(end(&mut client, Some(2), Some(1)).await), "VERSION_MISMATCH");
    let ended = end(&mut client, Some(2), Some(2)).await.unwrap();
    assert_eq!(
        (ended.status(), ended.winner, ended.end_reason()),
        (GameStatus::Won, Some(2), EndReason::Declared)
    );
    server.kill();
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    assert_eq!(end(&mut client, Some(2), Some(2)).await.unwrap(), ended);
    assert_eq!(reason(end(&mut client, Some(0), None).await), "GAME_OVER");
}

#[tokio::test]
async fn an_opening_starts_the_clock_and_a_finished_game_is_searched_by_version() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let request = CreateGameRequest { opening: cells(&WIN[..4]), ..on_clock("g", 60) };
    let game = create(&mut client, request.clone()).await;
    assert_eq!((game.version, game.opening_length, game.next_player), (5, 4, 1));
    assert_eq!(
        since_epoch(game.move_deadline) - since_epoch(game.create_time),
        Duration::from_secs(60)
    );
    client.r#move(mark("g", 2, 2, 1)).await.unwrap();
    assert_eq!(create(&mut client, request).await.version, 6);
    let mut suggest = async |version| {
        let request = SuggestMoveRequest { game_id: "g".into(), think_time: seconds(10), version };
        client.suggest_move(request).await.map(|reply| reply.into_inner())
    };
    let found = suggest(Some(5)).await.unwrap();
    assert_eq!(
        (found.version, found.verdict(), found.cell),
        (5, Verdict::Win, cells(&WIN[4..]).pop())
    );
    assert_eq!(reason(suggest(None).await), "GAME_OVER");
    assert_eq!(reason(suggest(Some(7)).await), "CURSOR_AHEAD");

    let export = succeeds(on(&database, &["export"]));
    let cut: String = export.split_inclusive('\n').take(4).chain(["{\"count\":3}"]).collect();
    fails(import(&Database::sqlite(), cut), "lacks moves of its opening");
}

#[tokio::test]
async fn a_batch_of_long_openings_is_stored_whole() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let opening = cells(&Vec::from_iter((0..1000).map(|cell| (cell / 100, cell % 100))));
    let game = CreateGameRequest { size: Some(100), opening, ..between("", &[""; 3]) };
    create_all(&mut server.client().await, vec![game; 9]).await;
    assert!(succeeds(on(&database, &["verify"])).contains("9009 events of 9 games"));
}

#[tokio::test]
async fn labels_filter_lists_and_the_feed_stay_text_and_go_with_their_game() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let odd = "'); DROP TABLE games; --\0\\{\"%";
    let (cup, both) = (labels(&[("cup", odd)]), labels(&[("cup", odd), ("round", "1")]));
    let game = |(id, labels): (&str, &BTreeMap<_, _>)| CreateGameRequest {
        labels: labels.clone(),
        ..between(id, &["a", "b"])
    };
    let other = labels(&[("round", "1")]);
    create_all(&mut client, [("one", &both), ("two", &cup), ("other", &other)].map(game)).await;
    let list = async |labels: &BTreeMap<_, _>, page_token: &str| {
        let request = ListGamesRequest {
            labels: labels.clone(),
            page_size: 1,
            page_token: page_token.into(),
            ..Default::default()
        };
        server.client().await.list_games(request).await.map(|reply| reply.into_inner())
    };
    assert_eq!(list(&both, "").await.unwrap().games[0].labels, both);
    let token = list(&cup, "").await.unwrap().next_page_token;
    assert_eq!(list(&cup, &token).await.unwrap().games[0].game_id, "one");
    assert_eq!(field(list(&both, &token).await), "page_token");

    let request =
        WatchEventsRequest { labels: cup.clone(), endings_only: true, ..Default::default() };
    let mut feed = client.watch_events(request).await.unwrap().into_inner();
    play(&mut client, "other", &WIN).await;
    // A reader whose filter skips everything still hears how far the log has come.
    loop {
        let message = next(&mut feed).await.unwrap().unwrap();
        assert!(message.events.is_empty());
        if message.position == database.position(8).await {
            break;
        }
    }
    play(&mut client, "one", &WIN).await;
    let mut next_event = async || loop {
        if let Some(event) = next(&mut feed).await.unwrap().unwrap().events.pop() {
            break event;
        }
    };
    let end = next_event().await;
    assert_eq!((end.version, end.players[1].user_id.as_str(), &end.labels), (6, "b", &both));
    for id in ["two", "one"] {
        delete(&mut client, id).await.unwrap();
        assert_eq!(next_event().await.game_id, id);
    }
    for rows in ["game_tags WHERE tag LIKE 'cup%'", "events WHERE rules LIKE '%cup%'"] {
        assert_eq!(database.number(&format!("SELECT count(*) FROM {rows}")).await, 0);
    }
    assert_sound(&database);
}
