//! Plays one seat with a Gomocup engine, and shows what happens.

use anyhow::{anyhow, bail, ensure};

use super::PlayEnding;
use crate::{
    cli::terminal::{show_game, show_update},
    client::{Client, explain, is_in_progress, reason, resign},
    contest::{
        gomocup::EngineCommand,
        seats::{self, Engines, PlayOutcome},
    },
    proto::Game,
};

/// Plays a seat to the end of the game. An engine that cannot start leaves the game as it is, and
/// one that fails later resigns it.
pub(super) async fn play(
    client: Client,
    game: Game,
    seat: i32,
    command: &EngineCommand,
) -> anyhow::Result<PlayEnding> {
    let players = game.players.len();
    ensure!(players == 2, "an engine plays only games of two, and this one has {players} players");
    show_game(&game)?;
    if !is_in_progress(&game) {
        return Ok(PlayEnding::GameOver);
    }
    let mut engine = seats::spawn("engine", command, seats::setup_for(&game))?;
    if let Err(fault) = engine.start().await {
        engine.stop().await;
        bail!("the engine {fault} at its start; the game stays open");
    }
    let mut engines = Engines::from([(seat, engine)]);
    let outcome = seats::play(&client, game.clone(), &mut engines, show_update).await;
    for engine in engines.into_values() {
        engine.stop().await;
    }
    let PlayOutcome::Failed { fault, .. } = outcome? else { return Ok(PlayEnding::GameOver) };
    match resign(&client, &game, seat).await {
        Err(status) if reason(&status) != "GAME_OVER" => Err(explain(status)),
        _ => Err(anyhow!("the engine {fault}, and so has lost")),
    }
}
