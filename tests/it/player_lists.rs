//! The filters of a player's lists, in `ListGames` and in the terminal.

use prost_types::Timestamp;

use crate::support::{proto::*, rulings::*, streams::*, terminal::Terminal, *};

fn of(user: &str) -> ListGamesRequest {
    ListGamesRequest { user_id: Some(user.into()), ..Default::default() }
}

fn on_turn(user: &str) -> ListGamesRequest {
    ListGamesRequest { on_turn: true, ..of(user) }
}

fn against(user: &str, opponent: &str) -> ListGamesRequest {
    ListGamesRequest { opponent_user_id: opponent.into(), ..of(user) }
}

/// The ids of all pages, of which only the last may have fewer than two games.
async fn ids(client: &mut Client, request: ListGamesRequest) -> String {
    let mut request = ListGamesRequest { page_size: 2, ..request };
    let mut ids = Vec::new();
    loop {
        let page = client.list_games(request.clone()).await.unwrap().into_inner();
        assert!(page.games.len() == 2 || page.next_page_token.is_empty(), "{page:?}");
        assert!(!page.games.is_empty() || request.page_token.is_empty());
        ids.extend(page.games.into_iter().map(|game| game.game_id));
        if page.next_page_token.is_empty() {
            return ids.join(" ");
        }
        request.page_token = page.next_page_token;
    }
}

/// Returns when the games `paused` and `won` were created.
async fn create_games(client: &mut Client) -> [Option<Timestamp>; 2] {
    let mut times = Vec::new();
    for (id, users) in [
        ("new", ["ann", "bo"]),
        ("moved", ["ann", "cy"]),
        ("paused", ["ann", "bo"]),
        ("second", ["cy", "ann"]),
        ("won", ["ann", "bo"]),
        ("aborted", ["bo", "cy"]),
        ("alone", ["ann", "ann"]),
    ] {
        times.push(create(client, between(id, &users)).await.create_time);
    }
    for (id, moves) in [("moved", 1), ("second", 1), ("won", 5), ("alone", 1)] {
        play(client, id, &WIN[..moves]).await;
    }
    rule(client, "paused", PAUSE).await.unwrap();
    abort(client, "aborted").await.unwrap();
    [times[2], times[4]]
}

#[tokio::test]
async fn the_filters_combine_and_hold_through_a_crash_and_with_no_cache() {
    let database = Database::new().await;
    let mut server = Server::start(&database, &[]).await;
    let [created_after, created_before] = create_games(&mut server.client().await).await;
    let just_after =
        |time: Option<Timestamp>| time.map(|time| Timestamp { nanos: time.nanos + 1, ..time });
    let all = ListGamesRequest::default;
    for _ in 0..2 {
        let mut client = server.client().await;
        for (request, expected) in [
            (on_turn("ann"), "alone second new"),
            (on_turn("cy"), "moved"),
            (on_turn("bo"), ""),
            (against("ann", "bo"), "won paused new"),
            (against("ann", "ann"), "alone"),
            (against("ann", "nobody"), ""),
            (
                ListGamesRequest { on_turn: true, with_boards: true, ..against("ann", "cy") },
                "second",
            ),
            (ListGamesRequest { finished: true, ..all() }, "aborted won"),
            (ListGamesRequest { finished: true, ..against("cy", "bo") }, "aborted"),
            (ListGamesRequest { finished: true, ..on_turn("ann") }, ""),
            (ListGamesRequest { status: GameStatus::Won.into(), ..on_turn("ann") }, ""),
            (ListGamesRequest { labels: labels(&[("cup", "1")]), ..on_turn("ann") }, ""),
            (ListGamesRequest { created_after, created_before, ..all() }, "second paused"),
            (ListGamesRequest { created_after, ..on_turn("ann") }, "alone second"),
            (ListGamesRequest { created_before, ..of("bo") }, "paused new"),
            (
                ListGamesRequest {
                    created_after: just_after(created_after),
                    created_before,
                    ..all()
                },
                "second",
            ),
            (
                ListGamesRequest { created_before: just_after(created_before), ..of("bo") },
                "won paused new",
            ),
        ] {
            assert_eq!(ids(&mut client, request.clone()).await, expected, "{request:?}");
        }
        server.kill();
        server = Server::start(&database, &["--cache-size", "0"]).await;
    }
}

