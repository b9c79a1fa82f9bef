//! `tictactoe engine`: plays as a Gomocup engine, over standard input and output.

use std::ops::ControlFlow;

use futures_util::TryStreamExt;

use super::{flags::LevelFlag, terminal::print_line};
use crate::contest::gomocup::{BotEngine, lines};

#[derive(clap::Args)]
pub(super) struct EngineArgs {
    /// How well it plays
    #[arg(long, default_value = "hard")]
    level: LevelFlag,
}

pub(super) async fn run(EngineArgs { level }: EngineArgs) -> anyhow::Result<()> {
    let mut engine = BotEngine::new(level.into());
    let mut requests = lines(tokio::io::stdin());
    while let Some(line) = requests.try_next().await? {
        match engine.handle_line(&line.unwrap_or_default()) {
            ControlFlow::Continue(Some(answer)) => print_line(&answer.to_string())?,
            ControlFlow::Continue(None) => {}
            ControlFlow::Break(()) => break,
        }
    }
    Ok(())
}
