//! A server on the disk and the clock that `disk.c` imitates.

use std::{fs, path::PathBuf, process::Command};

use super::{Database, Server};

pub struct Disk {
    pub database: Database,
    pub root: PathBuf,
}

impl Disk {
    pub fn new() -> Self {
        let mut database = Database::sqlite();
        let root = database.folder.path().canonicalize().unwrap();
        database.url = root.join("live/games.db").display().to_string();
        fs::create_dir(root.join("live")).unwrap();
        fs::create_dir(root.join("synced")).unwrap();
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/support/disk.c");
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", "-pthread", source, "-o"]).arg(root.join("disk.so"));
        assert!(compile.status().unwrap().success());
        Self { database, root }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tictactoe"));
        command.env_clear().env("LD_PRELOAD", self.root.join("disk.so"));
        command.env("TEST_DISK", &self.root).args(args).args(["--database", &self.database.url]);
        command
    }

    pub async fn serve(&self, flags: &[&str]) -> Result<Server, String> {
        Server::spawn(self.command(flags)).await
    }

    /// Makes the fault, `cut` or `fail`, strike at that write or sync from now.
    pub fn arm(&self, fault: &str, calls: usize) {
        fs::write(self.root.join(fault), vec![0; calls]).unwrap();
    }

    /// Whether it struck.
    pub fn disarm(&self, fault: &str) -> bool {
        let calls_left = fs::read(self.root.join(fault)).unwrap().len();
        fs::remove_file(self.root.join(fault)).unwrap();
        calls_left == 0
    }

    pub fn discard_unsynced(&self) {
        let live = self.root.join("live");
        fs::remove_dir_all(&live).unwrap();
        fs::create_dir(&live).unwrap();
        for file in fs::read_dir(self.root.join("synced")).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), live.join(file.file_name())).unwrap();
        }
    }
}
