//! Where the terminal client's credentials go.

use crate::support::{data::*, proto::*, streams::*, *};

const KEY: &str = "a-key-for-this-test-only";

/// Has the finished game `g`. Also returns a token for its first seat.
async fn keyed_server(database: &Database) -> (Server, String) {
    let server = Server::start(database, &["--api-key", KEY]).await;
    let mut client = server.client().await;
    client.create_game(signed(KEY, classic("g"))).await.unwrap();
    let abort = AbortGameRequest { game_id: "g".into(), expected_version: None };
    client.abort_game(signed(KEY, abort)).await.unwrap();
    let seat = IssueTokenRequest { game_id: "g".into(), player: Some(1), ..Default::default() };
    let token = client.issue_token(signed(KEY, seat)).await.unwrap().into_inner().token;
    (server, token)
}

/// The linked server would accept each credential, so its refusal shows that it got none.
#[tokio::test]
async fn a_variables_credential_goes_to_a_links_server_only_if_that_is_the_named_one() {
    let database = Database::sqlite();
    let (server, token) = keyed_server(&database).await;
    let link = format!("{}/#game=g&seat=1", server.url);
    for command in ["watch", "play"] {
        for credential in [("TICTACTOE_API_KEY", KEY), ("TICTACTOE_TOKEN", &token)] {
            let run = |flags: &[&str], variables: &[(&str, &str)]| {
                let mut client = tictactoe();
                client.args([command, &link]).args(flags).envs([credential]);
                client.envs(variables.iter().copied()).output().unwrap()
            };
            let got_none = "this server needs an API key or a token";
            fails(run(&[], &[]), got_none);
            fails(run(&[], &[("TICTACTOE_SERVER", "http://127.0.0.1:1")]), got_none);
            fails(run(&["--server", &server.url.replace("http", "https")], &[]), got_none);
            succeeds(run(&[], &[("TICTACTOE_SERVER", &format!("{}/", server.url))]));
            succeeds(run(&["--server", address(&server)], &[]));
            succeeds(run(&["--api-key", KEY], &[]));
        }
    }
}

#[cfg(unix)]
#[tokio::test]
async fn an_engine_does_not_inherit_the_key() {
    let database = Database::sqlite();
    let (server, _) = keyed_server(&database).await;
    let mut command = tictactoe();
    command.current_dir(&database.folder).env("TICTACTOE_API_KEY", KEY).env("OWN_SETTING", "kept");
    command.args(["play", "--server", &server.url, "--engine", "sh -c 'env > seen'"]);
    command.output().unwrap();
    let seen = std::fs::read_to_string(database.folder.path().join("seen")).unwrap();
    assert!(seen.contains("OWN_SETTING=kept") && !seen.contains(KEY));
}
