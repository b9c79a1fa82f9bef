//! No derived row can harm the log, whatever it says.

use std::collections::BTreeMap;

use crate::support::{data::*, proto::*, streams::*, *};

const COLUMNS: [(&str, &str); 3] = [
    (
        "games",
        "game game_id status version last_position eliminated winning_line active_time deadline \
         bot_turn_time has_clock checksum",
    ),
    ("game_tags", "game tag status"),
    ("head", "position alive_time checksum"),
];

fn request(id: &str) -> CreateGameRequest {
    let move_timeout = Some(prost_types::Duration { seconds: 3600, nanos: 0 });
    CreateGameRequest { move_timeout, ..between(id, &[id, "rival"]) }
}

/// Each restart is an outage, which moves the deadline. It must still have one.
fn timeless(game: Game) -> Game {
    Game { move_deadline: game.move_deadline.map(|_| Default::default()), ..game }
}

/// Returns the games as they were left. A kill leaves the rows of SQLite lagging.
async fn prepare(database: &Database, kills: bool) -> BTreeMap<String, Game> {
    let server = Server::start(database, &[]).await;
    let mut client = server.client().await;
    let ids = ["gone", "open", "won", "young"];
    create_all(&mut client, ids.map(request)).await;
    delete(&mut client, "gone").await.unwrap();
    let mut games = BTreeMap::new();
    for (id, moves) in [("won", 5), ("open", 3), ("young", 1)] {
        play(&mut client, id, &WIN[..moves]).await;
        games.insert(id.to_owned(), timeless(get(&mut client, id).await.unwrap()));
    }
    drop(client);
    if kills {
        server.kill()
    } else {
        server.stop().await
    }
    games
}

/// Every answer must be the true one, but a wrong row can hide its game from a list. Moves that are
/// accepted go into `games`.
async fn exercise(database: &Database, games: &mut BTreeMap<String, Game>, may_hide: bool) {
    let flags = ["--retention", "1h", "--abort-idle", "1h", "--log-level", "trace"];
    let server = Server::start(database, &flags).await;
    let mut client = server.client().await;
    let list = async |client: &mut Client, user_id: Option<&str>, status: GameStatus| {
        let (user_id, status) = (user_id.map(Into::into), status.into());
        let request = ListGamesRequest { user_id, status, ..Default::default() };
        let page = client.list_games(request).await.unwrap().into_inner();
        Vec::from_iter(page.games.into_iter().map(timeless))
    };
    for (user, status) in [
        (None, GameStatus::Unspecified),
        (None, GameStatus::Won),
        (Some("won"), GameStatus::Unspecified),
        (Some("open"), GameStatus::InProgress),
    ] {
        let summary = |game: &Game| Game { cells: Vec::new(), board: Vec::new(), ..game.clone() };
        let mut wanted: Vec<_> = games.values().rev().map(summary).collect();
        wanted.retain(|game| user.is_none_or(|it| it == game.game_id));
        wanted.retain(|game| [GameStatus::Unspecified, game.status()].contains(&status));
        let found = list(&mut client, user, status).await;
        assert!(
            found == wanted || may_hide && found.iter().all(|it| wanted.contains(it)),
            "{found:?}"
        );
    }
    server.await_log("swept deadlines: Ok").await;
    server.await_log("cleaned up: Ok").await;
    assert_eq!(reason(client.create_game(request("gone")).await), "GAME_ALREADY_EXISTS");
    assert_eq!(reason(delete(&mut client, "other").await), "GAME_NOT_FOUND");
    for (id, game) in games {
        let again = client.create_game(request(id)).await;
        assert_eq!(again.unwrap().into_inner().game.map(timeless).as_ref(), Some(&*game));
        assert_eq!(history(&mut client, id).await.unwrap().len(), game.version as usize);
        if game.next_player > 0 {
            let cell = game.cells.iter().rposition(|&owner| owner == 0).unwrap() as i32;
            let reply = client.r#move(mark(id, cell / 3, cell % 3, game.next_player)).await;
            assert_eq!(reply.unwrap().get_ref().version, game.version + 1);
            *game = timeless(get(&mut client, id).await.unwrap());
        }
    }
    drop(client);
    server.stop().await;
}

