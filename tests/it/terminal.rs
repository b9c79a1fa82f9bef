//! `play`, `watch`, `list` and `completions`, as a person runs them.

use crate::support::{proto::*, rulings::*, streams::*, terminal::Terminal, *};

const KEY: &str = "terminal-key-0123456789";

#[tokio::test]
async fn a_bot_answers_and_a_slip_or_refusal_asks_again() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut you =
        Terminal::open(&server, "play --bot easy --size 4 --win-length 3 --move-timeout 1h");
    you.types(b"one\n\xff\n\n9 9\n1 2\n1 2\nresign\n");
    let text = you.exits(0).await;
    assert_eq!(text.matches("Type a row").count(), 4, "{text}");
    assert_eq!(text.matches(" left): ").count(), 7, "{text}");
    for words in
        ["X vs O (easy bot), 3 in a row", "X plays 1 2", "O plays", "O wins by resignation"]
    {
        assert!(text.contains(words), "{text}");
    }
}

#[tokio::test]
async fn a_friend_joins_with_the_printed_command_and_never_sees_the_key() {
    for key in [vec![], vec!["--api-key", KEY]] {
        let database = Database::new().await;
        let server = Server::start(&database, &key).await;
        let mut host = Terminal::open(&server, format!("play --friend {}", key.join(" ")).trim());
        let text = host.shows("Your move").await;
        let join = text.lines().find_map(|line| line.strip_prefix("  tictactoe ")).unwrap();
        assert!(!text.contains(KEY) && join.contains("--token") != key.is_empty(), "{text}");
        // A token knows its seat.
        let join = if key.is_empty() { join.into() } else { join.replace(" --player 2", "") };
        let mut friend = Terminal::open(&server, &join);
        host.types(b"0 0\n1,1\n (2, 2) \r\n");
        friend.types(b"0 1\n0 2\n");
        for text in [host.exits(0).await, friend.exits(0).await] {
            assert!(text.ends_with("X wins, from 0 0 to 2 2.\n"), "{text}");
        }
    }
}

#[tokio::test]
async fn the_end_of_input_leaves_the_game_open_and_a_wrong_seat_is_explained() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    let text = Terminal::open(&server, "play g --player 1").exits(0).await;
    let command = format!("  tictactoe play g --player 1 --server {}\n", server.url);
    assert!(text.ends_with(&command), "{text}");
    let interrupted = Terminal::open(&server, "play g --player 2");
    interrupted.shows("X to move").await;
    interrupted.signal("INT");
    let text = interrupted.exits(0).await;
    assert!(text.ends_with(&command.replace("--player 1", "--player 2")), "{text}");
    assert_eq!(get(&mut client, "g").await.unwrap().version, 1);
    for (args, code, words) in [
        ("play g", 1, "--player 1 or 2"),
        ("play g --player 3", 1, "--player 1 or 2"),
        ("play g --size 4", 2, "cannot be used with"),
        ("play --clock 5", 2, "like 3+2, 5m or 5m+3s"),
        ("play --clock 5+-3", 2, "like 3+2, 5m or 5m+3s"),
        ("list --label cup", 2, "KEY=VALUE"),
        ("list --label cup=a --label cup=b", 1, "given twice"),
        ("play 'http://localhost/'", 1, "needs its #game=ID"),
        ("watch '#label=round=1'", 1, "is for a browser"),
        ("play '#game=g&seat=two'", 1, "seat is no number"),
        ("watch none", 1, "GAME_NOT_FOUND"),
    ] {
        let text = Terminal::open(&server, args).exits(code).await;
        assert!(text.contains(words), "{text}");
    }
}

#[tokio::test]
async fn players_and_watchers_miss_nothing_when_the_server_is_killed() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    create(&mut server.client().await, classic("g")).await;
    let [mut first, mut second, watcher] = ["play g --player 1", "play g --player 2", "watch g"]
        .map(|args| Terminal::open(&server, args));
    for terminal in [&first, &second, &watcher] {
        terminal.shows("X to move").await;
    }
    first.types(b"0 0\n1 1\n2 2\n");
    second.shows("Your move").await;
    let listen = address(&server).to_owned();
    server.kill();
    second.types(b"0 1\n0 2\n");
    watcher.shows("Trying again").await;
    let _server = Server::start(&database, &["--listen", &listen]).await;
    for terminal in [first, second, watcher] {
        let text = terminal.exits(0).await;
        assert!(text.matches(" plays ").count() == 5 && text.contains("X wins"), "{text}");
    }
}

