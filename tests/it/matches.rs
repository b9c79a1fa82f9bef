//! `tictactoe match`, with sound engines, faulty ones, and a runner or a server that goes away.

use serde_json::{Value, json};

use crate::support::{data::listed, engines::*, proto::*, streams::address, terminal::Terminal, *};

/// Ann thinks until she is released. Then each of the two wins the game that it begins.
fn held_match(workshop: &Workshop, time: &str) -> String {
    let ann = workshop.engine("ann", HELD, "0,0 1,0 2,0");
    let bob = workshop.engine("bob", NEXT_LISTED, "0,1 1,1 2,1");
    format!("match cup --size 3 {time} --json --engine 'ann={ann}' --engine 'bob={bob}'")
}

/// Each entrant's wins, draws and losses, from the last line.
fn results(text: &str) -> Value {
    let summary: Value = serde_json::from_str(text.lines().last().unwrap()).unwrap();
    let rows = summary["table"].as_array().unwrap().iter();
    let result = |row: &Value| json!([row["wins"], row["draws"], row["losses"]]);
    rows.map(|row| (row["name"].as_str().unwrap(), result(row))).collect()
}

async fn count_events(database: &Database) -> i64 {
    database.number("SELECT count(*) FROM events").await
}

#[tokio::test]
async fn each_pair_plays_each_opening_from_both_sides_and_a_second_run_only_adds_rounds() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    // The first is a win for the first player, and the second a draw.
    let workshop = Workshop::new();
    let openings = workshop.file("openings", "\u{feff}B2B1\r\n\r\n # corner\r\n\"0,0, 1,-1\",\r\n");
    let engine = format!("{} engine", env!("CARGO_BIN_EXE_tictactoe"));
    let cup = format!(
        "match cup --size 3 --move-time 30s --concurrency 3 --openings {openings} \
         --engine 'ann={engine}' --engine 'b ob={engine}'"
    );
    let text = Terminal::open(&server, &format!("{cup} --bot hard --json")).exits(0).await;
    assert_eq!(results(&text), json!({"ann": [2, 4, 2], "b ob": [2, 4, 2], "hard": [2, 4, 2]}));
    let link = format!("{}/#label=match=cup\n", server.url);
    assert!(text.contains("2/12 b ob vs ann: b ob wins\n") && text.contains(&link), "{text}");
    for (id, board) in
        [("cup-6", [". O .", ". X .", ". . ."]), ("cup-7", [". . O", ". X .", ". . ."])]
    {
        let opened = client.get_game(GetGameRequest { game_id: id.into(), version: Some(3) }).await;
        let opened = opened.unwrap().into_inner().game.unwrap();
        assert_eq!(
            (opened.board, opened.labels),
            (board.map(String::from).into(), labels(&[("match", "cup")]))
        );
    }

    let events = count_events(&database).await;
    let text = Terminal::open(&server, &format!("{cup} --bot hard")).exits(0).await;
    assert!(text.ends_with("\nhard        2      4       2     4.0\n"), "{text}");
    for other in ["--bot easy", "--bot hard --exact", ""] {
        let text = Terminal::open(&server, &format!("{cup} {other}")).exits(1).await;
        assert!(text.contains("made with other settings"), "{text}");
    }
    assert_eq!(count_events(&database).await, events);
    let text =
        Terminal::open(&server, &format!("{cup} --bot hard --rounds 2 --json")).exits(0).await;
    assert_eq!(results(&text)["ann"], json!([4, 8, 4]));
}

#[tokio::test]
async fn a_faulty_engine_loses_for_good_with_a_note_and_leaves_no_process() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let faults = [
        ("exit 3", "ann exited (exit status: 3)"),
        ("echo 1,3", "ann played 1,3, which is taken or off the board"),
        (r"printf 'b2\033[2J\n'", r#"ann answered "b2\u{1b}[2J""#),
        ("echo ERROR no memory", r#"ann answered "ERROR no memory""#),
        ("sleep 600", ""),
        ("yes MESSAGE more", ""),
        ("yes | tr -d '\\n' | tee /dev/stderr", ""),
    ];
    let check = async |(number, (reply, note)): (usize, (&str, &str))| {
        let workshop = Workshop::new();
        let ann = workshop.engine("ann", reply, "");
        let time = if note.is_empty() { "1s" } else { "1m" };
        let cup = format!(
            "match m{number} --size 3 --move-time {time} --concurrency 2 --engine 'ann={ann}' --bot easy"
        );
        for _ in 0..2 {
            let text = Terminal::open(&server, &cup).exits(0).await;
            assert!(
                text.ends_with("Elo of ann over easy: -inf (95% interval: -inf to +113)\n"),
                "{text}"
            );
            assert!(!text.contains('\x1b') && text.len() < 10_000, "{text}");
        }
        workshop.until_no_process_is_left().await;
        let request = ListEventsRequest { game_id: format!("m{number}-1"), ..Default::default() };
        let events = server.client().await.list_events(request).await.unwrap().into_inner().events;
        match events.last().unwrap().kind.clone().unwrap() {
            event::Kind::Declared(declared) => assert_eq!(declared.note, note),
            other => {
                assert!(matches!(other, event::Kind::TimedOut(_)) && note.is_empty(), "{other:?}")
            }
        }
    };
    futures_util::future::join_all(faults.into_iter().enumerate().map(check)).await;
    assert_eq!(listed(&mut server.client().await).await.len(), 2 * faults.len());
}

#[tokio::test]
async fn ctrl_c_pauses_a_match_and_the_engine_on_turn_gets_its_time_back() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let workshop = Workshop::new();
    let cup = held_match(&workshop, "--clock 5m");
    let runner = Terminal::open(&server, &cup);
    workshop.until_asked().await;
    runner.signal("INT");
    assert!(runner.exits(1).await.contains("The match is paused."));
    workshop.until_no_process_is_left().await;
    let paused = get(&mut client, "cup-1").await.unwrap();
    assert!(paused.paused && paused.time_left[0].seconds < 300, "{paused:?}");

    let runner = Terminal::open(&server, &cup);
    workshop.until_asked().await;
    assert_eq!(get(&mut client, "cup-1").await.unwrap().time_left[0].seconds, 300);
    workshop.release();
    assert_eq!(results(&runner.exits(0).await), json!({"ann": [1, 0, 1], "bob": [1, 0, 1]}));
    assert_eq!(listed(&mut client).await, ["cup-2", "cup-1"]);
}

