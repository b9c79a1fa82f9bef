//! `tictactoe bench`: a load generator that plays whole games.

mod measure;
mod play;
mod watch;

use std::{sync::Arc, time::Duration};

use clap::{ValueEnum, value_parser};
use tokio::task::JoinSet;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use self::measure::{Meter, Tally};
use crate::client::connect::{Remote, explain};

#[derive(clap::Args)]
pub(super) struct Args {
    /// What to measure
    #[arg(long, default_value = "unary")]
    work: Work,
    /// Connections [default: 8, or 4 for batches]
    #[arg(long, value_parser = value_parser!(u16).range(1..=1000))]
    connections: Option<u16>,
    /// Calls at once on each connection [default: 32, or 1 for batches]
    #[arg(long, value_parser = value_parser!(u16).range(1..=4096))]
    calls: Option<u16>,
    /// How long unary, batch and health run
    #[arg(long, default_value = "10s", value_parser = super::span)]
    duration: Duration,
    /// Games in progress at once, for batch, create and watch
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(1..))]
    games: u32,
    /// Items in a batch
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u16).range(1..=4096))]
    batch: u16,
    /// The size of the boards
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u8).range(2..=100))]
    size: u8,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Work {
    /// Whole games, one call for each write
    Unary,
    /// BatchMove over --games games, replacing those that end
    Batch,
    /// Create --games games, and leave them in progress
    Create,
    /// Play --games games to their end, in batches
    Finish,
    /// Play --games games with a WatchGame stream on each, and time the delivery
    Watch,
    /// The health check: what a call costs when it does nothing
    Health,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let is_batched = matches!(args.work, Work::Batch | Work::Create | Work::Finish);
    let connections = args.connections.unwrap_or(if is_batched { 4 } else { 8 });
    let calls = args.calls.unwrap_or(if is_batched { 1 } else { 32 });
    let callers = usize::from(connections) * usize::from(calls);
    let (unit, goal) = match args.work {
        Work::Unary => ("writes", None),
        Work::Batch => ("moves", None),
        Work::Health => ("checks", None),
        Work::Create | Work::Finish => ("games", Some(args.games)),
        Work::Watch => ("events", Some(args.games)),
    };
    let meter = Arc::new(Meter::new(callers, args.duration, goal));

    let mut tasks = JoinSet::new();
    for connection in 0..usize::from(connections) {
        let channel = args.remote.channel().await?;
        for call in 0..usize::from(calls) {
            let caller = connection + call * usize::from(connections);
            let games = (args.games as usize + callers - 1 - caller) / callers;
            let mut player = play::Player::new(args.remote.client_on(channel.clone())?, args.size);
            let (mut tally, batch, channel) =
                (Tally::new(meter.clone())?, args.batch.into(), channel.clone());
            tasks.spawn(async move {
                match args.work {
                    Work::Unary => player.play_unary(&mut tally).await?,
                    Work::Batch => player.play_batches(&mut tally, games, batch).await?,
                    Work::Create => player.fill(&mut tally, games, batch, false).await?,
                    Work::Finish => player.fill(&mut tally, games, batch, true).await?,
                    Work::Watch => watch::watch(player, &mut tally, games).await?,
                    Work::Health => check_health(HealthClient::new(channel), &mut tally).await?,
                }
                anyhow::Ok(tally)
            });
        }
    }
    let report = meter.collect(tasks, unit).await?;
    if args.json {
        println!("{}", serde_json::to_string(&report)?);
    } else {
        println!("{report}");
    }
    Ok(())
}

async fn check_health(
    mut client: HealthClient<tonic::transport::Channel>,
    tally: &mut Tally,
) -> anyhow::Result<()> {
    tally.start().await;
    while tally.has_time() {
        tally.time(1, client.check(HealthCheckRequest::default())).await.map_err(explain)?;
    }
    Ok(())
}
