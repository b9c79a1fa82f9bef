//! Measures how long an event takes to reach its watcher.

use std::time::Instant;

use anyhow::{Context, ensure};

use super::{measure::Recorder, play::RandomPlayer};
use crate::{
    client::explain,
    proto::{WatchGameRequest, watch_game_response::Update},
};

/// The most games that are created in one call.
const MAX_CREATE_BATCH: usize = 1000;

/// Opens a stream on each of `count` games, and then plays them in turn. The latency runs from
/// sending a move to receiving its event, so it includes the commit.
pub(super) async fn play_and_watch(
    mut player: RandomPlayer,
    recorder: &mut Recorder,
    count: usize,
) -> anyhow::Result<()> {
    let mut games = Vec::with_capacity(count);
    while games.len() < count {
        let batch = MAX_CREATE_BATCH.min(count - games.len());
        for game in player.create(batch, None).await? {
            let request = WatchGameRequest { game_id: game.id.clone(), after_version: Some(1) };
            let stream = player.client.watch_game(request).await.map_err(explain)?.into_inner();
            games.push((game, stream));
        }
    }
    recorder.start().await;
    while !games.is_empty() {
        for (game, stream) in &mut games {
            let version_before = game.version();
            let sent = Instant::now();
            // The move is sent again while the server is overloaded.
            while game.version() == version_before {
                player.play_one(game, None).await?;
            }
            let message =
                stream.message().await.map_err(explain)?.context("a stream ended early")?;
            recorder.record(1, sent.elapsed());
            let is_next = matches!(message.update, Some(Update::Event(event)) if event.version == game.version());
            ensure!(is_next, "the stream of game {} missed version {}", game.id, game.version());
            recorder.games_done(game.is_over.into());
        }
        games.retain(|(game, _)| !game.is_over);
    }
    Ok(())
}
