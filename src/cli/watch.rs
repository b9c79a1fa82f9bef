//! `tictactoe watch`.

use std::pin::pin;

use futures_util::TryStreamExt;

use super::{
    follow::{fetch, follow},
    remote::Remote,
    screen,
};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The game's id
    game: String,
    #[command(flatten)]
    remote: Remote,
}

pub(super) async fn run(Args { game, remote }: Args) -> anyhow::Result<()> {
    let client = remote.client_on(remote.channel().await?)?;
    let game = fetch(&client, &game).await?;
    screen::introduce(&game)?;
    let mut updates = pin!(follow(client, game));
    while let Some((game, event)) = updates.try_next().await? {
        screen::show(&game, event.as_ref())?;
    }
    Ok(())
}
