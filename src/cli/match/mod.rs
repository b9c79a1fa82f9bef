//! `tictactoe match`: runs a round robin, and prints its table.

mod flags;
mod report;

use std::time::Duration;

use anyhow::bail;
use clap::value_parser;
use tokio::time::timeout;

use self::flags::ScheduleFlags;
use super::{flags::ServerFlags, signals::shutdown_signal, terminal::print_line};
use crate::{
    client::tell_user,
    contest::{MatchRunner, Standings},
};

/// How long a match that stops early waits for the server to pause its games. A game that is not
/// paused runs out of time, and the next run plays it again.
const PAUSE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(super) struct MatchArgs {
    #[command(flatten)]
    schedule: ScheduleFlags,
    /// Games at a time
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=256), value_name = "N")]
    concurrency: u32,
    /// Print the table as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerFlags,
}

pub(super) async fn run(args: MatchArgs) -> anyhow::Result<()> {
    let schedule = args.schedule.schedule()?;
    let runner = MatchRunner::connect(&args.server.remote(), &schedule).await?;
    let mut standings = Standings::new(&schedule);
    let outcome = tokio::select! {
        biased;
        _ = shutdown_signal()? => None,
        outcome = runner.run(&mut standings, args.concurrency as usize) => Some(outcome),
    };
    let is_finished = matches!(outcome, Some(Ok(())));
    if !is_finished {
        match timeout(PAUSE_TIMEOUT, runner.pause_all()).await {
            Ok(Ok(())) if outcome.is_none() => tell_user("The match is paused."),
            Ok(Ok(())) => {}
            _ => tell_user("The match's games could not be paused."),
        }
    }
    let Some(outcome) = outcome else { bail!("interrupted; run the same command to go on") };
    outcome?;
    let report = if args.json { report::json } else { report::text };
    print_line(&report(&schedule, &standings))
}