#[tokio::test]
async fn wide_symbols_line_up_and_user_ids_stay_text() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let mut request = between("g", &["a\x1b[2J\n", "b\u{202e}\u{9b}"]);
    request.players[0].symbol = "🐙".into();
    request.players[1].symbol = "e\u{301}".into();
    create(&mut client, request).await;
    play(&mut client, "g", &WIN[..3]).await;
    let watcher = Terminal::open(&server, "watch g");
    watcher.shows("     0  1  2\n  0  🐙  e\u{301}  .\n  1   . 🐙  .\n  2   .  .  .\n").await;
    let list = Terminal::open(&server, "list").exits(0).await;
    delete(&mut client, "g").await.unwrap();
    let watched = watcher.exits(0).await;
    assert!(watched.ends_with("The game was deleted.\n"), "{watched}");
    for text in [list, watched] {
        assert!(text.contains(r"(a\u{1b}[2J\n)") && text.contains(r"(b\u{202e}\u{9b})"), "{text}");
    }
}

#[tokio::test]
async fn list_filters_and_reads_past_one_page() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create_all(&mut client, (0..1001).map(|number| classic(&format!("n{number}")))).await;
    let mut hers = between("hers", &["ada", ""]);
    hers.labels.insert("cup".into(), "a=b".into());
    create(&mut client, hers).await;
    play(&mut client, "n7", &WIN).await;
    for (args, first, lines) in [
        ("list --status won", "n7 ", 2),
        ("list --user ada", "hers ", 2),
        ("list --label cup=a=b", "hers ", 2),
        ("list --limit 2", "hers ", 4),
        ("list --limit 5000", "hers ", 1003),
    ] {
        let text = Terminal::open(&server, args).exits(0).await;
        assert!(text.lines().nth(1).unwrap().starts_with(first), "{text}");
        assert_eq!(text.lines().count(), lines, "{args}");
    }
}

#[tokio::test]
async fn a_game_has_clocks_an_exact_length_and_hints() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    for (clock, after_a_move) in
        [("5m+3s", "X 5:00  O 5:00"), ("2h+0", "X 2:00:00  O 2:00:00"), ("1.5+2", "X 1:30  O 1:30")]
    {
        let args = format!("play --friend --size 2 --exact --clock {clock}");
        let mut you = Terminal::open(&server, &args);
        you.types(b"hint\n0 0\n");
        let text = you.shows(&format!("O to move.  {after_a_move}\n")).await;
        assert!(text.contains("exactly 2 in a row") && text.contains(". It wins.\n"), "{text}");
    }
    let games = server.client().await.list_games(ListGamesRequest::default()).await.unwrap();
    let increments = games.get_ref().games.iter().map(|game| game.time_control.unwrap().increment);
    assert_eq!(
        increments.map(|it| it.map(|it| it.seconds)).collect::<Vec<_>>(),
        [Some(2), None, Some(3)]
    );
}

#[tokio::test]
async fn a_large_board_and_a_list_fit_the_window() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let id = "g".repeat(36);
    let request = between(&id, &[&"a".repeat(20), &"b".repeat(20)]);
    create(&mut client, CreateGameRequest { size: Some(30), ..request }).await;
    let mut you = Terminal::sized(&server, &format!("play {id} --player 1"), [24, 80]);
    you.types(b"29 0\n");
    let text = you.shows("O to move").await;
    let board: Vec<_> = text.split("X plays").nth(1).unwrap().lines().collect();
    assert!(board.len() < 24 && board.iter().all(|line| line.len() <= 80), "{text}");
    assert!(text.contains("\n  29   X  ."), "{text}");
    let list = Terminal::sized(&server, "list", [24, 80]).exits(0).await;
    assert!(list.lines().all(|line| line.chars().count() <= 80), "{list}");
    assert!(list.contains(&format!("{id}  O to move  X (aaaa")), "{list}");
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    create(&mut server.client().await, classic("g")).await;
    for args in ["list", "watch g", "play g --player 1", "completions bash"] {
        let closed = std::io::pipe().unwrap().1;
        let mut command = tictactoe();
        command.env("TICTACTOE_SERVER", &server.url).args(args.split(' ')).stdout(closed);
        let output = command.output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{args}: {output:?}");
    }
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = String::from_utf8(run(&["completions", shell]).stdout).unwrap();
        assert!(script.contains("win-length"), "{shell}");
    }
}

