//! The real binary, as a child process on a free port.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, ExitStatus, Output, Stdio},
    sync::{Arc, Mutex},
};

use tonic::transport::Channel;

use super::{Client, Database, eventually};

pub struct Server {
    /// Such as `http://127.0.0.1:40001`.
    pub url: String,
    child: Child,
    log: Arc<Mutex<String>>,
}

/// The binary, with none of this environment's settings.
pub fn tictactoe() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tictactoe"));
    for (name, _) in std::env::vars() {
        if name.starts_with("TICTACTOE_") || name.starts_with("OTEL_") {
            command.env_remove(name);
        }
    }
    command
}

/// Runs a subcommand to its end.
pub fn run(args: &[&str]) -> Output {
    tictactoe().args(args).output().unwrap()
}

pub fn signal(pid: u32, name: &str) {
    let kill = format!("kill -{name} {pid}");
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

impl Server {
    pub async fn start(database: &Database, flags: &[&str]) -> Self {
        let mut command = tictactoe();
        command.args(["--database", &database.url]).args(flags);
        Self::spawn(command).await.unwrap()
    }

    /// Waits until it listens. The error is the log of a server that exited instead.
    pub async fn spawn(command: Command) -> Result<Self, String> {
        Self::spawn_until(command, "listening on ").await
    }

    /// Waits until its log has these words before its URL.
    pub async fn spawn_until(mut command: Command, words: &str) -> Result<Self, String> {
        let command = command.env("TICTACTOE_LISTEN", "127.0.0.1:0").stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let log = Arc::new(Mutex::new(String::new()));
        let (lines, sink) = (BufReader::new(child.stderr.take().unwrap()).lines(), log.clone());
        let reader = std::thread::spawn(move || {
            lines.map_while(Result::ok).for_each(|line| sink.lock().unwrap().extend([&line, "\n"]));
        });
        let mut server = Self { url: String::new(), child, log };
        server.url = eventually(words, async || {
            let (has_ended, log) = (reader.is_finished(), server.log());
            let url = log.split_once(words).and_then(|(_, rest)| rest.split(' ').next());
            url.map(|url| Ok(url.to_owned())).or_else(|| has_ended.then(|| Err(log.clone())))
        })
        .await?;
        Ok(server)
    }

    /// A new connection, without TLS.
    /// A call that is never answered fails its test, and does not hang it.
    pub async fn channel(&self) -> Channel {
        let endpoint = Channel::from_shared(self.url.clone()).unwrap();
        endpoint.timeout(super::PATIENCE).connect().await.unwrap()
    }

    pub async fn client(&self) -> Client {
        Client::new(self.channel().await)
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub async fn await_log(&self, words: &str) {
        eventually(words, async || self.log().contains(words).then_some(())).await;
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal by its name, such as `TERM`.
    pub fn signal(&self, name: &str) {
        signal(self.pid(), name);
    }

    pub async fn exit_status(&mut self) -> ExitStatus {
        eventually("the server to exit", async || self.child.try_wait().unwrap()).await
    }

    /// SIGTERM, which must end in exit 0.
    pub async fn stop(mut self) {
        self.signal("TERM");
        assert!(self.exit_status().await.success(), "{}", self.log());
    }

    /// `kill -9`.
    pub fn kill(self) {}
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("log of {}:\n{}", self.url, self.log());
        }
    }
}
