//! `tictactoe engine`.

use std::ops::ControlFlow;

use futures_util::TryStreamExt;

use super::{flags::level::Level, terminal::game as screen};
use crate::contest::gomocup::{Brain, lines};

#[derive(clap::Args)]
pub(super) struct Args {
    /// How well it plays
    #[arg(long, default_value = "hard")]
    level: Level,
}

pub(super) async fn run(Args { level }: Args) -> anyhow::Result<()> {
    let mut brain = Brain::new(level.into());
    let mut requests = lines(tokio::io::stdin());
    while let Some(line) = requests.try_next().await? {
        match brain.take(&line) {
            ControlFlow::Continue(Some(answer)) => screen::say(&answer.to_string())?,
            ControlFlow::Continue(None) => {}
            ControlFlow::Break(()) => break,
        }
    }
    Ok(())
}
