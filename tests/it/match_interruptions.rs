//! A match whose runner, server or games go away.

use serde_json::json;

use crate::support::{
    data::listed,
    engines::*,
    proto::*,
    rulings::*,
    streams::{abort, address},
    terminal::Terminal,
    *,
};

/// Ann thinks until she is released. Then each of the two wins the game that it begins.
fn held_match(workshop: &Workshop, time: &str) -> String {
    let ann = workshop.engine("ann", HELD, "0,0 1,0 2,0");
    workshop.match_against_bob(&ann, time)
}

/// Checks that a held match has its whole table.
#[track_caller]
fn assert_whole(text: &str) {
    assert_eq!(results(text), json!({"ann": [1, 0, 1], "bob": [1, 0, 1]}));
    assert_eq!(offences(text), json!({"ann": [0, 0, 0, 0], "bob": [0, 0, 0, 0]}));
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
    assert!(paused.paused && paused.time_left[0].seconds < 302, "{paused:?}");

    let runner = Terminal::open(&server, &cup);
    workshop.until_asked().await;
    assert_eq!(get(&mut client, "cup-1").await.unwrap().time_left[0].seconds, 302);
    workshop.release();
    assert_whole(&runner.exits(0).await);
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
            assert_whole(&text);
        }
        assert_eq!(listed(&mut client).await, ["cup-2", "cup-1r1", "cup-1"]);
        let void = get(&mut client, "cup-1").await.unwrap();
        assert_eq!((void.status(), void.winner()), (GameStatus::Aborted, 0));
        let notes = "SELECT count(*) FROM events WHERE details LIKE '%not by the engine%'";
        assert_eq!(database.number(notes).await, 1);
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
    assert_whole(&runner.exits(0).await);
    assert_eq!(listed(&mut server.client().await).await, ["cup-2", "cup-1"]);
}

#[tokio::test]
async fn a_game_that_is_aborted_or_annulled_is_played_again_and_an_overrule_counts() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let workshop = Workshop::new();
    let cup = held_match(&workshop, "--move-time 1m");
    let runner = Terminal::open(&server, &cup);
    workshop.until_asked().await;
    abort(&mut client, "cup-1").await.unwrap();
    runner.shows("so cup-1r1 takes its place").await;
    workshop.release();
    assert_whole(&runner.exits(0).await);
    rule(&mut client, "cup-2", ANNUL).await.unwrap();
    assert_whole(&Terminal::open(&server, &cup).exits(0).await);
    assert_eq!(listed(&mut client).await, ["cup-2r1", "cup-2", "cup-1r1", "cup-1"]);
    // A game that has been replaced counts no more.
    rule(&mut client, "cup-2", overrule(0)).await.unwrap();
    rule(&mut client, "cup-1r1", overrule(0)).await.unwrap();
    let text = Terminal::open(&server, &cup).exits(0).await;
    assert_eq!(results(&text), json!({"ann": [0, 1, 1], "bob": [1, 1, 0]}));
}

/// A held match in which ann waits only in the second game.
fn held_in_second_game(workshop: &Workshop) -> String {
    let reply = format!("case $1$line in 0,0TURN*) {HELD} ;; *) {NEXT_LISTED} ;; esac");
    let ann = workshop.engine("ann", &reply, "0,0 1,0 2,0");
    workshop.match_against_bob(&ann, "--move-time 1m")
}

/// A runner that has come to that game, and its command.
async fn in_second_game(server: &Server, workshop: &Workshop) -> (Terminal, String) {
    let cup = held_in_second_game(workshop);
    let runner = Terminal::open(server, &cup);
    workshop.until_asked().await;
    (runner, cup)
}

#[tokio::test]
async fn ctrl_c_prints_the_table_so_far_and_says_that_it_is_not_whole() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let workshop = Workshop::new();
    let (runner, _) = in_second_game(&server, &workshop).await;
    runner.signal("INT");
    let text = runner.exits(1).await;
    assert_eq!(results(&text), json!({"ann": [1, 0, 0], "bob": [0, 0, 1]}));
    assert!(summary(&text)["finished"] == false && text.contains("not whole"), "{text}");
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_terminal_shows_the_score_and_pauses_the_match_when_it_is_closed() {
    use std::{
        fs::File,
        io::{BufRead, BufReader},
        process::Stdio,
    };

    use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let workshop = Workshop::new();
    let cup = held_in_second_game(&workshop);
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let screen = openpt(flags).unwrap();
    unlockpt(&screen).unwrap();
    let terminal = ioctl_tiocgptpeer(&screen, flags).unwrap();
    let mut runner = tictactoe();
    runner.args(shlex::split(&cup).unwrap()).args(["--server", &server.url]).env("TERM", "xterm");
    let mut runner = runner.stdout(Stdio::null()).stderr(terminal).spawn().unwrap();
    workshop.until_asked().await;
    let screen = File::from(screen);
    let mut drawn = BufReader::new(&screen).split(b'\r').take(1000).map(Result::unwrap);
    assert!(drawn.any(|line| String::from_utf8_lossy(&line).contains("ann 1.0, bob 0.0")));
    signal(runner.id(), "HUP");
    drop(drawn);
    drop(screen);
    assert_eq!(runner.wait().unwrap().code(), Some(1));
    assert!(get(&mut client, "cup-2").await.unwrap().paused);
}

#[tokio::test]
async fn a_counted_game_that_is_annulled_meanwhile_is_played_again_in_the_same_run() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let workshop = Workshop::new();
    let (runner, _) = in_second_game(&server, &workshop).await;
    rule(&mut client, "cup-1", ANNUL).await.unwrap();
    workshop.release();
    assert_whole(&runner.exits(0).await);
    assert_eq!(listed(&mut client).await, ["cup-1r1", "cup-2", "cup-1"]);
}

#[tokio::test]
async fn retention_leaves_a_running_match_whole_and_fails_a_later_run() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--retention", "2s"]).await;
    let mut client = server.client().await;
    let workshop = Workshop::new();
    let (runner, cup) = in_second_game(&server, &workshop).await;
    eventually("the first game to expire", async || get(&mut client, "cup-1").await.err()).await;
    workshop.release();
    assert_whole(&runner.exits(0).await);
    let text = Terminal::open(&server, &cup).exits(1).await;
    assert!(text.contains("game cup-1 was deleted") && !text.contains("wins"), "{text}");
}

#[tokio::test]
async fn a_frozen_runner_costs_an_engine_neither_its_start_time_nor_its_clock() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let workshop = Workshop::new();
    // Ann waits at her start for the first game, and again at her first move.
    let wait = "touch asked; until [ -e released ]; do sleep 0.02; done; rm released";
    let start =
        format!("START*) echo >> starts; [ $(wc -l < starts) = 2 ] && {{ {wait}; }}; echo OK ;;");
    let reply = format!("case $line in BEGIN*) {wait} ;; esac; {NEXT_LISTED}");
    let ann = workshop.engine_with("ann", &start, &reply, "0,0 1,0 2,0");
    let cup = workshop.match_against_bob(&ann, "--start-time 2s --clock 1m");
    let runner = Terminal::open(&server, &cup);
    for _ in 0..2 {
        workshop.until_asked().await;
        runner.signal("STOP");
        workshop.release();
        tokio::time::sleep(std::time::Duration::from_millis(2500)).await;
        runner.signal("CONT");
    }
    assert_whole(&runner.exits(0).await);
    // A match's clock has 2 s more than `--clock`.
    let game = get(&mut server.client().await, "cup-1").await.unwrap();
    assert!(game.time_left[0].seconds >= 60, "{game:?}");
}