#[tokio::test]
async fn a_watcher_sees_a_pause_a_take_back_and_a_note_that_stays_text() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    play(&mut client, "g", &WIN[..2]).await;
    let watcher = Terminal::open(&server, "watch g");
    watcher.shows("X to move").await;
    rule(&mut client, "g", PAUSE).await.unwrap();
    let mut request = ruling("g", take_back(2), Some(4));
    request.ruling.as_mut().unwrap().note = "wrong\u{1b}[2J seats".into();
    arbitrate(&mut client, request).await.unwrap();
    for player in [1, 2] {
        offer_draw(&mut client, "g", player).await.unwrap();
    }
    let text = watcher.exits(0).await;
    let news = r"The arbiter took 2 moves back. Note: wrong\u{1b}[2J seats";
    let (board, _) = text.split_once(news).unwrap().1.split_once("Paused.").unwrap();
    assert!(!board.contains(['X', 'O']), "{text}");
    assert!(text.contains("O offers a draw.") && text.ends_with("Draw by agreement.\n"), "{text}");
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[tokio::test]
async fn clocks_are_right_although_this_machine_and_the_server_disagree_on_the_time() {
    for fault in ["ahead", "behind"] {
        let disk = disk::Disk::new();
        std::fs::write(disk.root.join(fault), "").unwrap();
        let server = disk.serve(&[]).await.unwrap();
        let mut you = Terminal::open(&server, "play --bot easy --move-timeout 30m");
        you.types(b"1 1\n");
        let text = you.exits(0).await;
        let prompts = text.split("Your move (").skip(1);
        let minutes = Vec::from_iter(prompts.map(|rest| rest.split_once(':').unwrap().0));
        assert!(matches!(minutes[..], ["29" | "30", "29" | "30"]), "{text}");
    }
}

#[tokio::test]
async fn draw_offers_one_and_accepts_one_but_not_against_a_bot() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    create(&mut server.client().await, classic("g")).await;
    let mut first = Terminal::open(&server, "play g --player 1");
    first.types(b"draw\ndraw\n0 0\n");
    first.shows("O to move. X's offer of a draw stands.").await;
    let mut second = Terminal::open(&server, "play g --player 2");
    second.shows("Your move, or `draw` to accept").await;
    second.types(b"Draw\n");
    for terminal in [first, second] {
        assert!(terminal.exits(0).await.ends_with("Draw by agreement.\n"));
    }
    let mut alone = Terminal::open(&server, "play");
    alone.types(b"draw\n");
    alone.shows("A bot never agrees").await;
}

#[tokio::test]
async fn a_link_gives_the_server_the_seat_and_the_token_and_a_missing_key_names_its_flag() {
    for key in [vec![], vec!["--api-key", KEY]] {
        let database = Database::new().await;
        let server = Server::start(&database, &key).await;
        let mut host = Terminal::open(&server, &format!("play --friend {}", key.join(" ")));
        let text = host.shows("Your move").await;
        let link = text.lines().map(str::trim).find(|line| line.starts_with("http")).unwrap();
        assert!(link.starts_with(&format!("{}/#game=", server.url)) && !link.contains(KEY));
        let nowhere = "--server 127.0.0.1:0";
        let friend = Terminal::open(&server, &format!("play '{link}' {nowhere}"));
        let watcher = Terminal::open(&server, &format!("watch '{link}' {nowhere}"));
        friend.shows("You are O").await;
        host.types(b"0 0\n");
        watcher.shows("O to move").await;
        if !key.is_empty() {
            let text = Terminal::open(&server, "list").exits(1).await;
            assert!(text.contains("with --api-key") && !text.contains("Bearer"), "{text}");
        }
    }
}

#[tokio::test]
async fn a_cell_can_be_named_by_its_letter_which_a_gomoku_board_shows() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut you = Terminal::open(&server, "play --friend --size 9 --win-length 5");
    you.types(b"b\n2b3\nb1c2\nb0\nB9\n");
    let text = you.shows("O to move").await;
    assert_eq!(text.matches("count from 0").count(), 4, "{text}");
    assert!(text.contains("is off the board") && text.contains("X plays 8 1 (b9)."), "{text}");
    assert!(text.contains("  8  . X . . . . . . .    9\n     a b c d e f g h i\n"), "{text}");
}
