//! An engine's process, which never outlives this one.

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

/// For an engine that was told to end, or that has closed its output.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);
/// Of its standard error. The rest is dropped.
const MAX_STDERR_LINES: usize = 50;
/// An engine may be anyone's program, and with the key it could declare itself the winner.
const SECRET_VARIABLES: [&str; 6] = [
    "TICTACTOE_API_KEY",
    "TICTACTOE_API_KEY_FILE",
    "TICTACTOE_TOKEN",
    "TICTACTOE_TLS_CLIENT_KEY",
    "TICTACTOE_DATABASE",
    "PGPASSWORD",
];

/// A command line, split as a shell would split it.
#[derive(Clone)]
pub(crate) struct EngineCommand {
    /// As it was typed.
    pub line: String,
    path: String,
    arguments: Vec<String>,
}

pub(super) struct EngineProcess {
    child: Child,
    input: ChildStdin,
    /// Requests that the engine has not taken yet.
    unsent: BytesMut,
    output: LineReader<ChildStdout>,
    stderr_relay: JoinHandle<()>,
    guard: Option<Child>,
    /// Set at the first sign of its end, so that a wait that is cancelled does not begin afresh.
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
    /// `on_stderr` gets the first lines of its standard error.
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
        let guard = guard(&mut command).context("cannot start the guard of an engine")?;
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

    /// It goes out with the next `answer`.
    pub fn send(&mut self, request: ManagerRequest) {
        self.unsent.extend_from_slice(format!("{request}\r\n").as_bytes());
    }

    /// The error has the exit status of an engine that has ended. It is safe to cancel.
    pub async fn answer(&mut self) -> Result<EngineAnswer, Option<ExitStatus>> {
        self.flush().await;
        loop {
            // Endless output must not hold up the other games.
            tokio::task::coop::consume_budget().await;
            let line = tokio::select! {
                biased;
                line = self.output.next() => line,
                // A program that it started may be holding the output open.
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

    /// Asks it to end, and then ends it.
    pub async fn stop(mut self) {
        self.send(ManagerRequest::End);
        let _ = timeout(EXIT_TIMEOUT, self.flush()).await;
        self.exit_status().await;
        // Each of these fails only if the process is gone already.
        let _ = self.child.kill().await;
        if let Some(mut guard) = self.guard {
            // Waiting closes its input.
            let _ = guard.wait().await;
        }
        let _ = timeout(EXIT_TIMEOUT, self.stderr_relay).await;
    }

    /// An engine that takes no more input has ended or hangs, and reading its answer shows which.
    async fn flush(&mut self) {
        let _ = self.input.write_all_buf(&mut self.unsent).await;
    }

    async fn exit_status(&mut self) -> Option<ExitStatus> {
        timeout_at(self.exit_deadline(), self.child.wait()).await.ok()?.ok()
    }

    fn exit_deadline(&mut self) -> Instant {
        *self.exit_deadline.get_or_insert_with(|| Instant::now() + EXIT_TIMEOUT)
    }
}

/// Gives the engine a process group of its own, which Ctrl-C in the terminal does not reach. The
/// group's leader kills it when a pipe from this process closes, as it does even after `kill -9`.
#[cfg(unix)]
fn guard(engine: &mut Command) -> io::Result<Option<Child>> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "trap '' HUP INT TERM; read -r line; kill -s KILL 0"]).process_group(0);
    let guard =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    engine.process_group(guard.id().map_or(0, u32::cast_signed));
    Ok(Some(guard))
}

#[cfg(not(unix))]
fn guard(_: &mut Command) -> io::Result<Option<Child>> {
    Ok(None)
}

async fn relay_stderr(errors: ChildStderr, on_stderr: impl Fn(&str)) {
    let mut lines = lines(errors);
    let said = lines.by_ref().map(Result::unwrap_or_default).filter(|line| ready(!line.is_empty()));
    let mut first = said.take(MAX_STDERR_LINES);
    while let Some(line) = first.next().await {
        on_stderr(&line);
    }
    let _ = tokio::io::copy(&mut lines.into_inner(), &mut tokio::io::sink()).await;
}
