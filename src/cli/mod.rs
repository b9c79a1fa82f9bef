//! The command line: flags and output, with a file or folder for each subcommand.
//!
//! The work itself is done by `server`, `admin`, `client` and `contest`, which know nothing of
//! clap. `flags`, `database`, `signals`, `storage` and `terminal` are what the subcommands share.

mod backup;
mod bench;
mod database;
mod engine;
mod export;
mod flags;
mod health;
mod import;
mod list;
mod r#match;
mod migrate;
mod play;
mod rebuild;
mod records;
mod restore;
mod serve;
mod signals;
mod storage;
mod terminal;
mod verify;
mod watch;

use std::{env, ffi::OsString, path::Path, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser};
use tokio::runtime::{Builder, Runtime};

use self::{database::Database, terminal::OutputClosed};
use crate::client::tell_user;

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let matches = flags::parse_command_line(Cli::command(), command_line());
    let cli = matches.and_then(|matches| Cli::from_arg_matches(&matches));
    let cli = cli.unwrap_or_else(|error| error.exit());
    let subcommand = cli.subcommand.unwrap_or(Subcommand::Serve(cli.serve));
    match run_to_end(subcommand) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<OutputClosed>() => ExitCode::SUCCESS,
        Err(error) => {
            tell_user(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// This process's words. Gomocup's managers know an engine by the prefix `pbrain-`, and give it no
/// arguments, so under such a name the subcommand is `engine`.
fn command_line() -> Vec<OsString> {
    let mut words = Vec::from_iter(env::args_os());
    let name = words.first().and_then(|program| Path::new(program).file_name());
    if name.is_some_and(|name| name.as_encoded_bytes().starts_with(b"pbrain-")) {
        words.insert(1, "engine".into());
    }
    words
}

/// A gRPC referee for n x n tic-tac-toe that logs every move durably.
///
/// With no subcommand it serves.
#[derive(Parser)]
#[command(name = "tictactoe", version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    subcommand: Option<Subcommand>,
    #[command(flatten)]
    serve: serve::ServeArgs,
}

#[derive(clap::Subcommand)]
enum Subcommand {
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
    /// Replay the whole log, compare it with the derived tables, and exit 0 if all is sound
    Verify(Database),
    /// Make the derived tables again from the log
    Rebuild(Database),
    /// Bring the database to this release's format now; replicas of an earlier release can then write nothing
    Migrate(Database),
    /// Write a consistent copy of a SQLite database, also while the server runs
    Backup(backup::BackupArgs),
    /// Put a backup in place, and keep the file that was there
    Restore(restore::RestoreArgs),
    /// Write the log as JSON Lines
    Export(export::ExportArgs),
    /// Fill an empty database from an export
    Import(import::ImportArgs),
    /// Print a script that completes this command in a shell
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
}

/// Runs a subcommand on a new runtime.
fn run_to_end(subcommand: Subcommand) -> anyhow::Result<()> {
    let runtime = build_runtime()?;
    let result = runtime.block_on(run(subcommand));
    // A task that still blocks, such as a read of the terminal, must not hold up the exit.
    runtime.shutdown_background();
    result
}

async fn run(subcommand: Subcommand) -> anyhow::Result<()> {
    match subcommand {
        Subcommand::Serve(args) => serve::run(args).await,
        Subcommand::Play(args) => play::run(args).await,
        Subcommand::Watch(args) => watch::run(args).await,
        Subcommand::List(args) => list::run(args).await,
        Subcommand::Records(args) => records::run(args).await,
        Subcommand::Match(args) => r#match::run(args).await,
        Subcommand::Engine(args) => engine::run(args).await,
        Subcommand::Health(args) => health::run(args).await,
        Subcommand::Bench(args) => bench::run(args).await,
        Subcommand::Verify(database) => verify::run(database).await,
        Subcommand::Rebuild(database) => rebuild::run(database).await,
        Subcommand::Migrate(database) => migrate::run(database).await,
        Subcommand::Backup(args) => backup::run(args).await,
        Subcommand::Restore(args) => restore::run(args).await,
        Subcommand::Export(args) => export::run(args).await,
        Subcommand::Import(args) => import::run(args).await,
        Subcommand::Completions { shell } => print_completions(shell),
    }
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // The generator panics when a write fails, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tictactoe", &mut script);
    terminal::print(&String::from_utf8(script)?)
}

fn build_runtime() -> std::io::Result<Runtime> {
    let threads = env::var("TOKIO_WORKER_THREADS").ok().and_then(|count| count.parse().ok());
    // By default one core is left for SQLite's own threads, which every write waits for.
    match threads.unwrap_or_else(all_cores_but_one) {
        // This scheduler runs tasks strictly in turn, so a connection sends more with each system
        // call.
        0 | 1 => Builder::new_current_thread().enable_all().build(),
        threads => Builder::new_multi_thread().worker_threads(threads).enable_all().build(),
    }
}

/// One less than the number of cores, and at least one.
fn all_cores_but_one() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).max(1))
}
