//! The subcommands that work on a database.

use std::{fs, process::Output};

use super::{Client, Database, proto::ListGamesRequest, tictactoe};

/// An export with every kind of event, and a gap that a restore left.
pub const EXPORT: &str = include_str!("../../fixtures/v1/export.jsonl");

pub fn on(database: &Database, args: &[&str]) -> Output {
    tictactoe().args(args).args(["--database", &database.url]).output().unwrap()
}

pub fn import(database: &Database, text: impl AsRef<[u8]>) -> Output {
    let file = database.folder.path().join("input.jsonl");
    fs::write(&file, text).unwrap();
    let input = fs::File::open(file).unwrap();
    tictactoe().args(["import", "--database", &database.url]).stdin(input).output().unwrap()
}

/// The standard output of a command that must have worked.
#[track_caller]
pub fn succeeds(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn fails(output: Output, words: &str) {
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.code() == Some(1) && said.contains(words), "no {words:?} in {said:?}");
}

#[track_caller]
pub fn assert_sound(database: &Database) {
    assert!(succeeds(on(database, &["verify"])).starts_with("sound"));
}

/// The ids on the first page of all games.
pub async fn listed(client: &mut Client) -> Vec<String> {
    let page = client.list_games(ListGamesRequest::default()).await.unwrap().into_inner();
    page.games.into_iter().map(|game| game.game_id).collect()
}

/// `verify` and `export` migrate a copy of an older SQLite file, but on PostgreSQL they ask for
/// this.
pub fn migrate_if_postgres(database: &Database) {
    if database.url.starts_with("postgres") {
        succeeds(on(database, &["migrate"]));
    }
}