#[tokio::test]
async fn a_game_that_ran_out_of_time_while_its_runner_was_killed_or_frozen_is_played_again() {
    for signal in ["KILL", "STOP"] {
        let database = Database::new().await;
        let server = Server::start(&database, &[]).await;
        let mut client = server.client().await;
        let workshop = Workshop::new();
        let cup = held_match(&workshop, "--move-time 2s");
        let mut runner = Terminal::open(&server, &cup);
        workshop.until_asked().await;
        runner.signal(signal);
        let is_lost = async || get(&mut client, "cup-1").await.ok().filter(|it| it.winner() == 2);
        eventually("the flag to fall", is_lost).await;
        if signal == "KILL" {
            workshop.until_no_process_is_left().await;
            workshop.release();
            runner = Terminal::open(&server, &cup);
        } else {
            workshop.release();
            runner.signal("CONT");
        }
        let text = runner.exits(0).await;
        assert!(text.contains("so cup-1r1 takes its place"), "{text}");
        for text in [text, Terminal::open(&server, &cup).exits(0).await] {
            assert_eq!(results(&text), json!({"ann": [1, 0, 1], "bob": [1, 0, 1]}));
        }
        assert_eq!(listed(&mut client).await, ["cup-2", "cup-1r1", "cup-1"]);
    }
}

#[tokio::test]
async fn a_match_waits_for_a_server_that_was_killed() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let workshop = Workshop::new();
    let runner = Terminal::open(&server, &held_match(&workshop, "--move-time 10s"));
    workshop.until_asked().await;
    let listen = address(&server).to_owned();
    server.kill();
    workshop.release();
    runner.shows("Trying again").await;
    let server = Server::start(&database, &["--listen", &listen]).await;
    assert_eq!(results(&runner.exits(0).await), json!({"ann": [1, 0, 1], "bob": [1, 0, 1]}));
    assert_eq!(listed(&mut server.client().await).await, ["cup-2", "cup-1"]);
}

#[tokio::test]
async fn a_bad_flag_or_opening_is_named_before_any_game_starts() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    for (args, code, words) in [
        ("cup --bot easy", 1, "two entrants or more"),
        ("cup --bot easy --engine easy=true", 1, "two entrants are named easy"),
        (
            "cup --bot easy --bot hard --engine ann=./missing",
            1,
            r#"--engine ann: cannot start "./missing""#,
        ),
        ("cup --bot easy --engine ./ann", 2, "must be NAME=COMMAND"),
        (r#"cup --bot easy --engine "ann=it's""#, 2, "a quote that is not closed"),
        ("'the cup' --bot easy --bot hard", 2, "must be 1 to 48 of"),
        ("cup --bot easy --bot hard --move-time 200", 2, "needs a unit"),
    ] {
        let text = Terminal::open(&server, &format!("match {args}")).exits(code).await;
        assert!(text.contains(words), "{text}");
    }
    let workshop = Workshop::new();
    for (openings, words) in [
        ("h8\n\nh8i", r#"line 3, "h8i": write it as h8i6e9"#),
        ("0,0, 1", "write it as"),
        ("0.5,1", "write it as"),
        ("#N/A,0, 1,1", "write it as"),
        ("0,, 1,1, ,2", "write it as"),
        ("h8p1", "move 2 is off the 15 x 15 board"),
        ("7,7, 8,8", "numbers count from the centre"),
        ("h8H8", "taken"),
        ("a1a2b1b2c1c2d1d2e1", "end"),
        ("\n", "it has none"),
    ] {
        let file = workshop.file("openings", openings);
        let args = format!("match cup --bot easy --bot hard --openings {file}");
        let text = Terminal::open(&server, &args).exits(1).await;
        assert!(text.contains(words), "{text}");
    }
    assert_eq!(count_events(&database).await, 0);
}
