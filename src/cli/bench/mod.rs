//! `tictactoe bench`: a load generator that plays whole games.

mod measure;
mod play;
mod watch;

use std::{sync::Arc, time::Duration};

use clap::{ValueEnum, value_parser};
use tokio::task::JoinSet;
use tonic::transport::Channel;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use self::{
    measure::{Benchmark, Recorder},
    play::{FillWith, RandomPlayer},
};
use super::flags::{ServerFlags, parse_duration};
use crate::client::explain;

#[derive(clap::Args)]
pub(super) struct BenchArgs {
    /// What to measure
    #[arg(long, default_value = "unary")]
    work: Workload,
    /// Connections [default: 8, or 4 for batches]
    #[arg(long, value_parser = value_parser!(u16).range(1..=1000))]
    connections: Option<u16>,
    /// Calls at once on each connection [default: 32, or 1 for batches]
    #[arg(long, value_parser = value_parser!(u16).range(1..=4096))]
    calls: Option<u16>,
    /// How long unary, batch and health run
    #[arg(long, default_value = "10s", value_parser = parse_duration)]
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
    server: ServerFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Workload {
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

pub(super) async fn run(args: BenchArgs) -> anyhow::Result<()> {
    let is_batched = matches!(args.work, Workload::Batch | Workload::Create | Workload::Finish);
    let connections = args.connections.unwrap_or(if is_batched { 4 } else { 8 });
    let calls = args.calls.unwrap_or(if is_batched { 1 } else { 32 });
    let callers = usize::from(connections) * usize::from(calls);
    let (unit, game_goal) = match args.work {
        Workload::Unary => ("writes", None),
        Workload::Batch => ("moves", None),
        Workload::Health => ("checks", None),
        Workload::Create | Workload::Finish => ("games", Some(args.games)),
        Workload::Watch => ("events", Some(args.games)),
    };
    let benchmark = Arc::new(Benchmark::new(callers, args.duration, game_goal));

    let remote = args.server.remote();
    let mut tasks = JoinSet::new();
    for connection in 0..usize::from(connections) {
        let channel = remote.open_channel().await?;
        for call in 0..usize::from(calls) {
            let caller = connection + call * usize::from(connections);
            // This caller's share of the games. The first callers take one more if some are left over.
            let games = (args.games as usize + callers - 1 - caller) / callers;
            let mut player = RandomPlayer::new(remote.client_on(channel.clone())?, args.size);
            let mut recorder = Recorder::new(benchmark.clone())?;
            let batch = usize::from(args.batch);
            let channel = channel.clone();
            tasks.spawn(async move {
                match args.work {
                    Workload::Unary => player.play_unary(&mut recorder).await?,
                    Workload::Batch => player.play_batches(&mut recorder, games, batch).await?,
                    Workload::Create => {
                        player.fill(&mut recorder, games, batch, FillWith::NewGames).await?
                    }
                    Workload::Finish => {
                        player.fill(&mut recorder, games, batch, FillWith::FinishedGames).await?
                    }
                    Workload::Watch => watch::play_and_watch(player, &mut recorder, games).await?,
                    Workload::Health => {
                        check_health(HealthClient::new(channel), &mut recorder).await?
                    }
                }
                anyhow::Ok(recorder)
            });
        }
    }
    let report = benchmark.collect(tasks, unit).await?;
    if args.json {
        println!("{}", serde_json::to_string(&report)?);
    } else {
        println!("{report}");
    }
    Ok(())
}

/// Repeats the health check until the time is up.
async fn check_health(
    mut client: HealthClient<Channel>,
    recorder: &mut Recorder,
) -> anyhow::Result<()> {
    recorder.start().await;
    while recorder.has_time() {
        recorder.time(1, client.check(HealthCheckRequest::default())).await.map_err(explain)?;
    }
    Ok(())
}
