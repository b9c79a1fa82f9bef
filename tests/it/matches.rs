//! `tictactoe match`: its schedule, its table and its flags.

use serde_json::json;

use crate::support::{engines::*, proto::*, terminal::Terminal, *};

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
            (opened.board, &*opened.labels["match"]),
            (board.map(String::from).into(), "cup")
        );
    }

    let events = count_events(&database).await;
    let text = Terminal::open(&server, &format!("{cup} --bot hard")).exits(0).await;
    let row = "hard        2      4       2     4.0        0              0         0         0";
    assert!(text.contains(&format!("\n{row}\n\nGames: 12, ")), "{text}");
    for other in ["--bot easy", "--bot hard --exact", "", "--bot hard --time-margin 2s"] {
        let text = Terminal::open(&server, &format!("{cup} {other}")).exits(1).await;
        assert!(text.contains("made with other settings"), "{text}");
    }
    assert_eq!(count_events(&database).await, events);
    let text =
        Terminal::open(&server, &format!("{cup} --bot hard --rounds 2 --json")).exits(0).await;
    assert_eq!(results(&text)["ann"], json!([4, 8, 4]));
}

#[tokio::test]
async fn repeated_games_do_not_narrow_the_interval() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let workshop = Workshop::new();
    let ann = workshop.engine("ann", NEXT_LISTED, "0,0 1,0 2,0");
    let bob = workshop.engine("bob", NEXT_LISTED, "0,1 1,1 2,2");
    let cup =
        format!("match cup --size 3 --move-time 1m --engine 'ann={ann}' --engine 'bob={bob}'");
    let elo = "\nElo of ann over bob: +inf (95% interval: -291 to +inf)\n";
    let text = Terminal::open(&server, &cup).exits(0).await;
    assert!(text.ends_with(&format!("\nGames: 2, all distinct{elo}")), "{text}");
    let text = Terminal::open(&server, &format!("{cup} --rounds 15")).exits(0).await;
    assert!(text.contains("\nGames: 30, of which 2 distinct.") && text.ends_with(elo), "{text}");
    let summary =
        summary(&Terminal::open(&server, &format!("{cup} --rounds 15 --json")).exits(0).await);
    assert_eq!([&summary["games"], &summary["distinct_games"]], [30, 2]);
    assert_eq!([&summary["elo"]["of"], &summary["elo"]["high"]], [&json!("ann"), &json!(null)]);
}

#[tokio::test]
async fn random_openings_are_played_from_both_sides_and_more_can_be_added() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let cup = "match cup --bot easy --bot medium --size 9 --json --random-openings";
    Terminal::open(&server, &format!("{cup} 2 --seed 7")).exits(0).await;
    let text = Terminal::open(&server, &format!("{cup} 3 --seed 7")).exits(0).await;
    assert_eq!(summary(&text)["distinct_games"], 6);
    let mut boards = Vec::new();
    for number in 1..=6 {
        let game_id = format!("cup-{number}");
        let stones = get(&mut client, &game_id).await.unwrap().opening_length;
        assert!((3..=5).contains(&stones));
        let opened = client.get_game(GetGameRequest { game_id, version: Some(1 + stones) }).await;
        boards.push(opened.unwrap().into_inner().game.unwrap().board);
    }
    assert_eq!(Vec::from_iter(boards.chunk_by(Vec::eq).map(<[_]>::len)), [2, 2, 2]);
    let text = Terminal::open(&server, &format!("{cup} 3 --seed 8")).exits(1).await;
    assert!(text.contains("made with other settings"), "{text}");
}

#[tokio::test]
async fn another_command_or_a_new_build_is_refused_and_no_command_is_stored() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let workshop = Workshop::new();
    let run = |reply, password: &str| {
        let ann = workshop.engine("ann", reply, password);
        Terminal::open(&server, &format!("match cup --size 3 --bot easy --engine 'ann={ann}'"))
    };
    run("exit", "--password=swordfish").exits(0).await;
    for (reply, password) in [("exit", "--password=other"), ("exit 1", "--password=swordfish")] {
        let text = run(reply, password).exits(1).await;
        assert!(text.contains("their commands, an engine's file or the times differ"), "{text}");
    }
    run("exit", "--password=swordfish").exits(0).await;
    let query = "SELECT count(*) FROM events WHERE rules LIKE '%sword%' OR details LIKE '%sword%'";
    assert_eq!(database.number(query).await, 0);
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
        (
            "cup --bot easy --bot hard --engine 'ann=sh mistyped.sh'",
            1,
            "--engine ann could not start: exited (exit status: ",
        ),
        (
            "cup --bot easy --engine 'ann=sleep 600' --start-time 100ms",
            1,
            "--engine ann could not start: did not answer START within the --start-time of 100ms",
        ),
        ("cup --bot easy --bot hard --seed 1", 1, "--seed needs --random-openings"),
        ("cup --bot easy --bot hard --size 2 --random-openings 1", 1, "only 0 balanced openings"),
        ("cup --bot easy --bot hard --sprt 5", 2, "two Elo differences"),
        ("cup --bot easy --bot hard --sprt 0,5,7,5", 2, "two Elo differences"),
        ("cup --bot easy --bot hard --sprt 5,-5", 2, "the lower one first"),
        ("cup --bot easy --bot hard --sprt 0,NaN", 2, "the lower one first"),
        ("cup --bot easy --bot hard --bot medium --sprt 0,5", 1, "exactly two entrants"),
        ("cup --bot easy --bot hard --size 2 --sprt 0,5", 1, "--sprt needs --openings"),
        ("cup --bot easy --bot hard --sprt 0,5 --rounds 9", 1, "add --random-openings"),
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
