//! `ListGames` and `ListEvents`: filters, pages and the size of replies.

use prost::Message;

use crate::support::{proto::*, streams::*, *};

fn filter(status: GameStatus, user: Option<&str>, page_size: i32) -> ListGamesRequest {
    let user_id = user.map(String::from);
    ListGamesRequest { status: status.into(), user_id, page_size, ..Default::default() }
}

async fn page(client: &mut Client, request: &ListGamesRequest) -> ListGamesResponse {
    client.list_games(request.clone()).await.unwrap().into_inner()
}

/// The ids on this page and all later ones.
async fn ids(client: &mut Client, mut request: ListGamesRequest) -> Vec<String> {
    let mut ids = Vec::new();
    loop {
        let page = page(client, &request).await;
        assert!(page.encoded_len() <= 1 << 20);
        ids.extend(page.games.into_iter().map(|game| game.game_id));
        if page.next_page_token.is_empty() {
            return ids;
        }
        request.page_token = page.next_page_token;
    }
}

#[tokio::test]
async fn lists_filter_by_status_and_user_and_show_every_acknowledged_write() {
    use GameStatus::*;
    let database = Database::new().await;
    let mut server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let games = [
        between("won", &["ann", "bo"]),
        between("drawn", &["bo", "cy"]),
        between("aborted", &["ann", "cy"]),
        between("open", &["ann", "ann"]),
    ];
    create_all(&mut client, games).await;
    play(&mut client, "won", &WIN).await;
    let draw = [(0, 0), (0, 1), (0, 2), (1, 1), (1, 0), (1, 2), (2, 1), (2, 0), (2, 2)];
    play(&mut client, "drawn", &draw).await;
    abort(&mut client, "aborted").await.unwrap();
    play(&mut client, "open", &WIN[..3]).await;

    for restarts in [true, false] {
        for (status, user, expected) in [
            (Unspecified, None, &["open", "aborted", "drawn", "won"][..]),
            (InProgress, None, &["open"]),
            (Won, None, &["won"]),
            (Draw, None, &["drawn"]),
            (Aborted, None, &["aborted"]),
            (Unspecified, Some("ann"), &["open", "aborted", "won"]),
            (InProgress, Some("ann"), &["open"]),
            (Draw, Some("bo"), &["drawn"]),
            (InProgress, Some("bo"), &[]),
            (Unspecified, Some("nobody"), &[]),
        ] {
            assert_eq!(ids(&mut client, filter(status, user, 2)).await, expected);
        }
        let whole = get(&mut client, "open").await.unwrap();
        let listed = page(&mut client, &filter(InProgress, None, 0)).await.games;
        assert_eq!(listed, [Game { cells: Vec::new(), board: Vec::new(), ..whole }]);
        if restarts {
            server.kill();
            server = Server::start(&database, &["--cache-size", "0"]).await;
            client = server.client().await;
        }
    }
}

#[tokio::test]
async fn a_user_id_is_only_text_and_matches_only_itself() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let users = [
        "a",
        "A",
        "a ",
        "a\0",
        "a\0b",
        "\0",
        r"\0",
        r"\\0",
        "\\",
        "\\\0",
        "%",
        "_",
        "a%",
        "'",
        "\"",
        "' OR ''='",
        "$1",
        "{list}",
        "NULL",
        "\u{e9}",
        "e\u{301}",
    ];
    let games = users.iter().enumerate().map(|(at, user)| between(&format!("g{at}"), &[user, ""]));
    create_all(&mut client, games).await;
    server.kill();

    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    for (at, user) in users.into_iter().enumerate() {
        let games = page(&mut client, &filter(GameStatus::Unspecified, Some(user), 0)).await.games;
        let found: Vec<_> =
            games.iter().map(|it| (&*it.game_id, &*it.players[0].user_id)).collect();
        assert_eq!(found, [(&*format!("g{at}"), user)]);
    }
}

#[tokio::test]
async fn pages_neither_repeat_nor_skip_while_games_come_and_go() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create_all(&mut client, (0..10).map(|at| classic(&format!("g{at}")))).await;
    let (mut request, mut seen) = (filter(GameStatus::Unspecified, None, 3), Vec::new());
    for _ in 0..4 {
        let page = page(&mut client, &request).await;
        seen.extend(page.games.into_iter().map(|game| game.game_id));
        request.page_token = page.next_page_token;
        create(&mut client, classic("")).await;
        delete(&mut client, seen.last().unwrap()).await.unwrap();
    }
    assert_eq!(seen, (0..10).rev().map(|at| format!("g{at}")).collect::<Vec<_>>());
    assert_eq!(request.page_token, "");
}