#[tokio::test]
async fn the_turn_is_never_stale_and_a_page_reaches_past_any_number_of_other_games() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, between("g", &["ann", "bo"])).await;
    create_all(&mut client, vec![between("", &["cy", "ann"]); 2500]).await;
    for (&(row, col), (player, user)) in WIN.iter().zip([(1, "ann"), (2, "bo")].into_iter().cycle())
    {
        assert_eq!(ids(&mut client, on_turn(user)).await, "g");
        client.r#move(mark("g", row, col, player)).await.unwrap();
        assert_eq!(ids(&mut client, on_turn(user)).await, "");
    }
}

#[tokio::test]
async fn a_bad_filter_is_refused_by_name_and_a_page_token_is_bound_to_its_filters() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let [earlier, later] = create_games(&mut client).await;
    let first = client.list_games(ListGamesRequest { page_size: 1, ..of("ann") }).await.unwrap();
    let second = ListGamesRequest { page_token: first.into_inner().next_page_token, ..of("ann") };
    let time = |seconds, nanos| Some(Timestamp { seconds, nanos });
    let all = ListGamesRequest::default;
    for (request, name) in [
        (ListGamesRequest { on_turn: true, ..all() }, "on_turn"),
        (ListGamesRequest { opponent_user_id: "bo".into(), ..all() }, "opponent_user_id"),
        (against("ann", &"b".repeat(129)), "opponent_user_id"),
        (ListGamesRequest { finished: true, status: GameStatus::Won.into(), ..all() }, "finished"),
        (
            ListGamesRequest { created_after: later, created_before: earlier, ..all() },
            "created_after",
        ),
        (ListGamesRequest { created_after: time(i64::MAX, 0), ..all() }, "created_after"),
        (ListGamesRequest { created_before: time(0, -1), ..all() }, "created_before"),
        (ListGamesRequest { on_turn: true, ..second.clone() }, "page_token"),
        (ListGamesRequest { finished: true, ..second.clone() }, "page_token"),
        (ListGamesRequest { opponent_user_id: "bo".into(), ..second.clone() }, "page_token"),
        (ListGamesRequest { created_after: earlier, ..second.clone() }, "page_token"),
        (ListGamesRequest { created_before: later, ..second.clone() }, "page_token"),
    ] {
        assert_eq!(field(client.list_games(request).await), name);
    }
}

#[tokio::test]
async fn list_and_records_take_the_filters_and_list_prints_json() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let [paused, won] = create_games(&mut client).await.map(Option::unwrap);
    let list = async |flags: &str| {
        let output = Terminal::open(&server, &format!("list --json {flags}")).exits(0).await;
        assert!(!output.contains(['\u{9b}', '\u{202e}']));
        serde_json::from_str::<Vec<serde_json::Value>>(&output).unwrap()
    };
    for (flags, expected) in [
        ("--user ann --on-turn --opponent cy", "second"),
        ("--finished", "aborted won"),
        (&format!("--created-after {paused} --created-before {won}"), "second paused"),
        ("--created-before 2001-01-01", ""),
        ("--user cy --created-after '2001-01-01 18:00:00+01:00'", "aborted second moved"),
    ] {
        let games = list(flags).await;
        let ids = Vec::from_iter(games.iter().map(|game| game["gameId"].as_str().unwrap()));
        assert_eq!(ids.join(" "), expected, "{flags}");
    }
    let hostile = "\u{9b}2J\u{202e}\"";
    create(&mut client, between("hostile", &[hostile, "di"])).await;
    assert_eq!(list("--user di").await[0]["players"][0]["userId"], hostile);

    let records =
        Terminal::open(&server, "records --user bo --opponent ann --finished").exits(0).await;
    let rows = Vec::from_iter(records.lines().skip(1));
    assert!(
        rows.len() == WIN.len() && rows.iter().all(|row| row.starts_with("\"won\",")),
        "{records}"
    );
    for (flags, says) in [
        ("--on-turn", "--user"),
        ("--user ann --opponent ''", "--opponent"),
        ("--finished --status won", "cannot be used with"),
        ("--created-after 01/02/2026", "such as 2026-03-01"),
    ] {
        let said = Terminal::open(&server, &format!("list {flags}")).exits(2).await;
        assert!(said.contains(says), "{said}");
    }
}
