//! The name behind each ruling, result, abort and deletion.

use serde_json::{Value, json};

use crate::support::{data::*, keys::*, proto::*, streams::*, terminal::Terminal, *};

/// It would clear a terminal, and forge a line of a log.
const HOSTILE_NAME: &str = "ann\u{1b}[2J\n INFO \"x\" '\0\u{202e}";

async fn names_in_feed(server: &Server, secret: &str, count: usize) -> Vec<(String, String)> {
    let request = signed(secret, WatchEventsRequest::default());
    let mut feed = server.client().await.watch_events(request).await.unwrap().into_inner();
    next(&mut feed).await.unwrap();
    let events = feed_events(&mut feed, count).await;
    let named = events.into_iter().filter(|event| !event.by.is_empty());
    named.map(|event| (event.game_id, event.by)).collect()
}

#[tokio::test]
async fn the_name_is_in_the_event_and_one_log_line_and_survives_export_and_import() {
    let database = Database::new().await;
    let keyed = KeyedServer::with_each_role(&database, &["--log-format", "json"]).await;
    for id in ["ruled", "aborted", "nameless", "deleted", "played"] {
        keyed.call(PLAY, "CreateGame", json!({"gameId": id, "labels": {"round": "1"}})).await;
    }
    let arbiter =
        keyed.token(ADMIN, json!({"labels": {"round": "1"}, "arbiter": HOSTILE_NAME})).await;
    let pause = json!({"gameId": "ruled", "ruling": {"pause": {}}, "expectedVersion": 1});
    let overrule = json!({"gameId": "ruled", "ruling": {"overrule": {"winner": 0}}});
    for (secret, method, request, expected) in [
        (PLAY, "Move", json!({"gameId": "played", "player": 1, "row": 0, "col": 0}), "OK"),
        (PLAY, "Resign", json!({"gameId": "played", "player": 1}), "OK"),
        (&arbiter, "Arbitrate", pause.clone(), "OK"),
        // Neither a repeat nor a refusal is an event.
        (ADMIN, "Arbitrate", pause, "OK"),
        (ADMIN, "Arbitrate", overrule.clone(), "GAME_NOT_OVER"),
        (&arbiter, "EndGame", json!({"gameId": "ruled", "winner": 1, "note": "late"}), "OK"),
        (ADMIN, "Arbitrate", overrule, "OK"),
        (PLAY, "AbortGame", json!({"gameId": "aborted"}), "OK"),
        (PLAIN, "AbortGame", json!({"gameId": "nameless"}), "OK"),
        (ADMIN, "DeleteGame", json!({"gameId": "deleted"}), "OK"),
    ] {
        assert_eq!(keyed.call(secret, method, request).await, expected, "{method}");
    }
    let audited = [
        ("ruled", "paused", HOSTILE_NAME),
        ("ruled", "declared", HOSTILE_NAME),
        ("ruled", "overruled", "ops"),
        ("aborted", "aborted", "web"),
        ("nameless", "aborted", ""),
        ("deleted", "deleted", "ops"),
    ];
    keyed.server.await_log(r#""action":"deleted""#).await;
    let log = keyed.server.log();
    let lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let lines = lines.filter(|line| line["message"] == "audit" && line["level"] == "INFO");
    let logged =
        Vec::from_iter(lines.map(|line| json!([line["game_id"], line["action"], line["by"]])));
    assert_eq!(json!(logged), json!(audited));

    let named = audited.iter().filter(|(.., by)| !by.is_empty());
    let named = Vec::from_iter(named.map(|&(id, _, by)| (id.to_owned(), by.to_owned())));
    assert_eq!(names_in_feed(&keyed.server, READ, 12).await, named);
    assert_eq!(database.number("SELECT count(details) FROM events WHERE kind < 5").await, 0);
    assert_sound(&database);

    let export = succeeds(on(&database, &["export"]));
    let copy = Database::new().await;
    let on_a_move = r#""kind":"moved","details":{"no_clocks":true,"by":"ops"}"#;
    fails(import(&copy, export.replace(r#""kind":"moved""#, on_a_move)), "breaks the rules");
    let too_long = format!(r#""by":"{}""#, "a".repeat(65));
    fails(import(&copy, export.replace(r#""by":"web""#, &too_long)), "details.by must be at most");
    succeeds(import(&copy, &export));
    assert_eq!(names_in_feed(&Server::start(&copy, &[]).await, READ, 12).await, named);
}

#[tokio::test]
async fn what_the_server_does_by_itself_has_no_name_and_no_audit_line() {
    let database = Database::new().await;
    let flags = ["--abort-idle", "1s", "--retention", "1s"];
    let keyed = KeyedServer::with_each_role(&database, &flags).await;
    let request = signed(READ, WatchEventsRequest::default());
    let mut feed = keyed.client.clone().watch_events(request).await.unwrap().into_inner();
    next(&mut feed).await.unwrap();
    keyed.call(PLAY, "CreateGame", json!({"gameId": "g"})).await;
    let events = feed_events(&mut feed, 3).await;
    assert!(matches!(events[2].kind, Some(event::Kind::Deleted(_))));
    assert!(events.iter().all(|event| event.by.is_empty()));
    keyed.server.await_log("--retention deleted").await;
    assert!(!keyed.server.log().contains("audit"));
}

#[tokio::test]
async fn a_terminal_and_a_text_log_show_the_name_as_text() {
    let database = Database::new().await;
    let keyed = KeyedServer::with_each_role(&database, &[]).await;
    keyed.call(PLAY, "CreateGame", json!({"gameId": "g", "labels": {"round": "1"}})).await;
    let arbiter =
        keyed.token(ADMIN, json!({"labels": {"round": "1"}, "arbiter": HOSTILE_NAME})).await;
    let terminal = Terminal::open(&keyed.server, &format!("watch g --api-key {READ}"));
    terminal.shows("Game g").await;
    keyed.call(&arbiter, "Arbitrate", json!({"gameId": "g", "ruling": {"pause": {}}})).await;
    keyed.call(PLAY, "AbortGame", json!({"gameId": "g"})).await;
    let shown = terminal.exits(0).await;
    assert!(
        shown.contains(r#"The arbiter ann\u{1b}[2J\n INFO "x" '\u{0}\u{202e} paused"#),
        "{shown}"
    );
    assert!(shown.contains("The game was stopped by web."), "{shown}");
    keyed.server.await_log(r#"audit game_id="g" action="aborted" by="web""#).await;
    let log = keyed.server.log();
    assert!(
        log.contains(r#"by="ann\u{1b}[2J\n INFO"#) && !log.contains(['\u{1b}', '\0', '\u{202e}'])
    );
}
