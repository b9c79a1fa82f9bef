//! Keys with names and roles, and an arbiter's token. `permissions.rs` has what each may call.

use serde_json::json;

use crate::support::{keys::*, proto::*, streams::*, terminal::Terminal, *};

const DENIED: &str = "NOT_PERMITTED";
const INVALID: &str = "CREDENTIALS_INVALID";

#[tokio::test]
async fn a_bad_key_file_is_refused_with_its_line_and_no_word_of_it_is_quoted() {
    let database = Database::sqlite();
    let file = database.folder.path().join("keys");
    let key = "hunter2-hunter2-hunter2";
    for (line, says) in [
        (format!("{key} role=hunter2"), "must be read, play or admin"),
        (format!("{key} role="), "must be read, play or admin"),
        (format!("{key} role=\"read\""), "must be read, play or admin"),
        (format!("{key} role = read"), "word 2 is unknown"),
        (format!("{key} read"), "word 2 is unknown"),
        (format!("{key} role=read {key}2"), "word 3 is unknown"),
        (format!("{key} name=web tier"), "word 3 is unknown"),
        (format!("{key} name=\"web\""), "has quotes"),
        (format!("{key} name=web,role=read"), "a comma"),
        (format!("{key} name=web;role=read"), "an ="),
        (format!("{key} name="), "1 to 64 bytes"),
        (format!("{key} name={}", "é".repeat(33)), "1 to 64 bytes"),
        (format!("{key} name=a name=b"), "two names"),
        (format!("{key} role=read role=admin"), "two roles"),
        (format!("{key} # role=read"), "a line of its own"),
        (format!("{key},role=read"), "must come first"),
        (format!("{key}, role=read"), "comma"),
        (format!("\"{key}\" role=read"), "in quotes"),
        (format!("role=read {key}"), "must come first"),
        ("name=a-name-of-many-letters role=read".into(), "must come first"),
        (format!("{PLAIN} role=read"), "another name or role"),
    ] {
        std::fs::write(&file, format!("{PLAIN}\n{line}\n")).unwrap();
        let mut command = tictactoe();
        command.args(["--database", &database.url, "--api-key-file"]).arg(&file);
        let log = Server::spawn(command).await.err().expect(&line);
        assert!(log.contains("keys, line 2: ") && log.contains(says), "{line}: {log}");
        assert!(!log.contains("hunter2") && !log.contains(PLAIN), "{log}");
    }
    let with_role = format!("{key} role=read");
    data::fails(
        run(&["--listen", "127.0.0.1:0", "--api-key", &with_role]),
        "only in --api-key-file",
    );
}

#[tokio::test]
async fn a_role_is_read_in_any_order_case_and_spacing() {
    let database = Database::new().await;
    let lines = [
        &*format!("\u{feff}  {READ}\tRole=READ\u{a0}name=feed \r"),
        &format!("{PLAY}   name=web   role=play\r"),
        &format!("{PLAY} role=play name=web"),
    ];
    let keyed = KeyedServer::start(&database, "keys", &lines, &[]).await;
    let game = || json!({"gameId": "g"});
    assert_eq!(keyed.call(READ, "CreateGame", game()).await, DENIED);
    assert_eq!(keyed.call(PLAY, "CreateGame", game()).await, "OK");
    assert_eq!(keyed.call(READ, "GetGame", game()).await, "OK");
    let deletion = signed(PLAY, DeleteGameRequest { game_id: "g".into() });
    let refusal = keyed.client.clone().delete_game(deletion).await.unwrap_err();
    assert_eq!(refusal.message(), "this key has the role play, and this call needs admin");
}

#[cfg(unix)]
#[tokio::test]
async fn a_lower_role_binds_the_key_and_its_tokens_at_once_and_a_bad_reload_changes_nothing() {
    let database = Database::new().await;
    let keyed = KeyedServer::with_each_role(&database, &[]).await;
    keyed.call(PLAY, "CreateGame", json!({"gameId": "g", "labels": {"round": "1"}})).await;
    let seat = keyed.token(PLAY, json!({"gameId": "g", "player": 1})).await;
    let others_seat = keyed.token(PLAIN, json!({"gameId": "g", "player": 1})).await;
    let arbiter = keyed.token(ADMIN, json!({"labels": {"round": "1"}, "arbiter": "ann"})).await;
    let offer =
        async |secret| keyed.call(secret, "OfferDraw", json!({"gameId": "g", "player": 1})).await;
    let resume = json!({"gameId": "g", "ruling": {"resume": {}}});
    let rule = async |secret| keyed.call(secret, "Arbitrate", resume.clone()).await;

    let mistyped = [&*format!("{ADMIN} role=play"), &format!("{PLAY} role=raed")];
    keyed.reload_until(&mistyped, "kept the old API keys").await;
    assert_eq!(
        [offer(PLAY).await, offer(&seat).await, rule(ADMIN).await, rule(&arbiter).await],
        ["OK"; 4]
    );
    assert_eq!([offer(READ).await, rule(PLAY).await], [DENIED; 2]);

    keyed.reload(&[&format!("{ADMIN} role=play"), &format!("{PLAY} role=read"), PLAIN]).await;
    assert_eq!(
        [offer(PLAY).await, offer(&seat).await, rule(ADMIN).await, rule(&arbiter).await],
        [DENIED; 4]
    );
    assert_eq!(offer(&others_seat).await, "OK");
    assert_eq!(keyed.call(&seat, "GetGame", json!({"gameId": "g"})).await, "OK");
}

