//! Flags, variables and files as people type and save them.

use std::fs;

use crate::support::{data::*, proto::*, wire::*, *};

const KEY: &str = "secret-key-0123456789";

/// What a server says that must not start.
async fn refusal(flags: &[&str], variables: &[(&str, &str)]) -> String {
    let (folder, mut command) = (tempfile::tempdir().unwrap(), tictactoe());
    command.current_dir(&folder).args(flags).envs(variables.iter().copied());
    let log = Server::spawn(command).await.err().expect("it served");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0, "{log}");
    log
}

#[tokio::test]
async fn a_key_with_wrapping_is_refused_unquoted_and_a_comment_is_no_key() {
    let database = Database::sqlite();
    let file = database.folder.path().join("keys").display().to_string();
    for (line, words) in [
        (format!("\"{KEY}\""), "in quotes"),
        (format!("TICTACTOE_API_KEY={KEY}"), "variable's name"),
        (format!("{KEY},{KEY}-old"), "a line of its own"),
        (format!("#{KEY}"), "holds no API key"),
    ] {
        fs::write(&file, line).unwrap();
        let log = refusal(&["--api-key-file", &file], &[]).await;
        assert!(log.contains(words) && !log.contains(KEY), "{log}");
    }
    let log = refusal(&[], &[("TICTACTOE_API_KEY", &format!("'{KEY},{KEY}-old'"))]).await;
    assert!(
        log.contains("TICTACTOE_API_KEY") && log.contains("in quotes") && !log.contains(KEY),
        "{log}"
    );

    fs::write(&file, format!("#rotated-2026-12-01\r\n  # and why\r{KEY}\r\n")).unwrap();
    let server = Server::start(&database, &["--api-key-file", &file]).await;
    for (key, expected) in [(KEY, "OK"), ("#rotated-2026-12-01", "CREDENTIALS_INVALID")] {
        assert_eq!(
            outcome(&server.channel().await, "CreateGame", Some(key), framed(&classic(""))).await,
            expected
        );
    }
}

#[tokio::test]
async fn an_empty_variable_is_unset_unless_that_is_unsafe_and_errors_name_it() {
    let help = succeeds(run(&["--help"]));
    let names =
        help.split("[env: ").skip(1).map(|rest| rest.split(['=', ']']).next().unwrap().trim());
    let is_strict =
        |name: &&str| ["_KEY", "_TLS_", "_DATABASE"].iter().any(|part| name.contains(part));
    let (strict, lenient): (Vec<_>, Vec<_>) = names.partition(is_strict);
    assert!(strict.len() == 6 && lenient.len() > 10, "{strict:?}");
    for name in strict {
        assert!(refusal(&[], &[(name, "")]).await.contains(&format!("{name} is set but empty")));
    }
    let (database, mut command) = (Database::sqlite(), tictactoe());
    command.args(["--database", &database.url]).envs(lenient.iter().map(|name| (name, "")));
    Server::spawn(command).await.unwrap().await_log("finished games are deleted never").await;

    let log = refusal(&[], &[("TICTACTOE_RETENTION", "30")]).await;
    assert!(log.contains("TICTACTOE_RETENTION") && log.contains("30d"), "{log}");
    for address in [":8080", "8080", "localhost", "http://localhost:8080"] {
        assert!(refusal(&["--listen", address], &[]).await.contains("such as 127.0.0.1:8080"));
    }
}

#[tokio::test]
async fn a_bare_m_is_refused_where_minutes_for_months_would_cost_games() {
    for (flag, variable) in
        [("--retention", "TICTACTOE_RETENTION"), ("--abort-idle", "TICTACTOE_ABORT_IDLE")]
    {
        for span in ["6m", "6M", " 6 m ", "1y6m", "1y 6M 2d"] {
            for log in [refusal(&[flag, span], &[]).await, refusal(&[], &[(variable, span)]).await]
            {
                assert!(log.contains("write 6min or 6months") && log.contains(flag), "{log}");
            }
        }
    }
    let flags = ["--retention", "6months", "--abort-idle", "6min 5ms", "--keepalive", "1m"];
    let server = Server::start(&Database::sqlite(), &flags).await;
    server.await_log("deleted after 182 days").await;
    server.await_log("aborted after 6 minutes 5 milliseconds").await;
}

#[tokio::test]
async fn start_up_says_in_words_what_it_will_delete() {
    let database = Database::sqlite();
    let server =
        Server::start(&database, &["--retention", "1min", "--abort-idle", "36h", "--api-key", KEY])
            .await;
    let words = "API key on, TLS off; finished games are deleted after 1 minute; idle games are aborted after 1 day 12 hours";
    server.await_log(words).await;
}

#[cfg(unix)]
#[test]
fn a_tilde_is_the_home_folder_and_exports_take_files() {
    let (home, here) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let run = |args: &[&str]| {
        let mut command = tictactoe();
        command.current_dir(&here).env("HOME", home.path()).env("TICTACTOE_DATABASE", "~/x.db");
        command.args(args).output().unwrap()
    };
    fs::write(here.path().join("in.jsonl"), EXPORT).unwrap();
    fails(run(&["import", "none.jsonl"]), "cannot read none.jsonl");
    succeeds(run(&["import", "in.jsonl"]));
    assert!(home.path().join("x.db").exists());
    fs::create_dir(here.path().join("~")).unwrap();
    fs::write(here.path().join("~/x.db"), "not this one").unwrap();
    succeeds(run(&["export", "out.jsonl"]));
    assert_eq!(fs::read_to_string(here.path().join("out.jsonl")).unwrap(), EXPORT);
    fails(run(&["export", "in.jsonl"]), "exists already");
}

#[tokio::test]
async fn symbols_that_look_the_same_are_refused_in_new_games_and_still_import() {
    let database = Database::new().await;
    succeeds(import(
        &database,
        EXPORT.replacen(r#"{"symbol":"O""#, "{\"symbol\":\"X\u{200d}\"", 1),
    ));
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    assert_eq!(get(&mut client, "won").await.unwrap().players[1].symbol, "X\u{200d}");
    let game = |symbols: [&str; 2]| CreateGameRequest {
        players: symbols
            .map(|symbol| Player { symbol: symbol.into(), ..Default::default() })
            .into(),
        ..classic("")
    };
    for symbols in [["👍", "👍\u{fe0f}"], ["X", "X\u{200d}"], ["X", ".\u{fe0f}"]] {
        assert_eq!(reason(client.create_game(game(symbols)).await), "INVALID_FIELD");
    }
    assert_eq!(create(&mut client, game(["X\u{200d}", ""])).await.players[1].symbol, "O");
    create(&mut client, game(["❤\u{fe0f}", "👍🏽"])).await;
}
