//! `backup`, `restore`, `verify`, `rebuild`, `export` and `import`.

use std::fs;

use crate::support::{data::*, proto::*, streams::*, *};

async fn imported() -> Database {
    let database = Database::new().await;
    succeeds(import(&database, EXPORT));
    database
}

#[tokio::test]
async fn backup_verify_and_export_see_one_moment_of_a_busy_server() {
    let (database, copy) = (Database::sqlite(), Database::sqlite());
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("before")).await;
    play(&mut client, "before", &WIN[..3]).await;
    std::thread::scope(|scope| {
        let work = scope.spawn(|| {
            succeeds(on(&database, &["backup", "--to", &copy.url]));
            assert_sound(&database);
            succeeds(import(&Database::sqlite(), succeeds(on(&database, &["export"]))));
        });
        scope.spawn(move || {
            tokio::runtime::Runtime::new().unwrap().block_on(async {
                let mut client = server.client().await;
                for number in (0..).take_while(|_| !work.is_finished()) {
                    let id = format!("g{number}");
                    create(&mut client, between(&id, &["a", "b"])).await;
                    play(&mut client, &id, &WIN[..3 + number % 3]).await;
                }
            });
            work.join().unwrap();
        });
    });
    assert_sound(&database);
    assert_sound(&copy);
    fails(on(&database, &["backup", "--to", &copy.url]), "exists already");
    let server = Server::start(&copy, &[]).await;
    assert_eq!(get(&mut server.client().await, "before").await.unwrap().version, 4);
}

#[tokio::test]
async fn a_restore_from_a_bad_file_changes_nothing() {
    let (database, backup) = (Database::sqlite(), Database::sqlite());
    succeeds(import(&database, EXPORT));
    let whole = fs::read(database.path()).unwrap();
    for bytes in [&[], EXPORT.as_bytes(), &whole[..whole.len() / 2]] {
        fs::write(backup.path(), bytes).unwrap();
        fails(on(&database, &["restore", "--from", &backup.url]), "cannot restore");
        assert!(fs::read(database.path()).unwrap() == whole);
    }
    let mut files = fs::read_dir(database.folder.path()).unwrap();
    assert!(!files.any(|file| file.unwrap().file_name().to_string_lossy().contains("partial")));
}

#[tokio::test]
async fn verify_finds_a_changed_cell_and_missing_rows() {
    // Positions 1 to 6 are the game `won`.
    for (damage, words) in [
        ("UPDATE events SET cell_row = 2 WHERE position = 3", "position 3 "),
        ("DELETE FROM events WHERE position = 3", "an event is missing"),
        ("DELETE FROM events WHERE position = 6", "at 6, which is missing"),
        ("DELETE FROM events WHERE game = 1", "events are missing"),
    ] {
        let database = imported().await;
        database.execute(damage).await;
        let output = on(&database, &["verify"]);
        fails(output.clone(), words);
        fails(output, "problems in the log");
    }
}

#[tokio::test]
async fn verify_finds_stale_derived_rows_and_rebuild_mends_them() {
    let database = imported().await;
    for (damage, table) in [
        ("UPDATE games SET status = 1 WHERE game = 1", "`games`"),
        ("UPDATE games SET last_position = game WHERE game_id = 'open'", "`games`"),
        ("DELETE FROM games WHERE game = 1", "`games`"),
        ("UPDATE game_tags SET status = 3", "`game_tags`"),
        ("INSERT INTO game_tags VALUES (1, 'nobody', 2)", "`game_tags`"),
        ("UPDATE head SET position = 1", "`head`"),
        ("DELETE FROM head", "`head`"),
    ] {
        database.execute(damage).await;
        let output = on(&database, &["verify"]);
        fails(output.clone(), table);
        fails(output, "`tictactoe rebuild` mends them");
        succeeds(on(&database, &["rebuild"]));
        assert_sound(&database);
    }
    assert_eq!(succeeds(on(&database, &["export"])), EXPORT);

    database.execute("DELETE FROM events WHERE position = 3").await;
    fails(on(&database, &["rebuild"]), "nothing was changed");
    assert_eq!(database.number("SELECT count(*) FROM games").await, 6);
}

#[tokio::test]
async fn verify_accepts_rows_that_lag_beside_a_server_and_after_a_kill() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let move_timeout = Some(prost_types::Duration { seconds: 3600, nanos: 0 });
    create(&mut client, CreateGameRequest { move_timeout, ..between("g", &["a", "b", "c"]) }).await;
    play(&mut client, "g", &WIN[..2]).await;
    assert_sound(&database);
    resign(&mut client, "g", 1).await.unwrap();
    server.kill();
    assert_sound(&database);
}

