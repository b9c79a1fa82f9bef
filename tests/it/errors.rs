//! The errors of CreateGame, Move and GetGame: what they say, and which comes first.

use std::{collections::HashMap, fmt::Debug};

use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::support::{proto::*, *};

/// Checks the parts that every error has, and returns its metadata.
#[track_caller]
fn refused(
    result: Result<impl Debug, Status>,
    code: Code,
    reason: &str,
    says: &str,
) -> HashMap<String, String> {
    let status = result.expect_err(says);
    let info = status.get_details_error_info().unwrap();
    assert_eq!(
        (status.code(), &*info.reason, &*info.domain),
        (code, reason, "tictactoe"),
        "{says}"
    );
    assert!(status.message().contains(says), "{:?} lacks {says:?}", status.message());
    assert!(status.message().len() < 300 && !status.message().contains(char::is_control));
    info.metadata
}

#[track_caller]
fn invalid(result: Result<impl Debug, Status>, field: &str) {
    let status = result.as_ref().expect_err(field);
    let violations = status.get_details_bad_request().expect(field).field_violations;
    assert_eq!(Vec::from_iter(violations.iter().map(|it| &it.field)), [field]);
    assert_eq!(refused(result, Code::InvalidArgument, "INVALID_FIELD", field)["field"], field);
}

#[tokio::test]
async fn an_invalid_setting_is_named_before_a_taken_id_and_writes_nothing() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    let seats = |count| vec![Player::default(); count];
    let second = |symbol: &str, user_id: &str| {
        let mut seat = Player { symbol: symbol.into(), ..Player::default() };
        seat.user_id.push_str(user_id);
        let first = Player { symbol: "X".into(), ..Player::default() };
        CreateGameRequest { players: vec![first, seat], ..classic("g") }
    };
    let timeout = |seconds, nanos| CreateGameRequest {
        move_timeout: Some(prost_types::Duration { seconds, nanos }),
        ..classic("g")
    };
    let size = |size| CreateGameRequest { size: Some(size), ..classic("g") };
    let length = |length| CreateGameRequest { win_length: Some(length), ..classic("g") };
    let first = |first| CreateGameRequest { first_player: Some(first), ..classic("g") };
    let table = |n, count| CreateGameRequest { players: seats(count), ..size(n) };
    let long = "a".repeat(100_000);
    let cases: [(&str, &[CreateGameRequest]); 8] = [
        ("size", &[i32::MIN, 0, 1, 101, 259].map(size)),
        ("win_length", &[-1, 0, 1, 4].map(length)),
        ("first_player", &[-1, 0, 3, 257].map(first)),
        ("players", &[table(3, 1), table(2, 5), table(5, 17)]),
        ("players[1].symbol", &["X", ".", "ab", "\u{1B}", &long].map(|it| second(it, ""))),
        ("players[1].user_id", &[second("O", &long[..129])]),
        ("game_id", &["a b", "é", "a\n", &long[..65], &long].map(classic)),
        ("move_timeout", &[timeout(0, 0), timeout(-1, 0), timeout(2_592_000, 1), timeout(1, -1)]),
    ];
    for (field, requests) in cases {
        for request in requests {
            invalid(client.create_game(request.clone()).await, field);
        }
    }
    for other in [size(4), length(2), first(2), second("#", ""), second("O", "u"), timeout(9, 0)] {
        let result = client.create_game(other).await;
        let about = refused(result, Code::AlreadyExists, "GAME_ALREADY_EXISTS", "other settings");
        assert_eq!(about["game_id"], "g");
    }
    assert_eq!(database.number("SELECT count(*) FROM events").await, 1);

    let mut largest = CreateGameRequest { game_id: long[..64].into(), ..table(100, 16) };
    largest.players[0].user_id = long[..128].into();
    assert_eq!(create(&mut client, largest).await.cells.len(), 10_000);
}