#[cfg(unix)]
#[tokio::test]
async fn a_token_ends_with_the_keys_of_its_holder_and_an_arbiters_seats_end_with_the_arbiter() {
    let database = Database::new().await;
    let old = format!("{ADMIN} name=ops");
    let new = format!("{PLAIN} name=ops");
    let web = format!("{PLAY} name=web role=play");
    let keyed = KeyedServer::start(&database, "keys", &[&old, &web], &[]).await;
    keyed.call(PLAY, "CreateGame", json!({"gameId": "g", "labels": {"round": "1"}})).await;
    keyed.reload(&[&new, &old, &web]).await;
    let arbiter = keyed.token(ADMIN, json!({"labels": {"round": "1"}, "arbiter": "ann"})).await;
    let mut seats = Vec::new();
    for issuer in [ADMIN, PLAY, &arbiter] {
        seats.push(keyed.token(issuer, json!({"gameId": "g", "player": 1})).await);
    }
    keyed.reload(&[&new]).await;
    assert_eq!(keyed.call(&arbiter, "GetGame", json!({"gameId": "g"})).await, INVALID);
    for (seat, expected) in seats.iter().zip(["OK", INVALID, INVALID]) {
        assert_eq!(keyed.call(seat, "GetGame", json!({"gameId": "g"})).await, expected);
    }
}

#[tokio::test]
async fn an_arbiters_token_needs_a_round_and_a_name_and_its_seats_expire_with_it() {
    let database = Database::new().await;
    let keyed = KeyedServer::with_each_role(&database, &[]).await;
    let issue = async |secret: &str, request| {
        keyed
            .client
            .clone()
            .issue_token(signed(secret, request))
            .await
            .map(|reply| reply.into_inner())
    };
    let for_arbiter = IssueTokenRequest {
        labels: labels(&[("round", "1")]),
        arbiter: "é".repeat(32),
        ttl: seconds(600),
        ..Default::default()
    };
    for (request, name) in [
        (IssueTokenRequest { arbiter: "a".repeat(65), ..for_arbiter.clone() }, "arbiter"),
        (IssueTokenRequest { labels: labels(&[]), ..for_arbiter.clone() }, "arbiter"),
        (IssueTokenRequest { game_id: "g".into(), ..for_arbiter.clone() }, "labels"),
    ] {
        assert_eq!(field(issue(ADMIN, request).await), name);
    }
    let arbiter = issue(ADMIN, for_arbiter).await.unwrap();
    keyed.call(PLAY, "CreateGame", json!({"gameId": "g", "labels": {"round": "1"}})).await;
    let for_seat =
        |ttl| IssueTokenRequest { game_id: "g".into(), player: Some(1), ttl, ..Default::default() };
    let seat = issue(&arbiter.token, for_seat(None)).await.unwrap();
    assert_eq!(seat.expire_time, arbiter.expire_time);
    let brief = issue(&arbiter.token, for_seat(seconds(60))).await.unwrap();
    assert!(since_epoch(brief.expire_time) < since_epoch(arbiter.expire_time));
    let mark = json!({"gameId": "g", "player": 1, "row": 0, "col": 0});
    assert_eq!(keyed.call(&seat.token, "Move", mark).await, "OK");
    let unknown = json!({"gameId": "unknown", "player": 1});
    assert_eq!(keyed.call(&arbiter.token, "IssueToken", unknown).await, DENIED);
}

#[tokio::test]
async fn a_match_refuses_a_play_key_before_it_starts_a_game() {
    let database = Database::new().await;
    let keyed = KeyedServer::with_each_role(&database, &[]).await;
    let command = format!("match cup --size 3 --bot easy --bot medium --api-key {PLAY}");
    let said = Terminal::open(&keyed.server, &command).exits(1).await;
    assert!(said.contains("this key has the role play, and this call needs admin"), "{said}");
    assert_eq!(database.number("SELECT count(*) FROM events").await, 0);
}
