//! Runs an engine as a child process, which never outlives this one.

use std::{
    io,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use anyhow::Context;
use futures_util::{StreamExt, future::join_all};
use tokio::{
    io::{AsyncRead, AsyncWriteExt},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    sync::mpsc,
    task::JoinHandle,
    time::timeout,
};

use super::{
    command::EngineCommand,
    lines::{LineReader, MAX_LINE_BYTES, lines},
    protocol::{EngineAnswer, ManagerRequest},
    transcript::{EnginePipe, EngineTranscript},
};

/// How long an engine gets to exit, once it was told to end or has closed its output.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);
/// The most lines of an engine's standard error that the user is shown.
const MAX_STDERR_LINES: usize = 50;
/// The same for lines of its standard output that are no part of the protocol.
const MAX_STRAY_LINES: usize = 5;
/// How many answers may wait to be read. An engine that gives more is held up.
const MAX_UNREAD_ANSWERS: usize = 16;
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

/// An engine's child process, and the pipes to it.
pub(super) struct EngineProcess {
    child: Child,
    input: ChildStdin,
    answers: mpsc::Receiver<EngineAnswer>,
    /// The tasks that read the engine's output and its standard error. They read off turn too, so
    /// that each line is logged when it is written.
    readers: [JoinHandle<()>; 2],
    /// The process that kills the engine if this one dies. See `spawn_guard`.
    guard: Option<Child>,
    transcript: EngineTranscript,
}

impl EngineProcess {
    pub fn spawn(engine: &EngineCommand, transcript: &EngineTranscript) -> anyhow::Result<Self> {
        let cannot_start = || format!("cannot start {:?}", engine.program);
        let mut command = engine.in_own_folder().with_context(cannot_start)?;
        command.kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        for name in SECRET_VARIABLES {
            command.env_remove(name);
        }
        let guard = spawn_guard(&mut command).context("cannot start the guard of an engine")?;
        let mut child = command.spawn().with_context(cannot_start)?;
        let no_pipe = "an engine has no pipe";
        let input = child.stdin.take().context(no_pipe)?;
        let stdout = child.stdout.take().context(no_pipe)?;
        let stderr = child.stderr.take().context(no_pipe)?;
        let (sender, answers) = mpsc::channel(MAX_UNREAD_ANSWERS);
        let readers = [
            tokio::spawn(read_stdout(stdout, transcript.clone(), sender)),
            tokio::spawn(read_stderr(stderr, transcript.clone())),
        ];
        Ok(Self { child, input, answers, readers, guard, transcript: transcript.clone() })
    }

    /// Writes requests. An error is ignored: an engine that takes no more input has exited or
    /// hangs, and waiting for its answer shows which.
    pub async fn send(&mut self, requests: &[ManagerRequest]) {
        let mut text = String::new();
        for line in requests.iter().map(ManagerRequest::to_string) {
            self.transcript.record(EnginePipe::Stdin, &line);
            text += &line;
            text += "\r\n";
        }
        let _ = self.input.write_all(text.as_bytes()).await;
    }

    /// Waits for an answer. It fails if the engine's output ends, with the exit status if the
    /// engine has exited too.
    pub async fn answer(&mut self) -> Result<EngineAnswer, Option<ExitStatus>> {
        let answer = tokio::select! {
            biased;
            answer = self.answers.recv() => answer,
            // The engine has exited, but a program that it started may hold its output open.
            _ = self.child.wait() => {
                timeout(EXIT_TIMEOUT, self.answers.recv()).await.ok().flatten()
            }
        };
        match answer {
            Some(answer) => Ok(answer),
            None => Err(self.exit_status().await),
        }
    }

    /// The engine's exit status, if it has exited by now.
    pub fn try_exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok()?
    }

    /// Asks the engine to exit, and kills it if it does not.
    pub async fn stop(&mut self) {
        self.answers.close();
        let _ = timeout(EXIT_TIMEOUT, self.send(&[ManagerRequest::End])).await;
        self.exit_status().await;
        // `kill` and `wait` fail only if the process is gone already.
        let _ = self.child.kill().await;
        if let Some(guard) = &mut self.guard {
            // `wait` closes the guard's input, so the guard kills whatever the engine started.
            let _ = guard.wait().await;
        }
        let running = self.readers.iter_mut().filter(|reader| !reader.is_finished());
        let _ = timeout(EXIT_TIMEOUT, join_all(running)).await;
    }

    /// Waits for the engine to exit. `None` if it has not within `EXIT_TIMEOUT`.
    async fn exit_status(&mut self) -> Option<ExitStatus> {
        timeout(EXIT_TIMEOUT, self.child.wait()).await.ok()?.ok()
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

/// Passes on the engine's answers. It shows the first lines that make no sense as one, apart from
/// the greeting that many engines print before their first answer.
async fn read_stdout(
    stdout: ChildStdout,
    transcript: EngineTranscript,
    answers: mpsc::Sender<EngineAnswer>,
) {
    let mut lines = lines(stdout);
    let mut has_answered = false;
    let mut shown = 0;
    while let Some(line) = next_line(&mut lines).await {
        transcript.record(EnginePipe::Stdout, &line);
        let Some(answer) = EngineAnswer::parse(&line) else { continue };
        let is_stray = matches!(answer, EngineAnswer::Text(_) | EngineAnswer::Unknown(_));
        if is_stray && has_answered && shown < MAX_STRAY_LINES {
            transcript.show(&line);
            shown += 1;
        }
        if !matches!(answer, EngineAnswer::Text(_)) {
            has_answered = true;
            // This fails once the engine is being stopped, and its last lines are still logged.
            let _ = answers.send(answer).await;
        }
    }
}

async fn read_stderr(stderr: ChildStderr, transcript: EngineTranscript) {
    let mut lines = lines(stderr);
    let mut shown = 0;
    while let Some(line) = next_line(&mut lines).await {
        transcript.record(EnginePipe::Stderr, &line);
        if shown < MAX_STDERR_LINES {
            transcript.show(&line);
            shown += 1;
        }
    }
}

/// The next line that is not empty.
async fn next_line(lines: &mut LineReader<impl AsyncRead + Unpin>) -> Option<String> {
    loop {
        // Yield now and then, so that endless output cannot hold up the other games.
        tokio::task::coop::consume_budget().await;
        match lines.next().await?.ok()? {
            Some(line) if line.is_empty() => {}
            Some(line) => return Some(line),
            None => return Some(format!("(a line of over {MAX_LINE_BYTES} bytes)")),
        }
    }
}
