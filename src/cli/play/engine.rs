//! A game from one seat, which an engine plays.

use std::time::Duration;

use anyhow::{anyhow, bail, ensure};

use super::human::resign;
use crate::{
    cli::terminal::game as screen,
    client::{
        connect::{Client, explain, reason},
        follow::is_in_progress,
    },
    contest::{
        gomocup::{EngineCommand, GameSetup},
        seats::{self, DEFAULT_MOVE_TIME, Engines, GRACE_PERIOD, PlayOutcome},
    },
    proto::Game,
};

/// An engine that cannot start leaves the game as it is. One that fails later resigns it.
pub(super) async fn play(
    client: Client,
    game: Game,
    seat: i32,
    program: &EngineCommand,
) -> anyhow::Result<()> {
    let players = game.players.len();
    ensure!(players == 2, "an engine plays only games of two, and this one has {players} players");
    screen::introduce(&game)?;
    if !is_in_progress(&game) {
        return Ok(());
    }
    let mut engine = seats::spawn("engine", program, setup(&game))?;
    if let Err(fault) = engine.start().await {
        engine.stop().await;
        bail!("the engine {fault} at its start; the game stays open");
    }
    let mut engines = Engines::from([(seat, engine)]);
    let outcome = seats::play(&client, game.clone(), &mut engines, screen::show).await;
    for engine in engines.into_values() {
        engine.stop().await;
    }
    let PlayOutcome::Failed(_, fault) = outcome? else { return Ok(()) };
    match resign(&client, &game, seat).await {
        Err(status) if reason(&status) != "GAME_OVER" => Err(explain(status)),
        _ => Err(anyhow!("the engine {fault}, and so has lost")),
    }
}

fn setup(game: &Game) -> GameSetup {
    let span = |given: Option<prost_types::Duration>| Duration::try_from(given?).ok();
    let control = game.time_control.unwrap_or_default();
    let game_time = span(control.initial);
    let limit = span(control.per_move.or(game.move_timeout));
    // Engines overrun their time, and the move must still travel to the server.
    let told = limit.map(|limit| limit - GRACE_PERIOD.min(limit / 2));
    GameSetup {
        size: game.size,
        win_length: game.win_length,
        is_exact: game.exact_length,
        move_time: told.or(game_time).unwrap_or(DEFAULT_MOVE_TIME),
        game_time,
    }
}
