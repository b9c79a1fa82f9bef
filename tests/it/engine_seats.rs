//! `play --engine`.

use crate::support::{engines::*, proto::*, rulings::*, terminal::Terminal, *};

const KEY: &str = "engine-key-0123456789";

#[tokio::test]
async fn an_engine_plays_a_tokens_seat_and_hears_the_rules_and_each_move_column_first() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--api-key", KEY]).await;
    let workshop = Workshop::new();
    let args = format!("play --friend --exact --size 4 --win-length 3 --clock 1m --api-key {KEY}");
    let mut host = Terminal::open(&server, &args);
    let text = host.shows("Your move").await;
    let join = text.lines().find_map(|line| line.strip_prefix("  tictactoe ")).unwrap();
    let reply = r#"echo DEBUG 3,3; echo hm >&2; case $line in PLAY*) echo $1; shift ;; *) echo SUGGEST $1 ;; esac"#;
    let engine = workshop.engine("bob", reply, "0,1 1,1");
    let guest = Terminal::open(&server, &format!("{join} --engine '{engine}'"));
    host.types(b"0 1\n0 2\n0 3\n");
    let text = guest.exits(0).await;
    assert!(
        text.contains("O plays 1 0") && text.contains("X wins") && text.contains("engine: hm"),
        "{text}"
    );
    let heard = workshop.heard("bob");
    let rules =
        "START 4|INFO timeout_turn 60000|INFO timeout_match 60000|INFO rule 1|INFO win_length 3";
    let turn = "INFO time_left 60000|TURN";
    assert_eq!(heard, format!("{rules}|{turn} 1,0|PLAY 0,1|{turn} 2,0|PLAY 1,1|END|"));
    workshop.until_no_process_is_left().await;
}

#[tokio::test]
async fn an_answer_waits_out_a_pause_and_a_take_back_sets_the_board_up_again() {
    let reply = "touch asked; until [ -e released ]; do sleep 0.02; done
        if [ -e moved ]; then echo 2,2; else touch moved; echo 0,0; fi";
    for (on_restart, then) in [
        ("echo OK", ""),
        ("echo UNKNOWN", "END|START 3|"),
        ("", "END|START 3|"),
        ("exit", "START 3|"),
    ] {
        let database = Database::new().await;
        let server = Server::start(&database, &[]).await;
        let mut client = server.client().await;
        let workshop = Workshop::new();
        create(
            &mut client,
            CreateGameRequest { opening: cells(&[(1, 1), (0, 2)]), ..classic("g") },
        )
        .await;
        let engine = workshop.engine_with("ann", &format!("RESTART*) {on_restart} ;;"), reply, "");
        let seat = Terminal::open(&server, &format!("play g --player 1 --engine '{engine}'"));
        workshop.until_asked().await;
        rule(&mut client, "g", PAUSE).await.unwrap();
        seat.shows("Paused").await;
        workshop.release();
        rule(&mut client, "g", RESUME).await.unwrap();
        seat.shows("X plays 0 0").await;
        rule(&mut client, "g", take_back(1)).await.unwrap();
        seat.shows("X plays 2 2").await;
        let heard = workshop.heard("ann");
        assert_eq!(heard.matches("BOARD|1,1,1|2,0,2|DONE|").count(), 2);
        assert!(heard.contains(&format!("DONE|RESTART|{then}INFO timeout_turn")), "{heard}");
        seat.signal("INT");
        let text = seat.exits(0).await;
        assert!(text.contains("The game stays open") && text.contains("--engine"), "{text}");
        workshop.until_no_process_is_left().await;
    }
}

#[tokio::test]
async fn an_engine_that_cannot_start_leaves_the_game_open_and_one_that_fails_later_resigns() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let workshop = Workshop::new();
    create(&mut client, classic("g")).await;
    let three = CreateGameRequest { players: vec![Player::default(); 3], ..classic("three") };
    create(&mut client, three).await;
    for (game, engine, words) in [
        ("three", "true", "only games of two"),
        ("g", "./missing", r#"cannot start "./missing""#),
        ("g", "echo ERROR too small", r#"could not start: it answered "ERROR too small""#),
        ("g", &workshop.engine("ann", NEXT_LISTED, "3,0"), "played 3,0, which is taken or off"),
    ] {
        assert_eq!(get(&mut client, game).await.unwrap().version, 1);
        let args = format!("play {game} --player 1 --engine '{engine}'");
        let text = Terminal::open(&server, &args).exits(1).await;
        assert!(text.contains(words), "{text}");
    }
    assert_eq!(get(&mut client, "g").await.unwrap().end_reason(), EndReason::Resignation);
}
