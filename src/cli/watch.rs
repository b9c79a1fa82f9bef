//! `tictactoe watch`.

use std::pin::pin;

use futures_util::TryStreamExt;

use super::terminal::game as screen;
use crate::client::{
    connect::Remote,
    follow::{fetch, follow},
    link,
};

#[derive(clap::Args)]
pub(super) struct WatchArgs {
    /// The game's id, or a link from the page
    game: String,
    #[command(flatten)]
    remote: Remote,
}

pub(super) async fn run(WatchArgs { game, mut remote }: WatchArgs) -> anyhow::Result<()> {
    let (id, _) = link::open(&game, &mut remote)?;
    let client = remote.client_on(remote.channel().await?)?;
    let game = fetch(&client, &id).await?;
    screen::introduce(&game)?;
    let mut updates = pin!(follow(client, game));
    while let Some((game, event)) = updates.try_next().await? {
        screen::show(&game, event.as_ref())?;
    }
    Ok(())
}
