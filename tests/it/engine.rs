//! `tictactoe engine`, as other managers talk to it.

use std::{
    io::Write,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

use crate::support::{data::succeeds, *};

fn answers(requests: impl AsRef<[u8]>) -> Vec<String> {
    answers_of(tictactoe().arg("engine"), requests)
}

fn answers_of(command: &mut Command, requests: impl AsRef<[u8]>) -> Vec<String> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut engine = command.spawn().unwrap();
    engine.stdin.take().unwrap().write_all(requests.as_ref()).unwrap();
    succeeds(engine.wait_with_output().unwrap()).lines().map(String::from).collect()
}

/// Stones in row 2, which is the second number.
fn row(cols: &[i32], owner: i32) -> String {
    cols.iter().map(|col| format!("{col},2,{owner}\r\n")).collect()
}

#[test]
fn it_wins_blocks_and_knows_the_rule_in_whatever_order_the_stones_come() {
    let answer = |info: &str, stones: String| {
        answers(format!("{info}\r\nSTART 15\r\nINFO timeout_turn 50\r\nBOARD\r\n{stones}DONE\r\n"))
    };
    assert_eq!(answer("", row(&[4, 1, 3, 0], 1)), ["OK", "2,2"]);
    assert_eq!(answer("", row(&[0, 1, 2, 3], 2)), ["OK", "4,2"]);
    assert_eq!(answer("INFO win_length 3", row(&[14, 13], 1)), ["OK", "12,2"]);
    let overline_or_block = row(&[0, 1, 2, 4, 5], 1) + &row(&[11, 12, 13, 14], 2);
    assert_eq!(answer("INFO rule 0", overline_or_block.clone()), ["OK", "3,2"]);
    assert_eq!(answer("INFO rule 1", overline_or_block), ["OK", "10,2"]);
}

#[test]
fn it_keeps_the_board_from_turn_to_turn_until_a_restart() {
    let requests = "about\rSTART 2\nINFO win_length 2\nINFO folder C:\\a b\nINFO time_left -5\n\
        BOARD\n0,0,2\n0,1,1\nDONE\nTAKEBACK 0,0\nRESTART\nTURN 0,0\nTURN 0,0\nEND\nABOUT\n";
    let said = answers(requests);
    assert!(said[0].starts_with(r#"name="tictactoe", version=""#), "{said:?}");
    assert!(["1,0", "1,1"].contains(&&*said[2]), "{said:?}");
    assert_eq!([&said[1], &said[3], &said[4]], ["OK"; 3]);
    assert!(["0,1", "1,0", "1,1"].contains(&&*said[5]), "{said:?}");
    assert_eq!(said[6..], ["ERROR row 0, column 0 is taken or off the board"]);
}

#[test]
fn each_request_that_it_cannot_serve_gets_one_answer_that_says_why() {
    let five = row(&[0, 1, 2, 3, 4], 2);
    for (requests, expected) in [
        ("BEGIN", "ERROR START must come first"),
        ("START 101", "ERROR size must be 2 to 100, not 101"),
        ("START many", "ERROR write it as START 15"),
        ("START 3\nBEGIN", "ERROR INFO win_length must be 2 to 3, not 5"),
        ("START 15\nINFO rule 4\nBEGIN", "ERROR rule 4 is not supported, only 0 and 1"),
        ("START 15\nTURN 15,0", "ERROR row 0, column 15 is taken or off the board"),
        ("START 15\nTURN 7", "ERROR write it as TURN x,y"),
        ("START 15\nTAKEBACK 1,2", "ERROR 1,2 has no stone"),
        ("START 15\nBOARD\n1,1,3\n2,2,1\nDONE", "ERROR each line of BOARD must be x,y,1 or x,y,2"),
        (&format!("START 15\nBOARD\n{five}DONE"), "ERROR the game is over"),
        ("YXSTOP", "UNKNOWN command"),
        ("1,1,1", "UNKNOWN command"),
        (&format!("{}\nRECTSTART 9,9", "x".repeat(50_000)), "UNKNOWN command"),
    ] {
        let mut said = answers(requests);
        said.retain(|line| line != "OK");
        assert_eq!(said, [expected]);
    }
    assert_eq!(answers(b"\xff\xfe\0\n"), ["UNKNOWN command"]);
}

#[test]
fn under_a_name_that_begins_with_pbrain_the_binary_is_an_engine() {
    for flags in [&[][..], &["--level", "easy"]] {
        let said = answers_of(tictactoe().arg0("engines/pbrain-ours").args(flags), "START 15\n");
        assert_eq!(said, ["OK"]);
    }
}
