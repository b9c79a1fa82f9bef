//! Runs an engine as a child process, which never outlives this one.

use std::{
    future::ready,
    io,
    process::{ExitStatus, Stdio},
    str::FromStr,
    time::Duration,
};

use anyhow::Context;
use bytes::BytesMut;
use futures_util::StreamExt;
use tokio::{
    io::AsyncWriteExt,
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    task::JoinHandle,
    time::{Instant, timeout, timeout_at},
};

use super::{
    lines::{LineReader, lines},
    protocol::{EngineAnswer, ManagerRequest},
};

/// How long an engine gets to exit, once it was told to end or has closed its output.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);
/// The most lines of an engine's standard error that are passed on. The rest are dropped.
const MAX_STDERR_LINES: usize = 50;
/// The variables that an engine does not inherit. It may be anyone's program, and with the key it
/// could declare itself the winner.
const SECRET_VARIABLES: [&str; 6] = [
    "TICTACTOE_API_KEY",
    "TICTACTOE_API_KEY_FILE",
    "TICTACTOE_TOKEN",
    "TICTACTOE_TLS_CLIENT_KEY",
    "TICTACTOE_DATABASE",
    "PGPASSWORD",
];

/// The command that starts an engine, split into words as a shell would split it.
#[derive(Clone)]
pub(crate) struct EngineCommand {
    /// The command as the user typed it.
    pub line: String,
    path: String,
    arguments: Vec<String>,
}

/// An engine's child process, and the pipes to it.
pub(super) struct EngineProcess {
    child: Child,
    input: ChildStdin,
    /// The requests that have not been written to the engine's input yet.
    unsent: BytesMut,
    output: LineReader<ChildStdout>,
    /// The task that reads the engine's standard error.
    stderr_relay: JoinHandle<()>,
    /// The process that kills the engine if this one dies. See `spawn_guard`.
    guard: Option<Child>,
    /// When to stop waiting for the engine to exit. It is set at the first sign of the engine's
    /// end, so that a wait that is cancelled does not start over.
    exit_deadline: Option<Instant>,
}

impl FromStr for EngineCommand {
    type Err = &'static str;

    fn from_str(line: &str) -> Result<Self, Self::Err> {
        let mut words = shlex::split(line).ok_or("has a quote that is not closed")?.into_iter();
        let path = words.next().ok_or("names no program")?;
        Ok(Self { line: line.into(), path, arguments: words.collect() })
    }
}

impl EngineProcess {
    /// Starts an engine. `on_stderr` is called with the first lines of its standard error.
    pub fn spawn(
        program: &EngineCommand,
        on_stderr: impl Fn(&str) + Send + 'static,
    ) -> anyhow::Result<Self> {
        let mut command = Command::new(&program.path);
        command.args(&program.arguments).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        for name in SECRET_VARIABLES {
            command.env_remove(name);
        }
        let guard = spawn_guard(&mut command).context("cannot start the guard of an engine")?;
        let mut child =
            command.spawn().with_context(|| format!("cannot start {:?}", program.path))?;
        let no_pipe = "an engine has no pipe";
        Ok(Self {
            input: child.stdin.take().context(no_pipe)?,
            unsent: BytesMut::new(),
            output: lines(child.stdout.take().context(no_pipe)?),
            stderr_relay: tokio::spawn(relay_stderr(
                child.stderr.take().context(no_pipe)?,
                on_stderr,
            )),
            child,
            guard,
            exit_deadline: None,
        })
    }

    /// Queues a request. The next call of `answer` or `stop` writes it.
    pub fn send(&mut self, request: ManagerRequest) {
        self.unsent.extend_from_slice(format!("{request}\r\n").as_bytes());
    }

    /// Writes the queued requests, and waits for an answer. It fails if the engine's output ends,
    /// with the exit status if the engine has exited too. It is cancel-safe.
    pub async fn answer(&mut self) -> Result<EngineAnswer, Option<ExitStatus>> {
        self.flush().await;
        loop {
            // Yield now and then, so that endless output cannot hold up the other games.
            tokio::task::coop::consume_budget().await;
            let line = tokio::select! {
                biased;
                line = self.output.next() => line,
                // The engine has exited, but a program that it started may hold its output open.
                _ = self.child.wait() => {
                    timeout_at(self.exit_deadline(), self.output.next()).await.ok().flatten()
                }
            };
            let Some(Ok(line)) = line else { return Err(self.exit_status().await) };
            if let Some(answer) = EngineAnswer::parse(&line) {
                return Ok(answer);
            }
        }
    }

    /// Asks the engine to exit, and kills it if it does not.
    pub async fn stop(mut self) {
        self.send(ManagerRequest::End);
        let _ = timeout(EXIT_TIMEOUT, self.flush()).await;
        self.exit_status().await;
        // `kill` and `wait` fail only if the process is gone already.
        let _ = self.child.kill().await;
        if let Some(mut guard) = self.guard {
            // `wait` closes the guard's input, so the guard kills whatever the engine started.
            let _ = guard.wait().await;
        }
        let _ = timeout(EXIT_TIMEOUT, self.stderr_relay).await;
    }

    /// Writes the queued requests. An error is ignored: an engine that takes no more input has
    /// exited or hangs, and reading its answer shows which.
    async fn flush(&mut self) {
        let _ = self.input.write_all_buf(&mut self.unsent).await;
    }

    /// Waits for the engine to exit. `None` if it has not by the exit deadline.
    async fn exit_status(&mut self) -> Option<ExitStatus> {
        timeout_at(self.exit_deadline(), self.child.wait()).await.ok()?.ok()
    }

    fn exit_deadline(&mut self) -> Instant {
        *self.exit_deadline.get_or_insert_with(|| Instant::now() + EXIT_TIMEOUT)
    }
}

/// Starts a guard: a shell that leads a new process group, which the engine will join. Ctrl-C in
/// the terminal does not reach that group. The guard kills the group when its input from this
/// process closes, which happens even after `kill -9`.
#[cfg(unix)]
fn spawn_guard(engine: &mut Command) -> io::Result<Option<Child>> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "trap '' HUP INT TERM; read -r line; kill -s KILL 0"]).process_group(0);
    let guard =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    engine.process_group(guard.id().map_or(0, u32::cast_signed));
    Ok(Some(guard))
}

#[cfg(not(unix))]
fn spawn_guard(_: &mut Command) -> io::Result<Option<Child>> {
    Ok(None)
}

/// Passes on the first lines that are not empty, and then drains the pipe so that the engine never
/// blocks on it.
async fn relay_stderr(stderr: ChildStderr, on_stderr: impl Fn(&str)) {
    let mut lines = lines(stderr);
    let not_empty =
        lines.by_ref().map(Result::unwrap_or_default).filter(|line| ready(!line.is_empty()));
    let mut first = not_empty.take(MAX_STDERR_LINES);
    while let Some(line) = first.next().await {
        on_stderr(&line);
    }
    let _ = tokio::io::copy(&mut lines.into_inner(), &mut tokio::io::sink()).await;
}
