//! What earlier releases wrote must open for good. Add fixtures; never change one.

use crate::support::{data::*, proto::*, streams::*, *};

async fn assert_holds_the_games_of_v1(database: &Database) {
    assert_sound(database);
    assert_eq!(succeeds(on(database, &["export"])), EXPORT);
    let server = Server::start(database, &[]).await;
    let mut client = server.client().await;
    assert_sound(database);
    assert_eq!(listed(&mut client).await, ["open", "late", "aborted", "resigned", "draw", "won"]);
    for (id, version, status, winner, end) in [
        ("won", 6, GameStatus::Won, 1, EndReason::Line),
        ("draw", 10, GameStatus::Draw, 0, EndReason::BoardFull),
        ("resigned", 3, GameStatus::Won, 2, EndReason::Resignation),
        ("aborted", 2, GameStatus::Aborted, 0, EndReason::Aborted),
        ("late", 4, GameStatus::Won, 2, EndReason::Timeout),
        ("open", 2, GameStatus::InProgress, 0, EndReason::Unspecified),
    ] {
        let game = get(&mut client, id).await.unwrap();
        let found = (game.version, game.status(), game.winner, game.end_reason());
        assert_eq!(found, (version, status, Some(winner), end), "{id}");
    }
    let won = get(&mut client, "won").await.unwrap();
    assert_eq!(won.cells, [1, 2, 2, 0, 1, 0, 0, 0, 1]);
    assert_eq!(since_epoch(won.create_time).as_micros(), 1_798_183_913_509_105);
    let bots: Vec<_> =
        get(&mut client, "aborted").await.unwrap().players.iter().map(Player::bot).collect();
    assert_eq!(bots, [BotLevel::Unspecified, BotLevel::Easy, BotLevel::Medium, BotLevel::Hard]);
    let open = get(&mut client, "open").await.unwrap();
    assert_eq!((open.size, open.win_length, open.first_player, open.next_player), (5, 4, 3, 1));
    let seats: Vec<_> = open.players.iter().map(|seat| (&*seat.symbol, &*seat.user_id)).collect();
    assert_eq!(seats, [("é", "u1"), ("猫", "a\\b'c"), ("#", "")]);
    let request = ListGamesRequest { user_id: Some("a\\b'c".into()), ..Default::default() };
    let [found] = client.list_games(request).await.unwrap().into_inner().games.try_into().unwrap();
    assert_eq!(found.game_id, "open");

    assert_eq!(reason(client.create_game(classic("deleted")).await), "GAME_ALREADY_EXISTS");
    assert_eq!(reason(watch_feed(&mut client, 1000).await), "CURSOR_LOST");
    assert_eq!(client.r#move(mark("open", 0, 0, 1)).await.unwrap().get_ref().version, 3);
    let last = history(&mut client, "open").await.unwrap().pop().unwrap();
    assert_eq!(last.position, 1_798_183_919_362_061);
}

#[tokio::test]
async fn a_sqlite_database_of_format_1_opens() {
    let database = Database::sqlite();
    database.execute(include_str!("../fixtures/v1/sqlite.sql")).await;
    assert_holds_the_games_of_v1(&database).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_postgres_database_of_format_1_opens() {
    let database = Database::postgres().await;
    database.execute(include_str!("../fixtures/v1/postgres.sql")).await;
    assert_holds_the_games_of_v1(&database).await;
}

#[tokio::test]
async fn an_export_of_format_1_imports() {
    let database = Database::new().await;
    succeeds(import(&database, EXPORT));
    assert_holds_the_games_of_v1(&database).await;
}

const EXPORT_V2: &str = include_str!("../fixtures/v2/export.jsonl");

async fn assert_holds_the_games_of_v2(database: &Database) {
    assert_sound(database);
    assert_eq!(succeeds(on(database, &["export"])), EXPORT_V2);
    let server = Server::start(database, &[]).await;
    let mut client = server.client().await;
    assert_eq!(listed(&mut client).await, ["running", "ruled", "flag"]);
    let flag = get(&mut client, "flag").await.unwrap();
    assert_eq!((flag.winner, flag.end_reason()), (Some(1), EndReason::Timeout));
    assert_eq!(flag.time_left.iter().map(|left| left.seconds).collect::<Vec<_>>(), [2, 0]);
    let ruled = get(&mut client, "ruled").await.unwrap();
    assert_eq!((ruled.winner, ruled.end_reason()), (Some(2), EndReason::Declared));
    assert_eq!((ruled.exact_length, ruled.opening_length, &*ruled.labels["cup"]), (true, 2, "été"));
    assert_eq!(reason(client.create_game(classic("gone")).await), "GAME_ALREADY_EXISTS");
    // However old the fixture is by now, that time was an outage.
    assert_eq!(client.r#move(mark("running", 1, 1, 2)).await.unwrap().get_ref().version, 4);
    assert_sound(database);
}

#[tokio::test]
async fn a_sqlite_database_and_an_export_of_format_2_open() {
    let database = Database::sqlite();
    database.execute(include_str!("../fixtures/v2/sqlite.sql")).await;
    assert_holds_the_games_of_v2(&database).await;
    let database = Database::new().await;
    succeeds(import(&database, EXPORT_V2));
    assert_holds_the_games_of_v2(&database).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_postgres_database_of_format_2_opens() {
    let database = Database::postgres().await;
    database.execute(include_str!("../fixtures/v2/postgres.sql")).await;
    assert_holds_the_games_of_v2(&database).await;
}

#[tokio::test]
async fn an_upgrade_keeps_damage_in_sight_and_is_not_stopped_by_it() {
    // Positions 1 to 6 are the game `won`.
    for damage in [
        "DELETE FROM events WHERE position = 1",
        "DELETE FROM events WHERE position = 6",
        "UPDATE events SET cell_row = 2 WHERE position = 3",
    ] {
        let database = Database::sqlite();
        database.execute(include_str!("../fixtures/v1/sqlite.sql")).await;
        database.execute(damage).await;
        fails(on(&database, &["verify"]), "problems in the log");
        let server = Server::start(&database, &[]).await;
        let mut client = server.client().await;
        assert_eq!(reason(get(&mut client, "won").await), "LOG_DAMAGED");
        assert_eq!(listed(&mut client).await.len(), 5);
        fails(on(&database, &["verify"]), "problems in the log");
        delete(&mut client, "won").await.unwrap();
        assert_sound(&database);
    }
}

/// The token is made as that release makes them, but lasts until the year 2100.
#[tokio::test]
async fn a_token_of_the_first_release_still_opens_its_game() {
    let database = Database::new().await;
    succeeds(import(&database, EXPORT));
    let server = Server::start(&database, &["--api-key", "a-key-of-the-first-release"]).await;
    let (token, request) = (include_str!("../fixtures/v1/token.txt").trim(), mark("open", 0, 0, 1));
    let link = server.channel().await;
    assert_eq!(wire::outcome(&link, "Move", Some(token), wire::framed(&request)).await, "OK");
}
