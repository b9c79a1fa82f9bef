//! The command line, with a file for each subcommand.

mod database;
mod health;
mod remote;
mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A gRPC referee for n x n tic-tac-toe that logs every move durably.
///
/// With no subcommand it serves.
#[derive(Parser)]
#[command(name = "tictactoe", version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Serve games (the default)
    Serve(serve::Args),
    /// Exit 0 if a server is serving
    Health(health::Args),
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let command = cli.command.unwrap_or(Command::Serve(cli.serve));
    let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(run(command));
        // Whatever still blocks, such as a read of the terminal, must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve(args) => serve::run(args).await,
        Command::Health(args) => health::run(args).await,
    }
}
