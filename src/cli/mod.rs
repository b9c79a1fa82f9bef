//! The command line, with a file for each subcommand.

mod bench;
mod data;
mod database;
mod engine;
pub(crate) mod flags;
mod health;
mod list;
mod r#match;
mod play;
pub(crate) mod records;
mod serve;
mod signals;
pub(crate) mod terminal;
mod watch;

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, ensure};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::runtime::{Builder, Runtime};

use self::{flags::variables, terminal::game as screen};
use crate::proto::TimeControl;

/// A gRPC referee for n x n tic-tac-toe that logs every move durably.
///
/// With no subcommand it serves.
#[derive(Parser)]
#[command(name = "tictactoe", version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::ServeArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Serve games (the default)
    Serve(serve::ServeArgs),
    /// Play against a bot or a friend
    Play(play::PlayArgs),
    /// Follow a game until it ends
    Watch(watch::WatchArgs),
    /// List games, newest first
    List(list::ListArgs),
    /// Write games as CSV, SGF or PSQ
    Records(records::RecordsArgs),
    /// Run a round robin between engines and bots
    Match(r#match::MatchArgs),
    /// Be an engine for another Gomocup manager, with no server
    Engine(engine::EngineArgs),
    /// Exit 0 if a server is serving
    Health(health::HealthArgs),
    /// Put load on a server, and report its rate and latency
    Bench(bench::BenchArgs),
    #[command(flatten)]
    Data(data::Command),
    /// Print a script that completes this command in a shell
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let cli = variables::parse(Cli::command()).and_then(|matches| Cli::from_arg_matches(&matches));
    let cli = cli.unwrap_or_else(|error| error.exit());
    let command = cli.command.unwrap_or(Command::Serve(cli.serve));
    let outcome = runtime().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(run(command));
        // Whatever still blocks, such as a read of the terminal, must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<screen::OutputClosed>() => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve(args) => serve::run(args).await,
        Command::Play(args) => play::run(args).await,
        Command::Watch(args) => watch::run(args).await,
        Command::List(args) => list::run(args).await,
        Command::Records(args) => records::run(args).await,
        Command::Match(args) => r#match::run(args).await,
        Command::Engine(args) => engine::run(args).await,
        Command::Health(args) => health::run(args).await,
        Command::Bench(args) => bench::run(args).await,
        Command::Data(command) => data::run(command).await,
        Command::Completions { shell } => {
            // The generator panics when a write fails, so it writes to memory.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tictactoe", &mut script);
            screen::write(&String::from_utf8(script)?)
        }
    }
}

fn runtime() -> std::io::Result<Runtime> {
    let chosen = std::env::var("TOKIO_WORKER_THREADS").ok().and_then(|count| count.parse().ok());
    // SQLite has threads of its own, which every write waits for.
    match chosen.unwrap_or_else(spare_cores) {
        // This one runs tasks strictly in turn, so a connection sends more with each system call.
        0 | 1 => Builder::new_current_thread().enable_all().build(),
        threads => Builder::new_multi_thread().worker_threads(threads).enable_all().build(),
    }
}

/// All cores but one, and at least one.
fn spare_cores() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).max(1))
}

/// Reads a flag such as `90s` or `30d`.
fn span(text: &str) -> anyhow::Result<Duration> {
    const CENTURY: Duration = Duration::from_secs(100 * 366 * 24 * 3600);
    ensure!(
        text.trim().parse::<f64>().is_err(),
        "needs a unit, such as {0}s, {0}h or {0}d",
        text.trim()
    );
    let span = humantime::parse_duration(text)?;
    ensure!(!span.is_zero() && span <= CENTURY, "must be above zero and at most 100 years");
    Ok(span)
}

/// Reads a flag such as `5m`, `5m+3s`, or `3+2` as chess players write minutes and seconds.
fn clock(text: &str) -> anyhow::Result<TimeControl> {
    let with_unit = |part: &str, unit| match part.trim().parse::<f64>() {
        Ok(_) => format!("{}{unit}", part.trim()),
        Err(_) => part.trim().to_owned(),
    };
    let (initial, increment) = match text.split_once('+') {
        Some((initial, increment)) => (with_unit(initial, "m"), with_unit(increment, "s")),
        None => (text.to_owned(), "0s".to_owned()),
    };
    let is_zero = humantime::parse_duration(&increment).is_ok_and(|it| it.is_zero());
    let read = |part| span(part).context("write it like 3+2, 5m or 5m+3s");
    Ok(TimeControl {
        initial: Some(read(&initial)?.try_into()?),
        increment: if is_zero { None } else { Some(read(&increment)?.try_into()?) },
        ..Default::default()
    })
}

/// Draws on standard error, and only if that is a terminal. Without a length it just counts.
fn progress_bar(length: Option<u64>) -> ProgressBar {
    let (bar, template) = match length {
        Some(length) => (ProgressBar::new(length), "{wide_bar} {percent:>3}% {elapsed}"),
        None => (ProgressBar::no_length(), "{spinner} {human_pos} {elapsed}"),
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
}
