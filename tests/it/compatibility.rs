//! What earlier releases wrote must open for good. Add fixtures; never change one.

use std::time::SystemTime;

use crate::support::{data::*, proto::*, rulings::*, streams::*, wire::*, *};

const KEY: &str = "a-key-of-an-earlier-release";

async fn assert_holds_the_games_of_v1(database: &Database) {
    migrate_if_postgres(database);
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
    assert!(last.position > 1_798_183_919_362_060);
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
    migrate_if_postgres(database);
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

const EXPORT_V3: &str = include_str!("../fixtures/v3/export.jsonl");

async fn assert_holds_the_games_of_v3(database: &Database) {
    migrate_if_postgres(database);
    assert_sound(database);
    assert_eq!(succeeds(on(database, &["export"])), EXPORT_V3);
    let server = Server::start(database, &[]).await;
    let mut client = server.client().await;
    assert_eq!(get(&mut client, "agreed").await.unwrap().end_reason(), EndReason::Agreement);
    assert_eq!(get(&mut client, "overruled").await.unwrap().winner, Some(2));
    let last = history(&mut client, "overruled").await.unwrap().pop().unwrap();
    let Some(event::Kind::Ruled(ruled)) = last.kind else { panic!("{last:?}") };
    assert_eq!(ruled.ruling.unwrap().note, "the sheet was misread: déjà vu");
    let paused = get(&mut client, "paused").await.unwrap();
    assert_eq!(paused.board, ["X . .", ". . .", ". . ."]);
    assert_eq!((paused.paused, paused.draw_offers, paused.next_player), (true, vec![1], 2));
    assert_eq!(paused.time_left.iter().map(|left| left.seconds).collect::<Vec<_>>(), [299, 199]);
    assert!(paused.time_control.unwrap().forfeit_no_shows);
    rule(&mut client, "paused", RESUME).await.unwrap();
    assert_eq!(client.r#move(mark("paused", 1, 1, 2)).await.unwrap().get_ref().version, 13);
    assert_sound(database);
}

#[tokio::test]
async fn a_sqlite_database_and_an_export_of_format_3_open() {
    let database = Database::sqlite();
    database.execute(include_str!("../fixtures/v3/sqlite.sql")).await;
    assert_holds_the_games_of_v3(&database).await;
    let database = Database::new().await;
    succeeds(import(&database, EXPORT_V3));
    assert_holds_the_games_of_v3(&database).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_postgres_database_of_format_3_opens() {
    let database = Database::postgres().await;
    database.execute(include_str!("../fixtures/v3/postgres.sql")).await;
    assert_holds_the_games_of_v3(&database).await;
}

const TIMEOUTS_V3: &str = include_str!("../fixtures/v3/move-timeouts/export.jsonl");

/// Format 3 charged outages to a `move_timeout`, and the game `lost` ran out during one.
async fn assert_holds_the_move_timeouts_of_v3(database: &Database) {
    migrate_if_postgres(database);
    assert_sound(database);
    assert_eq!(succeeds(on(database, &["export"])), TIMEOUTS_V3);
    let server = Server::start(database, &["--cache-size", "0"]).await;
    let mut client = server.client().await;
    let lost = get(&mut client, "lost").await.unwrap();
    assert_eq!((lost.winner, lost.end_reason()), (Some(2), EndReason::Timeout));
    assert_eq!(rule(&mut client, "lost", overrule(0)).await.unwrap().status(), GameStatus::Draw);

    // The stored deadline is long past, and the time since the last event was an outage.
    let page = client.list_games(ListGamesRequest::default()).await.unwrap().into_inner();
    let deadline = since_epoch(page.games[0].move_deadline);
    assert!(deadline > SystemTime::UNIX_EPOCH.elapsed().unwrap(), "{page:?}");
    assert_eq!(offer_draw(&mut client, "slow", 1).await.unwrap().version, 3);
    rule(&mut client, "slow", revoke_tokens(1)).await.unwrap();
    assert_eq!(client.r#move(mark("slow", 1, 1, 2)).await.unwrap().get_ref().version, 5);
    rule(&mut client, "paused", RESUME).await.unwrap();
    assert_eq!(client.r#move(mark("paused", 1, 1, 2)).await.unwrap().get_ref().version, 5);
    assert_sound(database);
    succeeds(import(&Database::new().await, succeeds(on(database, &["export"]))));
}

#[tokio::test]
async fn games_under_the_move_timeout_of_format_3_verify_and_outlast_the_upgrade() {
    let database = Database::sqlite();
    database.execute(include_str!("../fixtures/v3/move-timeouts/sqlite.sql")).await;
    assert_holds_the_move_timeouts_of_v3(&database).await;
    let database = Database::new().await;
    succeeds(import(&database, TIMEOUTS_V3));
    assert_holds_the_move_timeouts_of_v3(&database).await;

    let early = TIMEOUTS_V3.replace("1798592021627112", "1798592021114921");
    fails(import(&Database::sqlite(), early), "no deadline had passed");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn games_under_the_move_timeout_of_format_3_outlast_the_upgrade_on_postgres() {
    let database = Database::postgres().await;
    database.execute(include_str!("../fixtures/v3/move-timeouts/postgres.sql")).await;
    assert_holds_the_move_timeouts_of_v3(&database).await;
}

#[tokio::test]
async fn import_refuses_a_ruling_that_the_rules_would_not_have_given() {
    let long_note = "x".repeat(257);
    for (sound, forged, words) in [
        ("[[1,1],[2,2]]", "[[1,1],[0,2]]", "not what the rules give"),
        ("[[1,1],[2,2]]", "[[0,1],[0,0],[1,1],[2,2]]", "has 3 to take back"),
        (r#""cleared":[[1,1],[2,2]]"#, r#""cleared":[]"#, "has 3 to take back"),
        ("-100000000", "-10000000", "not what the rules give"),
        ("-100000000", "-9223372036854775808", "must leave 1 second"),
        (r#""kind":"resumed""#, r#""kind":"paused""#, "repeats what was done"),
        (r#""kind":"declared""#, r#""kind":"overruled""#, "no result to overrule"),
        (r#""kind":"overruled""#, r#""kind":"declared""#, "is over"),
        (r#""tokens_revoked","player":2"#, r#""tokens_revoked","player":3"#, "not in this game"),
        (r#""draw_offers":1}"#, r#""draw_offers":1,"note":"x"}"#, "not what the rules give"),
        ("by the score sheet", &long_note, "at most 256 bytes"),
    ] {
        assert!(EXPORT_V3.contains(sound), "{sound}");
        fails(import(&Database::sqlite(), EXPORT_V3.replacen(sound, forged, 1)), words);
    }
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

#[tokio::test]
async fn a_backup_of_each_format_is_restored() {
    for (dump, export) in [
        (include_str!("../fixtures/v1/sqlite.sql"), EXPORT),
        (include_str!("../fixtures/v2/sqlite.sql"), EXPORT_V2),
        (include_str!("../fixtures/v3/sqlite.sql"), EXPORT_V3),
    ] {
        let (backup, restored) = (Database::sqlite(), Database::sqlite());
        backup.execute(dump).await;
        succeeds(on(&restored, &["restore", "--from", &backup.url]));
        assert_sound(&restored);
        // The header now names the positions that the restore skipped.
        assert!(succeeds(on(&restored, &["export"])).lines().skip(1).eq(export.lines().skip(1)));
    }
}

/// Each token is made as its release makes them, but lasts until the year 2100.
#[tokio::test]
async fn a_token_of_each_format_plays_until_it_is_revoked() {
    let keys = format!("{KEY},a-key-of-the-first-release");
    for (export, token, request, answer) in [
        (EXPORT, include_str!("../fixtures/v1/token.txt"), mark("open", 0, 0, 1), "OK"),
        (EXPORT_V2, include_str!("../fixtures/v2/token.txt"), mark("running", 1, 1, 2), "OK"),
        (
            EXPORT_V3,
            include_str!("../fixtures/v3/token.txt"),
            mark("paused", 1, 1, 2),
            "GAME_PAUSED",
        ),
    ] {
        let database = Database::new().await;
        succeeds(import(&database, export));
        let server = Server::start(&database, &["--api-key", &keys]).await;
        let link = server.channel().await;
        let by_token = async || outcome(&link, "Move", Some(token.trim()), framed(&request)).await;
        assert_eq!(by_token().await, answer);
        let revocation = ruling(&request.game_id, revoke_tokens(request.player), None);
        assert_eq!(outcome(&link, "Arbitrate", Some(KEY), framed(&revocation)).await, "OK");
        assert_eq!(by_token().await, "NOT_PERMITTED");
    }
}

#[tokio::test]
async fn a_rounds_token_of_format_3_opens_its_round() {
    let database = Database::new().await;
    succeeds(import(&database, EXPORT_V3));
    let server = Server::start(&database, &["--api-key", KEY]).await;
    let token = include_str!("../fixtures/v3/round-token.txt").trim();
    for (id, answer) in [("agreed", "OK"), ("paused", "NOT_PERMITTED")] {
        let request = framed(&GetGameRequest { game_id: id.into(), version: None });
        assert_eq!(outcome(&server.channel().await, "GetGame", Some(token), request).await, answer);
    }
}