#[tokio::test]
async fn a_bad_token_or_filter_is_an_invalid_field() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create_all(&mut client, [classic("a"), classic("b")]).await;
    let all = filter(GameStatus::Unspecified, None, 1);
    let token = page(&mut client, &all).await.next_page_token;
    let with = |token: &str| ListGamesRequest { page_token: token.into(), ..all.clone() };
    assert_eq!(ids(&mut client, with(&token)).await, ["a"]);
    for request in [
        with("nonsense"),
        with("1234567\u{e9}1"),
        with(&format!("{token}0")),
        with(&token[1..]),
        ListGamesRequest { status: GameStatus::Won.into(), ..with(&token) },
        ListGamesRequest { user_id: Some("ann".into()), ..with(&token) },
        ListGamesRequest { user_id: Some(String::new()), ..with("") },
        ListGamesRequest { status: 99, ..with("") },
        ListGamesRequest { page_size: -1, ..with("") },
    ] {
        let refusal = reason(client.list_games(request.clone()).await);
        assert_eq!(refusal, "INVALID_FIELD", "{request:?}");
    }
}

#[tokio::test]
async fn pages_of_the_largest_games_end_at_one_mebibyte() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create_all(&mut client, (0..350).map(largest)).await;
    let request = filter(GameStatus::Unspecified, None, 1000);
    assert!((250..350).contains(&page(&mut client, &request).await.games.len()));
    let newest_first: Vec<_> = (0..350).rev().map(|at| largest(at).game_id).collect();
    assert_eq!(ids(&mut client, request).await, newest_first);
    let mut feed = watch_feed(&mut client, 0).await.unwrap();
    assert_eq!(feed_events(&mut feed, 350).await.len(), 350);
}

/// The client here has the default limit of 4 MiB, so every reply that arrives fits it.
#[tokio::test]
async fn the_largest_game_and_all_its_events_reach_a_default_client() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let game = create(&mut client, largest(0)).await;
    assert_eq!(game.players[0].symbol.len(), 64);
    let id = game.game_id;
    let moves: Vec<_> = (0..10_000).map(|at| mark(&id, at / 100, at % 100, at % 16 + 1)).collect();
    for moves in moves.chunks(4096) {
        play_all(&mut client, moves.to_vec()).await;
    }
    let game = get(&mut client, &id).await.unwrap();
    assert_eq!((game.status(), game.cells.len()), (GameStatus::Draw, 10_000));

    let mut versions = Vec::new();
    loop {
        let after_version = versions.last().copied().unwrap_or(0);
        let request = ListEventsRequest { game_id: id.clone(), after_version, page_size: 0 };
        let page = client.list_events(request).await.unwrap().into_inner();
        assert_eq!(page.events.len(), if page.has_more { 1000 } else { 1 });
        versions.extend(page.events.iter().map(|event| event.version));
        if !page.has_more {
            break;
        }
    }
    assert!(versions.into_iter().eq(1..=10_001));
}

#[tokio::test]
async fn events_are_paged_by_version() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    play(&mut client, "g", &WIN).await;
    let after =
        |after_version| ListEventsRequest { game_id: "g".into(), after_version, page_size: 2 };
    for (version, expected, has_more) in
        [(0, &[1, 2][..], true), (3, &[4, 5], true), (4, &[5, 6], false), (6, &[], false)]
    {
        let page = client.list_events(after(version)).await.unwrap().into_inner();
        let versions: Vec<_> = page.events.iter().map(|event| event.version).collect();
        assert_eq!((&versions[..], page.has_more), (expected, has_more));
    }
    assert_eq!(reason(client.list_events(after(7)).await), "CURSOR_AHEAD");
    assert_eq!(reason(client.list_events(after(-1)).await), "INVALID_FIELD");
}

#[tokio::test]
async fn boards_come_with_games_that_are_not_in_memory_and_count_towards_a_page() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let large = |number| CreateGameRequest { size: Some(100), ..classic(&format!("g{number}")) };
    create_all(&mut client, (0..50).map(large)).await;
    play_all(&mut client, (0..50).map(|number| mark(&format!("g{number}"), number, 1, 1))).await;
    server.stop().await;

    let server = Server::start(&database, &["--cache-size", "0"]).await;
    let mut client = server.client().await;
    let mut request = ListGamesRequest { with_boards: true, ..Default::default() };
    let first = client.list_games(request.clone()).await.unwrap().into_inner();
    assert!(first.games.len() < 50 && prost::Message::encoded_len(&first) <= 1 << 20);
    request.page_token = first.next_page_token;
    let rest = client.list_games(request).await.unwrap().into_inner();
    let games = [first.games, rest.games].concat();
    assert_eq!(games.len(), 50);
    for game in games {
        assert_eq!(game, get(&mut client, &game.game_id).await.unwrap());
    }
}
