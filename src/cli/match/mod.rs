//! `tictactoe match`: runs a round robin, and prints its table.

mod flags;
mod report;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use clap::value_parser;
use tokio::time::timeout;

use self::flags::ScheduleFlags;
use super::{
    flags::ServerFlags,
    signals::{shutdown_signal, terminal_closed},
    terminal::{print_line, status_bar},
};
use crate::{
    client::tell_user,
    contest::{EntrantKind, MatchRunner, Standings},
};

/// How long a match that stops early waits for the server to pause its games. A game that is not
/// paused runs out of time, and the next run plays it again.
const PAUSE_TIMEOUT: Duration = Duration::from_secs(5);
/// The open files that a game needs: six for each engine's pipes and processes, and its log.
const FILES_PER_GAME: u64 = 13;
/// The open files for everything else, such as the pipes of an engine that is being started.
const RESERVED_FILES: u64 = 32;

#[derive(clap::Args)]
pub(super) struct MatchArgs {
    #[command(flatten)]
    schedule: ScheduleFlags,
    /// Games at a time
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=256), value_name = "N")]
    concurrency: u32,
    /// Keep every line to and from the engines there, in a file for each game
    #[arg(long, value_name = "FOLDER")]
    log: Option<PathBuf>,
    /// Print the table as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerFlags,
}

pub(super) async fn run(args: MatchArgs) -> anyhow::Result<()> {
    let schedule = args.schedule.schedule()?;
    if schedule.entrants.iter().any(|entrant| matches!(entrant.kind, EntrantKind::Engine(_))) {
        raise_file_limit(args.concurrency)?;
    }
    let runner =
        MatchRunner::connect(&args.server.remote(), &schedule, args.log.as_deref()).await?;
    let mut standings = Standings::new(&schedule);
    let bar = status_bar(schedule.game_count().map(|count| count as u64));
    let show_progress = |standings: &Standings| {
        bar.set_position(standings.games() as u64);
        bar.set_message(report::running_score(standings));
    };
    let concurrency = args.concurrency as usize;
    let outcome = tokio::select! {
        biased;
        _ = shutdown_signal()? => None,
        () = terminal_closed()? => None,
        outcome = runner.run(&mut standings, concurrency, show_progress) => Some(outcome),
    };
    bar.finish_and_clear();
    let is_finished = matches!(outcome, Some(Ok(())));
    if !is_finished {
        match timeout(PAUSE_TIMEOUT, runner.pause_all()).await {
            Ok(Ok(())) if outcome.is_none() => tell_user("The match is paused."),
            Ok(Ok(())) => {}
            _ => tell_user("The match's games could not be paused."),
        }
    }
    // After an error there is no table, since it could be taken for the whole one.
    outcome.transpose()?;
    let report = if args.json {
        report::json(&schedule.name, &standings, is_finished)
    } else {
        report::text(&standings)
    };
    print_line(&report)?;
    ensure!(is_finished, "interrupted, so the table is not whole; run the same command to go on");
    Ok(())
}

fn raise_file_limit(concurrency: u32) -> anyhow::Result<()> {
    let needed = RESERVED_FILES + FILES_PER_GAME * u64::from(concurrency);
    let limit =
        rlimit::increase_nofile_limit(needed).context("cannot raise the limit on open files")?;
    ensure!(
        limit >= needed,
        "--concurrency {concurrency} needs {needed} open files, and `ulimit -Hn` allows {limit}"
    );
    Ok(())
}
