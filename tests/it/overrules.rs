//! An overruled result: the only event that follows a game's ending.

use crate::support::{data::*, proto::*, rulings::*, streams::*, *};

/// `g` is won by player 1 in the log's sixth event, and given to player 2 in its ninth. Returns it.
async fn overruled_game(database: &Database) -> Game {
    let server = Server::start(database, &[]).await;
    let mut client = server.client().await;
    let labels = labels(&[("cup", "spring")]);
    create(&mut client, CreateGameRequest { labels, ..between("g", &["a", "b"]) }).await;
    play(&mut client, "g", &WIN).await;
    create(&mut client, classic("other")).await;
    abort(&mut client, "other").await.unwrap();
    server.kill();
    let server = Server::start(database, &[]).await;
    rule(&mut server.client().await, "g", overrule(2)).await.unwrap()
}

async fn with_status(client: &mut Client, status: GameStatus, user: Option<&str>) -> Vec<Game> {
    let user_id = user.map(String::from);
    let request = ListGamesRequest { status: status.into(), user_id, ..Default::default() };
    client.list_games(request).await.unwrap().into_inner().games
}

#[tokio::test]
async fn lists_streams_and_retries_follow_the_last_ending() {
    let database = Database::new().await;
    let game = overruled_game(&database).await;
    assert_eq!((game.winner, game.end_reason()), (Some(2), EndReason::Declared));
    assert_eq!((game.version, game.winning_line.len()), (7, 0));
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let summary = Game { cells: Vec::new(), board: Vec::new(), ..game.clone() };
    assert_eq!(with_status(&mut client, GameStatus::Won, Some("a")).await, [summary]);
    assert_eq!(arbitrate(&mut client, ruling("g", overrule(2), None)).await.unwrap(), game);
    assert_eq!(arbitrate(&mut client, ruling("g", overrule(2), Some(6))).await.unwrap(), game);
    let winning = MoveRequest { expected_version: Some(5), ..mark("g", 2, 2, 1) };
    let reply = client.r#move(winning).await.unwrap().into_inner();
    assert_eq!((reply.version, reply.winner, reply.winning_line.len()), (6, Some(1), 3));
    assert_eq!(reason(client.r#move(mark("g", 2, 0, 2)).await), "GAME_OVER");

    rule(&mut client, "g", overrule(0)).await.unwrap();
    rule(&mut client, "other", overrule(1)).await.unwrap();
    assert_eq!(with_status(&mut client, GameStatus::Won, Some("a")).await, []);
    assert_eq!(with_status(&mut client, GameStatus::Draw, Some("a")).await.len(), 1);
    assert_eq!(with_status(&mut client, GameStatus::Aborted, None).await, []);
    let request = WatchEventsRequest {
        labels: game.labels.clone(),
        endings_only: true,
        ..Default::default()
    };
    let mut feed = client.watch_events(request).await.unwrap().into_inner();
    next(&mut feed).await.unwrap();
    let endings = next(&mut feed).await.unwrap().unwrap().events;
    assert_eq!(Vec::from_iter(endings.iter().map(Event::winner)), [1, 2, 0]);
    assert!(endings.iter().all(|it| it.players == game.players && it.labels == game.labels));
    let stream = watch_game(&mut client, "g", Some(5)).await.unwrap();
    assert_eq!(events_to_end(stream).await, endings);
    assert_sound(&database);
}

#[tokio::test]
async fn only_a_finished_game_is_overruled_and_only_for_one_of_its_players() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    for winner in [0, 1] {
        assert_eq!(reason(rule(&mut client, "g", overrule(winner)).await), "GAME_NOT_OVER");
    }
    resign(&mut client, "g", 1).await.unwrap();
    for winner in [-1, 3] {
        assert_eq!(reason(rule(&mut client, "g", overrule(winner)).await), "UNKNOWN_PLAYER");
    }
    let unset = ruling::Action::Overrule(ruling::Overrule::default());
    assert_eq!(field(rule(&mut client, "g", unset).await), "ruling.overrule.winner");
    assert_eq!(rule(&mut client, "g", overrule(2)).await.unwrap().version, 2);
    assert_eq!(rule(&mut client, "g", overrule(1)).await.unwrap().winner, Some(1));
}

#[tokio::test]
async fn a_rebuild_a_repair_and_an_import_all_reach_the_overruled_result() {
    let database = Database::new().await;
    let game = overruled_game(&database).await;
    let export = succeeds(on(&database, &["export"]));
    let imported = Database::new().await;
    succeeds(import(&imported, &export));
    let rebuilt = Database::new().await;
    succeeds(import(&rebuilt, &export));
    succeeds(on(&rebuilt, &["rebuild"]));
    // The repair reads the log a page at a time, and must not stop at the first ending.
    let ending = database.position(8).await;
    let overruling = format!(r#"{{"position":{},"#, database.position(9).await);
    let (head, rest) = export.split_at(export.find(&overruling).unwrap());
    let head = head.replace(&format!("[{},", ending + 1), &format!("[{},", ending + 5001));
    let deletion = |position| {
        format!(
            r#"{{"position":{position},"game_id":"d{position}","version":2,"time_us":1,"kind":"deleted"}}"#
        ) + "\n"
    };
    let filler: String = (ending + 1..=ending + 5000).map(deletion).collect();
    let repaired = Database::new().await;
    let rest = rest.replace(r#""count":9"#, r#""count":5009"#);
    succeeds(import(&repaired, [head, filler, rest].concat()));
    repaired.execute("UPDATE games SET version = 1 WHERE game_id = 'g'").await;

    assert_eq!(succeeds(on(&imported, &["export"])), export);
    for database in [imported, rebuilt, repaired] {
        let server = Server::start(&database, &[]).await;
        let mut client = server.client().await;
        assert_eq!(get(&mut client, "g").await.unwrap(), game);
        assert_eq!(with_status(&mut client, GameStatus::Won, Some("b")).await[0].winner, Some(2));
        server.stop().await;
        assert_sound(&database);
    }
}

#[tokio::test]
async fn damage_to_the_ruling_costs_its_own_game_and_no_other() {
    for edit in ["game = #7", "previous = #8", "kind = 2", "winner = 1"] {
        let database = Database::new().await;
        overruled_game(&database).await;
        database.edit_events(&format!("UPDATE events SET {edit} WHERE position = #9")).await;
        fails(on(&database, &["verify"]), &format!("position {}", database.position(9).await));
        let export = succeeds(on(&database, &["export", "--skip-damaged"]));
        assert!(export.contains(r#""other""#) && !export.contains(r#""g""#), "{edit}: {export}");
        let server = Server::start(&database, &[]).await;
        let mut client = server.client().await;
        assert_eq!(reason(get(&mut client, "g").await), "LOG_DAMAGED");
        delete(&mut client, "g").await.unwrap();
        assert_sound(&database);
    }
}

#[tokio::test]
async fn retention_removes_the_rulings_with_their_game() {
    let database = Database::new().await;
    overruled_game(&database).await;
    let server = Server::start(&database, &["--retention", "1s"]).await;
    let mut client = server.client().await;
    eventually("retention", async || listed(&mut client).await.is_empty().then_some(())).await;
    assert_eq!(database.number("SELECT count(*) FROM events").await, 2);
    assert_sound(&database);
}

#[tokio::test]
async fn a_page_of_many_large_endings_stops_at_its_size() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let id = create(&mut client, CreateGameRequest { size: Some(4), ..largest(1) }).await.game_id;
    abort(&mut client, &id).await.unwrap();
    for turn in 0..400 {
        arbitrate(&mut client, ruling(&id, overrule(turn % 2), None)).await.unwrap();
    }
    let request = ListEventsRequest { game_id: id, ..Default::default() };
    let first = client.list_events(request.clone()).await.unwrap().into_inner();
    assert!(first.has_more && prost::Message::encoded_len(&first) <= 1 << 20);
    let request = ListEventsRequest { after_version: first.events.len() as i32, ..request };
    let rest = client.list_events(request).await.unwrap().into_inner();
    assert_eq!((first.events.len() + rest.events.len(), rest.has_more), (402, false));
}

#[tokio::test]
async fn an_annulled_game_has_no_result_until_it_is_overruled_again() {
    let database = Database::new().await;
    overruled_game(&database).await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let both = ruling::Action::Overrule(ruling::Overrule { winner: Some(1), annul: true });
    assert_eq!(reason(rule(&mut client, "g", both).await), "INVALID_FIELD");
    create(&mut client, classic("live")).await;
    assert_eq!(reason(rule(&mut client, "live", ANNUL).await), "GAME_NOT_OVER");
    assert_eq!(rule(&mut client, "other", ANNUL).await.unwrap().version, 2);

    let game = rule(&mut client, "g", ANNUL).await.unwrap();
    let result = (game.status(), game.winner(), game.end_reason());
    assert_eq!(result, (GameStatus::Aborted, 0, EndReason::Declared));
    server.kill();
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    assert_eq!(rule(&mut client, "g", ANNUL).await.unwrap(), game);
    assert_eq!(with_status(&mut client, GameStatus::Won, None).await, []);
    assert_eq!(with_status(&mut client, GameStatus::Aborted, Some("a")).await.len(), 1);
    assert_eq!(rule(&mut client, "g", overrule(0)).await.unwrap().status(), GameStatus::Draw);
    assert_sound(&database);
}
