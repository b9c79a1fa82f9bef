//! Gomocup engines as shell scripts, which note what they hear and which processes they are, and
//! the tables of their matches.

use std::{fs, path::Path};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::eventually;

/// A reply to a request for a move: the next of the cells that the test has listed.
pub const NEXT_LISTED: &str = "echo $1; shift";
/// Thinks until `Workshop::release`.
pub const HELD: &str = "touch asked; until [ -e released ]; do sleep 0.02; done; echo $1; shift";

pub struct Workshop(TempDir);

impl Workshop {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// The command line of an engine with this reply, which gets `cells` as its arguments.
    pub fn engine(&self, name: &str, reply: &str, cells: &str) -> String {
        self.engine_with(name, "", reply, cells)
    }

    /// The same, with arms of a shell's `case` that are tried first on each request.
    pub fn engine_with(&self, name: &str, arms: &str, reply: &str, cells: &str) -> String {
        let folder = self.0.path().display();
        let script = format!(
            r#"cd '{folder}'
            sleep 600 &
            echo $$ $! >> pids
            while read -r line; do
                echo "$line" >> {name}.heard
                case $line in
                    {arms}
                    START*) printf 'Welcome!\rMESSAGE ready\nOK\r' ;;
                    BEGIN* | TURN* | DONE* | PLAY*) {reply} ;;
                    END*) exit ;;
                esac
            done
            sleep 600"#
        );
        format!("sh {} {cells}", self.file(name, script))
    }

    /// A match of two games, each of which its first player wins if ann fills the top row.
    pub fn match_against_bob(&self, ann: &str, flags: &str) -> String {
        let bob = self.engine("bob", NEXT_LISTED, "0,1 1,1 2,1");
        format!("match cup --size 3 --json {flags} --engine 'ann={ann}' --engine 'bob={bob}'")
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    /// Returns its path.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    /// With `|` for each CRLF.
    pub fn heard(&self, name: &str) -> String {
        self.read(&format!("{name}.heard")).replace("\r\n", "|")
    }

    pub async fn until_asked(&self) {
        eventually("a question", async || fs::remove_file(self.0.path().join("asked")).ok()).await;
    }

    pub fn release(&self) {
        self.file("released", "");
    }

    /// Of the engines, and of what they started.
    pub async fn until_no_process_is_left(&self) {
        let pids = self.read("pids");
        for pid in pids.split_whitespace() {
            let state = || fs::read_to_string(Path::new("/proc").join(pid).join("stat"));
            let is_gone = || state().map_or(true, |state| state.contains(") Z "));
            eventually("an engine to end", async || is_gone().then_some(())).await;
        }
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

/// What `match --json` printed.
pub fn summary(text: &str) -> Value {
    serde_json::from_str(text.lines().rfind(|line| line.starts_with('{')).expect(text)).unwrap()
}

/// Each entrant's wins, draws and losses.
pub fn results(text: &str) -> Value {
    columns(text, &["wins", "draws", "losses"])
}

pub fn offences(text: &str) -> Value {
    columns(text, &["crashes", "illegal_moves", "timeouts", "overruns"])
}

fn columns(text: &str, names: &[&str]) -> Value {
    let summary = summary(text);
    let rows = summary["table"].as_array().unwrap().iter();
    let cells = |row: &Value| json!(Vec::from_iter(names.iter().map(|name| &row[name])));
    rows.map(|row| (row["name"].as_str().unwrap(), cells(row))).collect()
}
