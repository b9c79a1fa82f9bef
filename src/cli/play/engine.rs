//! Plays one seat with a Gomocup engine, and shows what happens.

use std::time::Duration;

use anyhow::{anyhow, bail, ensure};

use super::PlayEnding;
use crate::{
    cli::terminal::{show_game, show_update},
    client::{Client, explain, is_in_progress, reason, resign, stored_time_left},
    contest::{
        SeatedGame, TurnTime,
        gomocup::{EngineCommand, EngineFault, EngineTranscript, ExternalEngine},
        seat_setup,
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
    start_time: Duration,
) -> anyhow::Result<PlayEnding> {
    let players = game.players.len();
    ensure!(players == 2, "an engine plays only games of two, and this one has {players} players");
    show_game(&game)?;
    if !is_in_progress(&game) {
        return Ok(PlayEnding::GameOver);
    }
    let transcript = EngineTranscript { name: "engine".into(), log: None };
    let mut engine = ExternalEngine::spawn(command, seat_setup(&game, start_time), transcript)?;
    if let Err(fault) = engine.start().await {
        engine.stop().await;
        bail!("the engine could not start: it {fault}; the game stays open");
    }
    let played = play_turns(&client, game.clone(), seat, &mut engine).await;
    engine.stop().await;
    let Err(error) = played else { return Ok(PlayEnding::GameOver) };
    let fault: EngineFault = error.downcast()?;
    match resign(&client, &game, seat).await {
        Err(status) if reason(&status) != "GAME_OVER" => Err(explain(status)),
        _ => Err(anyhow!("the engine {fault}, and so has lost")),
    }
}

async fn play_turns(
    client: &Client,
    game: Game,
    seat: i32,
    engine: &mut ExternalEngine,
) -> anyhow::Result<()> {
    let mut seated = SeatedGame::join(client, game, show_update).await?;
    while seated.next_turn(|on_turn| on_turn == seat).await?.is_some() {
        let time = TurnTime { time_left: stored_time_left(&seated.game, seat), limit: None };
        if let Some(chosen) = seated.ask(engine, time).await? {
            seated.send(chosen).await?;
        }
    }
    Ok(())
}