async fn assert_harmless(edit: String, kills: bool) {
    let database = Database::new().await;
    let mut games = prepare(&database, kills).await;
    println!("{edit}");
    database.execute(&edit).await;
    exercise(&database, &mut games, true).await;
    // An import judges every event, and refuses a fork or an id that is used twice.
    let events = 1 + games.values().map(|game| game.version).sum::<i32>();
    let imported = succeeds(import(&Database::sqlite(), succeeds(on(&database, &["export"]))));
    assert_eq!(imported, format!("imported {events} events\n"), "{edit}");
    succeeds(on(&database, &["rebuild"]));
    assert_sound(&database);
    exercise(&database, &mut games, false).await;
}

#[tokio::test]
async fn a_stale_position_forks_nothing_and_a_wrong_status_deletes_nothing() {
    let edits = ["last_position = game", "status = 2, active_time = 0"];
    for (edit, kills) in edits.into_iter().flat_map(|edit| [(edit, false), (edit, true)]) {
        assert_harmless(format!("UPDATE games SET {edit}"), kills).await;
    }
}

#[tokio::test]
async fn a_wrong_row_is_repaired_by_a_list_or_a_read() {
    let edits = ["version = 9", "status = 3", "last_position = game", "checksum = 1"];
    let listed_edits = edits.map(|edit| (format!("UPDATE games SET {edit}"), true));
    let hiding_edits = ["UPDATE games SET checksum = NULL", "DELETE FROM games"];
    for (edit, lists) in listed_edits.into_iter().chain(hiding_edits.map(|it| (it.into(), false))) {
        let database = Database::new().await;
        let games = prepare(&database, false).await;
        database.execute(&edit).await;
        let server = Server::start(&database, &[]).await;
        let mut client = server.client().await;
        if lists {
            assert_eq!(listed(&mut client).await, ["young", "won", "open"], "{edit}");
        } else {
            for (id, game) in &games {
                assert_eq!(&timeless(get(&mut client, id).await.unwrap()), game, "{edit}");
            }
        }
        let is_sound = async || on(&database, &["verify"]).status.success().then_some(());
        eventually(&edit, is_sound).await;
    }
}

#[tokio::test]
async fn the_flag_falls_in_a_game_whose_row_is_wrong() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let game = CreateGameRequest { move_timeout: seconds(2), ..classic("g") };
    create(&mut server.client().await, game).await;
    server.kill();
    database.execute("UPDATE games SET status = 2").await;
    let server = Server::start(&database, &[]).await;
    let mut feed =
        watch_feed(&mut server.client().await, database.position(1).await).await.unwrap();
    assert_eq!(feed_events(&mut feed, 1).await[0].end_reason(), EndReason::Timeout);
    assert_sound(&database);
}

#[tokio::test]
async fn no_wrong_value_in_any_column_harms_the_log_or_an_answer() {
    let seed = std::env::var("TICTACTOE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let columns =
        COLUMNS.iter().flat_map(|(table, names)| names.split(' ').map(move |it| (*table, it)));
    let edits = columns.flat_map(|column| [column; 2]).map(|(table, column)| {
        // Positions 2 to 4 are the games' keys, and the log ends at 14.
        let key = random.i32(2..=4);
        let value = match (table, column) {
            (_, "game") => random.choice([1, 5, 6, 14]).unwrap().to_string(),
            (_, "game_id") => {
                random.choice(["'other'", "'gone'", "'open'", "'won'"]).unwrap().into()
            }
            (_, "tag") => random.choice(["'@won'", "'@open'"]).unwrap().into(),
            (_, "status") => random.i32(1..=4).to_string(),
            _ => random.i32(0..=15).to_string(),
        };
        let rows = match table {
            "games" => format!("WHERE game = {key}"),
            "game_tags" => format!("WHERE game = {key} AND tag <> '@rival'"),
            _ => String::new(),
        };
        (format!("UPDATE {table} SET {column} = {value} {rows}"), random.bool())
    });
    let edits: Vec<_> = edits.collect();
    for some in edits.chunks(8) {
        let checks = some.iter().map(|(edit, kills)| assert_harmless(edit.clone(), *kills));
        futures_util::future::join_all(checks).await;
    }
}

#[tokio::test]
async fn the_property_covers_every_derived_column() {
    let database = Database::sqlite();
    Server::start(&database, &[]).await.stop().await;
    let sql = "SELECT count(*) FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
        WHERE t.type = 'table' AND t.name NOT IN ('events', 'lost_positions', 'outages', '_sqlx_migrations')
        AND c.name <> 'id'";
    let listed = COLUMNS.iter().flat_map(|(_, names)| names.split(' ')).count();
    assert_eq!(database.number(sql).await, listed as i64);
}