#[tokio::test]
async fn a_feed_cursor_survives_the_move_from_sqlite_to_another_database() {
    let (old, new) = (Database::sqlite(), Database::new().await);
    succeeds(import(&old, EXPORT));
    let server = Server::start(&old, &[]).await;
    let mut client = server.client().await;
    let cursor = position_now(&mut client).await;
    create(&mut client, between("new", &["a\0\\\"\n", "\u{2028}"])).await;
    play(&mut client, "new", &WIN[..1]).await;
    let events = history(&mut client, "new").await.unwrap();
    server.kill();

    let export = succeeds(on(&old, &["export"]));
    succeeds(import(&new, &export));
    assert_sound(&new);
    assert_eq!(succeeds(on(&new, &["export"])), export);
    let server = Server::start(&new, &[]).await;
    let mut client = server.client().await;
    let mut feed = watch_feed(&mut client, cursor).await.unwrap();
    assert_eq!(feed_events(&mut feed, 2).await, events);
    client.r#move(mark("new", 1, 1, 2)).await.unwrap();
    assert_eq!(feed_events(&mut feed, 1).await[0].version, 3);
}

#[tokio::test]
async fn import_takes_a_file_as_editors_save_it() {
    let database = Database::new().await;
    let saved = format!("\u{feff}\r\n{}", EXPORT.replace('\n', " \r\n\r\n").trim_end());
    succeeds(import(&database, saved));
    fails(import(&database, EXPORT), "not empty");
    assert_eq!(succeeds(on(&database, &["export"])), EXPORT);
}

#[tokio::test]
async fn import_names_a_bad_line_and_leaves_nothing_behind() {
    let database = Database::new().await;
    let lines: Vec<_> = EXPORT.lines().collect();
    let with = |number: usize, from: &str, to: &str| {
        let line = lines[number - 1];
        assert!(line.contains(from), "{line}");
        EXPORT.replacen(line, &line.replace(from, to), 1)
    };
    let utf16 = EXPORT.chars().flat_map(|letter| [letter, '\0']).collect();
    for (text, words) in [
        (String::new(), "the input is empty"),
        (utf16, "save the file as UTF-8"),
        (lines[1..].join("\n"), "line 1: this is not the header"),
        (with(1, r#""version":1"#, r#""version":2"#), "upgrade"),
        (with(1, "]]", "],[1,2]]"), "lost_positions must be in order"),
        (with(1, "[[", "[[3,3],["), "line 4: the header lists position 3 as lost"),
        (with(4, r#""col":1"#, r#""col":0"#), "line 4: the event breaks the rules"),
        (with(4, r#""col":1"#, r#""col":9"#), "line 4: the event breaks the rules"),
        (with(4, r#""player":2"#, r#""player":1"#), "line 4: the event breaks the rules"),
        (with(7, r#""winner":1"#, r#""winner":2"#), "line 7: the event breaks the rules"),
        (with(4, r#""position":3"#, r#""position":2"#), "line 4: position 2 must be above"),
        (format!("\n\n{}", with(4, "}", "")), "line 6: "),
        (with(4, lines[3], ""), "line 5: the event does not follow"),
        (with(7, lines[6], ""), "the count is"),
        (lines[..9].join("\n"), "cut short"),
        (EXPORT.repeat(2), "nothing may follow"),
    ] {
        fails(import(&database, text), words);
    }
    succeeds(import(&database, EXPORT));
    assert_sound(&database);
}

#[tokio::test]
async fn a_long_import_is_all_or_nothing() {
    let database = Database::new().await;
    let mut text = String::from("{\"format\":\"tictactoe-events\",\"version\":1,\"head\":5000}\n");
    for n in 1..=5000 {
        text += &format!(
            r#"{{"position":{n},"game_id":"g{n}","version":2,"time_us":1,"kind":"deleted"}}"#
        );
        text.push('\n');
    }
    fails(import(&database, &text), "cut short");
    assert_eq!(database.number("SELECT count(*) FROM events").await, 0);
    text += "{\"count\":5000}\n";
    succeeds(import(&database, &text));
    assert_sound(&database);
    assert!(succeeds(on(&database, &["export"])) == text);
}

#[tokio::test]
async fn an_export_with_the_gaps_of_very_many_starts_imports() {
    let database = Database::new().await;
    let gap = |start: i64| [1, 2].map(|end| 1_700_000_000_000_000 + 10 * start + end);
    let gaps = serde_json::to_string(&Vec::from_iter((0..40_000).map(gap))).unwrap();
    let header = r#""format":"tictactoe-events","version":1,"head":1700000001000000"#;
    let text = format!("{{{header},\"lost_positions\":{gaps}}}\n{{\"count\":0}}\n");
    succeeds(import(&database, &text));
    assert!(succeeds(on(&database, &["export"])) == text);
}