#[tokio::test]
async fn a_refused_move_gets_the_first_error_that_applies_and_writes_nothing() {
    use Code::{Aborted, FailedPrecondition as Failed, InvalidArgument as Invalid};
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    play(&mut client, "g", &[(0, 0), (1, 1)]).await;
    create(&mut client, classic("won")).await;
    play(&mut client, "won", EXAMPLES[0].1).await;
    let players = vec![Player::default(); 3];
    create(&mut client, CreateGameRequest { players, ..classic("three") }).await;
    client
        .resign(ResignRequest { game_id: "three".into(), player: 2, expected_version: None })
        .await
        .unwrap();
    let events = database.number("SELECT count(*) FROM events").await;
    let at = |version, request| MoveRequest { expected_version: Some(version), ..request };

    for (field, request) in [
        ("game_id", mark("", 0, 0, 1)),
        ("row", MoveRequest { row: None, ..mark("missing", 0, 0, 1) }),
        ("col", MoveRequest { col: None, ..mark("missing", 0, 0, 1) }),
        ("player", mark("missing", 0, 0, 0)),
        ("expected_version", at(-1, mark("missing", 0, 0, 1))),
    ] {
        invalid(client.r#move(request).await, field);
    }
    let missing = client.r#move(mark("missing", -1, 0, 99)).await;
    assert_eq!(refused(missing, Code::NotFound, "GAME_NOT_FOUND", "missing")["game_id"], "missing");

    // Most of these also break the rules of the rows below them.
    for (request, code, reason, says) in [
        (at(1, mark("won", 3, 0, 9)), Invalid, "OUT_OF_BOUNDS", "(3, 0)"),
        (mark("g", 0, -1, 1), Invalid, "OUT_OF_BOUNDS", "0 to 2"),
        (mark("g", 256, i32::MIN, 1), Invalid, "OUT_OF_BOUNDS", "256"),
        (at(1, mark("won", 0, 0, 3)), Invalid, "UNKNOWN_PLAYER", "1 to 2"),
        (mark("g", 2, 2, -1), Invalid, "UNKNOWN_PLAYER", "player -1"),
        (mark("g", 2, 2, 257), Invalid, "UNKNOWN_PLAYER", "player 257"),
        (at(1, mark("won", 0, 0, 2)), Aborted, "VERSION_MISMATCH", "version 6"),
        (at(0, mark("g", 2, 2, 1)), Aborted, "VERSION_MISMATCH", "version 3"),
        (at(i32::MAX, mark("g", 2, 2, 1)), Aborted, "VERSION_MISMATCH", "version 3"),
        (at(6, mark("won", 0, 0, 1)), Failed, "GAME_OVER", "player 1 (X) won"),
        (mark("three", 0, 0, 2), Failed, "PLAYER_ELIMINATED", "player 2"),
        (mark("g", 0, 0, 2), Failed, "NOT_YOUR_TURN", "player 1 (X)"),
        (mark("g", 1, 1, 1), Failed, "CELL_OCCUPIED", "cell (1, 1) is taken by player 2 (O)"),
    ] {
        let game = get(&mut client, &request.game_id).await.unwrap();
        let about = refused(client.r#move(request).await, code, reason, says);
        assert_eq!(
            [&about["game_id"], &about["version"]],
            [&game.game_id, &game.version.to_string()]
        );
        let next_player = (game.next_player != 0).then(|| game.next_player.to_string());
        assert_eq!(about.get("next_player"), next_player.as_ref());
        assert_eq!(get(&mut client, &game.game_id).await.unwrap(), game);
    }
    assert_eq!(database.number("SELECT count(*) FROM events").await, events);
}

#[tokio::test]
async fn reading_a_game_or_version_that_does_not_exist_says_which() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    let at = |id: &str, version| GetGameRequest { game_id: id.into(), version: Some(version) };
    invalid(get(&mut client, "").await, "game_id");
    invalid(client.get_game(at("missing", 0)).await, "version");
    let other_case = client.get_game(at("G", 9)).await;
    assert_eq!(refused(other_case, Code::NotFound, "GAME_NOT_FOUND", "G")["game_id"], "G");
    for version in [2, i32::MAX] {
        let ahead = client.get_game(at("g", version)).await;
        assert_eq!(refused(ahead, Code::OutOfRange, "CURSOR_AHEAD", "version 1")["version"], "1");
    }
}
