//! `match --sprt`.

use serde_json::json;

use crate::support::{data::listed, engines::*, proto::*, terminal::Terminal, *};

#[tokio::test]
async fn a_test_with_no_openings_file_is_killed_and_goes_on_to_one_decision() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let engine = format!("{} engine --level medium", env!("CARGO_BIN_EXE_tictactoe"));
    let cup = format!("match cup --size 9 --engine 'ann={engine}' --bot easy --sprt -100,100");
    let runner = Terminal::open(&server, &format!("{cup} --concurrency 4"));
    runner.shows("\n3 ann vs easy").await;
    runner.signal("KILL");
    let text = Terminal::open(&server, &format!("{cup} --concurrency 3 --json")).exits(0).await;
    let decided = summary(&text);
    assert_eq!(decided["sprt"]["accepted"], "H1", "{text}");
    let pairs = decided["sprt"]["distinct_pairs"].as_u64().unwrap();
    assert_eq!(decided["games"], 2 * pairs);

    let games = listed(&mut client).await;
    let again = Terminal::open(&server, &format!("{cup} --concurrency 9 --json")).exits(0).await;
    assert_eq!(summary(&again), decided);
    let text = Terminal::open(&server, &cup).exits(0).await;
    assert!(text.ends_with("H1 is accepted: the Elo of ann over easy is above -100.\n"), "{text}");
    assert_eq!(listed(&mut client).await, games);
    for id in games {
        assert_ne!(get(&mut client, &id).await.unwrap().status(), GameStatus::InProgress);
    }
}

#[tokio::test]
async fn the_first_entrant_is_the_one_that_is_tested() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let cup = "match cup --size 9 --bot easy --bot medium --sprt 0,200";
    let text =
        Terminal::open(&server, &format!("{cup} --random-openings 1 --rounds 1")).exits(0).await;
    assert!(text.ends_with("after 2 games\nUndecided: it needs more games.\n"), "{text}");
    let text = Terminal::open(&server, cup).exits(0).await;
    assert!(
        text.ends_with("H0 is accepted: the Elo of easy over medium is below +200.\n"),
        "{text}"
    );
}

#[tokio::test]
async fn engines_that_repeat_one_pair_leave_the_test_undecided() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let workshop = Workshop::new();
    let ann = workshop.engine("ann", NEXT_LISTED, "0,0 1,0 2,0");
    let bob = workshop.engine("bob", NEXT_LISTED, "0,1 1,1 3,3");
    let openings = workshop.file("openings", "e5");
    let flags =
        format!("--size 5 --win-length 3 --move-time 1m --openings {openings} --sprt 0,300");
    let cup = format!("match cup {flags} --engine 'ann={ann}' --engine 'bob={bob}'");
    let text = Terminal::open(&server, &cup).exits(0).await;
    assert!(text.ends_with("Undecided: the games only repeat.\n"), "{text}");
    let text = Terminal::open(&server, &format!("{cup} --json")).exits(0).await;
    let sprt = &summary(&text)["sprt"];
    assert_eq!(sprt["pentanomial"], json!([0, 0, 0, 0, 11]));
    assert_eq!([&sprt["distinct_pairs"], &sprt["accepted"]], [&json!(1), &json!(null)]);
}
