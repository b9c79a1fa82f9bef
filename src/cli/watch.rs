//! `tictactoe watch`: shows a game as it is played.

use std::pin::pin;

use futures_util::TryStreamExt;

use super::{
    flags::ServerFlags,
    terminal::{show_game, show_update},
};
use crate::client::{GameLink, fetch_game, follow};

#[derive(clap::Args)]
pub(super) struct WatchArgs {
    /// The game's id, or a link from the page
    game: String,
    #[command(flatten)]
    server: ServerFlags,
}

pub(super) async fn run(WatchArgs { game, server }: WatchArgs) -> anyhow::Result<()> {
    let link = GameLink::parse(&game)?;
    let client = server.remote_for(&link).connect().await?;
    let game = fetch_game(&client, &link.game_id).await?;
    show_game(&game)?;
    let mut updates = pin!(follow(client, game));
    while let Some(update) = updates.try_next().await? {
        show_update(&update)?;
    }
    Ok(())
}
