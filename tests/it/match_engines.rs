//! Engines in a match: those that fail, and those that are written in other ways than ours.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use serde_json::json;

use crate::support::{
    data::{fails, listed, succeeds},
    engines::*,
    proto::*,
    terminal::Terminal,
    *,
};

/// The notes of a game's rulings and of its declared result.
async fn notes(server: &Server, id: &str) -> Vec<String> {
    let request = ListEventsRequest { game_id: id.into(), ..Default::default() };
    let events = server.client().await.list_events(request).await.unwrap().into_inner().events;
    let note = |event: Event| match event.kind? {
        event::Kind::Declared(declared) => Some(declared.note),
        event::Kind::Ruled(ruled) => Some(ruled.ruling?.note),
        _ => None,
    };
    events.into_iter().filter_map(note).collect()
}

#[tokio::test]
async fn a_faulty_engine_loses_for_good_with_a_note_and_leaves_no_process() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let slow = "timeout: ann did not move within 2000 ms";
    let faults = [
        ("exit 3", "crash: ann exited (exit status: 3)", [2, 0, 0, 0]),
        ("echo 1,3", "illegal move: ann played 1,3, which is taken or off the board", [0, 2, 0, 0]),
        (r"printf 'ERROR \033[2J\n'", r#"crash: ann answered "ERROR \u{1b}[2J""#, [2, 0, 0, 0]),
        (r"printf 'b2\033[2J\n'", slow, [0, 0, 2, 0]),
        ("sleep 600", slow, [0, 0, 2, 0]),
        ("yes MESSAGE more", slow, [0, 0, 2, 0]),
        ("yes | tr -d '\\n' | tee /dev/stderr", slow, [0, 0, 2, 0]),
    ];
    let check = async |(number, (reply, note, counts)): (usize, (&str, &str, [u8; 4]))| {
        let workshop = Workshop::new();
        let ann = workshop.engine("ann", reply, "");
        let time = if note == slow { "1s" } else { "1m" };
        let flags = format!("--size 3 --move-time {time} --concurrency 2 --json");
        let cup = format!("match m{number} {flags} --engine 'ann={ann}' --bot easy");
        for _ in 0..2 {
            let text = Terminal::open(&server, &cup).exits(0).await;
            assert_eq!(results(&text)["ann"], json!([0, 0, 2]));
            assert_eq!(offences(&text), json!({"ann": counts, "easy": [0, 0, 0, 0]}));
            assert!(text.contains(note) && !text.contains('\x1b') && text.len() < 10_000, "{text}");
        }
        workshop.until_no_process_is_left().await;
        let id = format!("m{number}-1");
        assert_eq!(notes(&server, &id).await, [note]);
        let reason = if note == slow { EndReason::Timeout } else { EndReason::Declared };
        assert_eq!(get(&mut server.client().await, &id).await.unwrap().end_reason(), reason);
    };
    futures_util::future::join_all(faults.into_iter().enumerate().map(check)).await;
    assert_eq!(listed(&mut server.client().await).await.len(), 2 * faults.len());
    assert_eq!(database.number("SELECT count(*) FROM events WHERE kind = 6").await, 0);
}

#[tokio::test]
async fn an_engine_that_has_started_once_loses_the_games_for_which_it_does_not() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let workshop = Workshop::new();
    let arms = "START*) echo >> starts
        case $(wc -l < starts) in 1) echo OK ;; 2) exit 4 ;; esac ;;";
    let ann = workshop.engine_with("ann", arms, NEXT_LISTED, "");
    let cup = workshop.match_against_bob(&ann, "--start-time 3s");
    let text = Terminal::open(&server, &cup).exits(0).await;
    assert_eq!(offences(&text), json!({"ann": [1, 0, 1, 0], "bob": [0, 0, 0, 0]}));
    let note = "timeout: ann did not answer START within the --start-time of 3s";
    assert_eq!(notes(&server, "cup-2").await, [note]);
}

#[tokio::test]
async fn an_overrun_of_either_time_is_counted_and_loses_only_past_the_margin() {
    // Ann needs 0.2 s a move, and makes five moves in the two games.
    for (flags, expected) in [
        ("--move-time 50ms --clock 1h --time-margin 1m", [0, 0, 0, 5]),
        ("--move-time 1h --clock 50ms --time-margin 1m", [0, 0, 0, 5]),
        ("--move-time 1h --clock 1h --time-margin 0", [0, 0, 0, 0]),
    ] {
        let database = Database::new().await;
        let server = Server::start(&database, &[]).await;
        let workshop = Workshop::new();
        let ann = workshop.engine("ann", &format!("sleep 0.2; {NEXT_LISTED}"), "0,0 1,0 2,0");
        let cup = workshop.match_against_bob(&ann, flags);
        for _ in 0..2 {
            let text = Terminal::open(&server, &cup).exits(0).await;
            assert_eq!(results(&text)["ann"], json!([1, 0, 1]));
            assert_eq!(offences(&text)["ann"], json!(expected), "{flags}");
        }
    }
    for (flags, told) in [
        ("--move-time 200ms --clock 1h", "timeout_turn 200|INFO timeout_match 3600000|"),
        ("--move-time 1h --clock 200ms", "timeout_turn 3600000|INFO timeout_match 200|"),
    ] {
        let database = Database::new().await;
        let server = Server::start(&database, &[]).await;
        let workshop = Workshop::new();
        let ann = workshop.engine("ann", "sleep 600", "");
        let cup = format!(
            "match cup --size 3 --bot easy --engine 'ann={ann}' {flags} --time-margin 100ms"
        );
        let text = Terminal::open(&server, &cup).exits(0).await;
        assert!(
            text.contains("easy wins on time (timeout: ann did not move within 300 ms)"),
            "{text}"
        );
        let heard = workshop.heard("ann");
        let time_left = told.rsplit(' ').next().unwrap();
        assert!(
            heard.contains(told) && heard.contains(&format!("time_left {time_left}")),
            "{heard}"
        );
    }
}

#[tokio::test]
async fn a_line_that_is_no_answer_is_shown_and_the_game_goes_on() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let workshop = Workshop::new();
    let reply = format!("echo depth 3, nodes 1,024; echo Error in the book; {NEXT_LISTED}");
    let ann = workshop.engine_with(
        "ann",
        "'INFO time_left'*) echo UNKNOWN key ;;",
        &reply,
        "0,0 1,0 2,0",
    );
    let text =
        Terminal::open(&server, &workshop.match_against_bob(&ann, "--move-time 1m")).exits(0).await;
    assert_eq!(results(&text)["ann"], json!([1, 0, 1]));
    assert!(text.contains("ann: UNKNOWN key\nann: depth 3, nodes 1,024\n"), "{text}");
    assert!(!text.contains("Welcome"), "{text}");
}

#[tokio::test]
async fn an_engine_runs_in_its_own_folder_and_relative_paths_name_the_same_files() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let workshop = Workshop::new();
    let script = r#"#!/bin/sh
        echo "$(cat own-data) $1 $(cat "$2" "${3#--book=}" "$4/net") $5" > "$6"
        echo OK
        read -r line"#;
    let program = workshop.file("engines/ann", script);
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    for (name, content) in [
        ("engines/own-data", "own"),
        ("a.toml", "a"),
        ("data/b", "b"),
        ("data/net", "c"),
        ("play/x", ""),
    ] {
        workshop.file(name, content);
    }
    let arguments = "play a.toml --book=data/b data 0.5 data/out";
    for (name, command) in [
        ("a", "engines/ann"),
        ("b", "sh -e engines/ann"),
        ("c", "/bin/sh ./engines/ann"),
        ("d", "env A=1 sh engines/ann"),
        ("e", "nice -n 1 engines/ann"),
    ] {
        let mut runner = tictactoe();
        runner.current_dir(workshop.folder()).args(["match", name, "--server", &server.url]);
        // After another argument, `play` is no subcommand, and names the folder.
        let arguments =
            if name == "a" { arguments.into() } else { arguments.replace("play", "go") };
        runner.args(["--bot", "easy", "--engine", &format!("ann={command} {arguments}")]);
        succeeds(runner.output().unwrap());
        let first_word = arguments.split(' ').next().unwrap();
        assert_eq!(workshop.read("data/out"), format!("own {first_word} abc 0.5\n"), "{command}");
    }
}

#[tokio::test]
async fn a_log_has_every_line_of_both_engines_with_its_time() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let workshop = Workshop::new();
    let reply = format!(r"printf 'DEBUG \033\n%5000d\n' 1; seq 60 >&2; {NEXT_LISTED}");
    let ann = workshop.engine_with("ann", "END*) echo bye; exit ;;", &reply, "0,0 1,0 2,0");
    let flags = format!("--move-time 1m --log {}/new/logs", workshop.folder().display());
    Terminal::open(&server, &workshop.match_against_bob(&ann, &flags)).exits(0).await;
    assert!(workshop.read("new/logs/cup-start.log").contains(" bob < START 3\n"));
    let log = workshop.read("new/logs/cup-1.log");
    let lines_of = |prefix: &str| {
        let lines = log.lines().map(|line| line.split_once(' ').unwrap());
        let lines = lines.inspect(|(time, _)| assert!(humantime::parse_rfc3339(time).is_ok()));
        Vec::from_iter(lines.filter_map(|(_, line)| line.strip_prefix(prefix)))
    };
    assert_eq!(lines_of("bob > "), ["Welcome!", "MESSAGE ready", "OK", "0,1", "1,1"]);
    assert!(workshop.heard("ann").contains(&lines_of("ann < ").join("|")));
    assert_eq!(lines_of("ann < ").len(), 12);
    assert_eq!(lines_of("ann ! ").len(), 3 * 60);
    assert_eq!(
        lines_of("ann > ")[9..],
        [r"DEBUG \u{1b}", "(a line of over 4096 bytes)", "2,0", "bye"]
    );
}

#[tokio::test]
async fn many_games_at_a_time_raise_the_limit_on_open_files_or_name_it() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let workshop = Workshop::new();
    let ann = workshop.engine("ann", NEXT_LISTED, "0,0 1,0 2,0");
    let flags =
        format!("--move-time 1m --rounds 8 --concurrency 16 --log {}", workshop.folder().display());
    let cup = workshop.match_against_bob(&ann, &flags);
    let run_under = |limit: &str| {
        let binary = env!("CARGO_BIN_EXE_tictactoe");
        let script = format!("ulimit {limit} 128; {binary} {cup} --server {}", server.url);
        Command::new("sh").args(["-c", &script]).output().unwrap()
    };
    fails(run_under("-n"), "--concurrency 16 needs 240 open files, and `ulimit -Hn` allows 128");
    assert_eq!(results(&succeeds(run_under("-Sn")))["ann"], json!([8, 0, 8]));
}

#[tokio::test]
async fn an_engine_that_is_rebuilt_during_its_match_stops_it() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let workshop = Workshop::new();
    let ann = workshop.engine("ann", HELD, "0,0 1,0 2,0");
    let runner = Terminal::open(&server, &workshop.match_against_bob(&ann, "--move-time 1m"));
    workshop.until_asked().await;
    workshop.engine("ann", NEXT_LISTED, "");
    workshop.release();
    let text = runner.exits(1).await;
    assert!(text.contains("--engine ann: its file has changed since the match began"), "{text}");
    assert_eq!(listed(&mut server.client().await).await, ["cup-1"]);
}
