//! Plays a game's seats with engines: asks the engine on turn for a move, and sends it.

use std::{collections::BTreeMap, future::pending, pin::pin, time::Duration};

use futures_util::TryStreamExt;
use tokio::time::{Instant, sleep};

use super::gomocup::{EngineCommand, EngineFault, ExternalEngine, GameSetup, Point, Stone};
use crate::{
    client::{
        Client, GameUpdate, MoveHistory, PlayedMove, escape, explain, follow, is_in_progress,
        reason, send_move, stored_time_left, tell_user,
    },
    proto::{EndReason, Game, MoveRequest},
};

/// The time that an engine is told for each move, in a game with no time limit.
pub(crate) const DEFAULT_MOVE_TIME: Duration = Duration::from_secs(1);
/// How long an engine may overrun the time that it was told before it loses, as at Gomocup.
pub(crate) const GRACE_PERIOD: Duration = Duration::from_secs(1);
/// The most time that the network and this process normally add to a move. A longer delay is not
/// the engine's fault.
const MAX_OVERHEAD: Duration = Duration::from_millis(500);
/// How often an engine's thinking time is counted, and a move refused by a pause is sent again.
const TICK_INTERVAL: Duration = Duration::from_millis(100);

/// The engines of one game, by seat.
pub(crate) type Engines = BTreeMap<i32, ExternalEngine>;

/// Why `play` returned.
pub(crate) enum PlayOutcome {
    /// The game is over.
    Over {
        game: Box<Game>,
        /// Whether the last engine to be asked was seen to use up its time.
        was_slow: bool,
    },
    /// An engine cannot play on. The caller has to end the game.
    Failed { seat: i32, fault: EngineFault },
}

/// What to tell an engine that joins an existing game.
pub(crate) fn setup_for(game: &Game) -> GameSetup {
    let initial = game.time_control.and_then(|control| control.initial);
    let game_time = initial.and_then(|time| time.try_into().ok());
    // An engine is told less than the limit, because engines overrun their time, and the move must
    // still travel to the server.
    let move_time = move_limit(game).map(|limit| limit - GRACE_PERIOD.min(limit / 2));
    GameSetup {
        size: game.size,
        win_length: game.win_length,
        is_exact: game.exact_length,
        move_time: move_time.or(game_time).unwrap_or(DEFAULT_MOVE_TIME),
        game_time,
    }
}

/// Starts an engine's process. What it writes to its standard error is shown after `name`.
pub(crate) fn spawn(
    name: &str,
    command: &EngineCommand,
    setup: GameSetup,
) -> anyhow::Result<ExternalEngine> {
    let name = name.to_owned();
    ExternalEngine::spawn(command, setup, move |line| {
        tell_user(&escape(&format!("{name}: {line}")))
    })
}

/// Plays the engines' seats until the game is over or an engine fails. `on_update` is called with
/// each change to the game.
pub(crate) async fn play(
    client: &Client,
    game: Game,
    engines: &mut Engines,
    on_update: impl Fn(&GameUpdate) -> anyhow::Result<()>,
) -> anyhow::Result<PlayOutcome> {
    let history = MoveHistory::fetch(client, &game).await.map_err(explain)?;
    let mut updates = pin!(follow(client.clone(), game.clone()));
    let mut seated = SeatedGame {
        client,
        engines,
        game,
        history,
        turn: EngineMoveState::Waiting { min_version: 0 },
        unused_time: Duration::MAX,
    };
    while is_in_progress(&seated.game) || seated.is_timeout_in_doubt() {
        if let Some(failure) = seated.send_answer().await? {
            return Ok(failure);
        }
        seated.ask_engine_on_turn();
        let wait_started = Instant::now();
        tokio::select! {
            biased;
            () = sleep(TICK_INTERVAL) => {}
            update = updates.try_next(), if is_in_progress(&seated.game) => {
                let Some(update) = update? else { break };
                on_update(&update)?;
                seated.apply(update);
            }
            failure = seated.receive_answer() => {
                if let Some(failure) = failure {
                    return Ok(failure);
                }
            }
        }
        // A longer wait means that this process was stalled, which is not the engine's fault.
        seated.count_think_time(wait_started.elapsed().min(MAX_OVERHEAD));
    }
    Ok(PlayOutcome::Over { was_slow: seated.was_slow(), game: Box::new(seated.game) })
}

/// A game, the engines in its seats, and the state of the current turn.
struct SeatedGame<'a> {
    client: &'a Client,
    engines: &'a mut Engines,
    game: Game,
    history: MoveHistory,
    turn: EngineMoveState,
    /// How much longer the engine that was last asked could have thought.
    unused_time: Duration,
}

/// How far an engine's next move has come.
#[derive(Clone, Copy)]
enum EngineMoveState {
    /// No engine is asked until the game has reached this version, and an engine is on turn.
    Waiting { min_version: i32 },
    /// The engine in this seat is choosing a move for this version of the game.
    Thinking { seat: i32, version: i32 },
    /// The engine has chosen, but the server has not accepted the move yet, perhaps for a pause.
    Answered { seat: i32, version: i32, point: Point },
}

impl SeatedGame<'_> {
    fn apply(&mut self, update: GameUpdate) {
        self.game = update.game;
        if let Some(event) = &update.event {
            self.history.apply(event);
        }
    }

    /// Asks the engine on turn for its move, if there is such an engine and it is time to ask.
    fn ask_engine_on_turn(&mut self) {
        let Game { next_player: seat, version, paused, .. } = self.game;
        let EngineMoveState::Waiting { min_version } = self.turn else { return };
        if paused || version < min_version {
            return;
        }
        let Some(engine) = self.engines.get_mut(&seat) else { return };
        let to_stone = |&PlayedMove { player, row, col, .. }: &PlayedMove| Stone {
            point: Point { row, col },
            is_own: player == seat,
        };
        let time_left = stored_time_left(&self.game, seat);
        engine.ask(self.history.moves.iter().map(to_stone).collect(), time_left);
        self.turn = EngineMoveState::Thinking { seat, version };
        let limits = [move_limit(&self.game), time_left];
        self.unused_time = limits.into_iter().flatten().min().unwrap_or_default();
    }

    /// Waits for the answer of the engine that is thinking, or for ever if none is. Returns an
    /// outcome only if the engine fails.
    async fn receive_answer(&mut self) -> Option<PlayOutcome> {
        let EngineMoveState::Thinking { seat, version } = self.turn else { return pending().await };
        match self.engines.get_mut(&seat)?.next_move().await {
            Ok(point) => {
                self.turn = EngineMoveState::Answered { seat, version, point };
                None
            }
            Err(fault) => Some(PlayOutcome::Failed { seat, fault }),
        }
    }

    /// Sends the move that an engine has chosen, if there is one. Returns an outcome only if the
    /// move is illegal.
    async fn send_answer(&mut self) -> anyhow::Result<Option<PlayOutcome>> {
        let EngineMoveState::Answered { seat, version, point } = self.turn else { return Ok(None) };
        let request = MoveRequest {
            game_id: self.game.game_id.clone(),
            row: Some(point.row),
            col: Some(point.col),
            player: seat,
            expected_version: Some(version),
        };
        match send_move(self.client, request).await {
            Ok(new_version) => self.turn = EngineMoveState::Waiting { min_version: new_version },
            Err(refusal) => match reason(&refusal).as_str() {
                // The move is sent again at the next tick.
                "GAME_PAUSED" => {}
                "VERSION_MISMATCH" | "GAME_OVER" => {
                    self.turn = EngineMoveState::Waiting { min_version: version + 1 };
                }
                "OUT_OF_BOUNDS" | "CELL_OCCUPIED" => {
                    let fault = EngineFault::IllegalMove(point);
                    return Ok(Some(PlayOutcome::Failed { seat, fault }));
                }
                _ => return Err(explain(refusal)),
            },
        }
        Ok(None)
    }

    fn count_think_time(&mut self, elapsed: Duration) {
        if !matches!(self.turn, EngineMoveState::Waiting { .. }) && !self.game.paused {
            self.unused_time = self.unused_time.saturating_sub(elapsed);
        }
    }

    /// Whether the engine that was last asked has used up its time, to within `MAX_OVERHEAD`.
    fn was_slow(&self) -> bool {
        self.unused_time <= MAX_OVERHEAD
    }

    /// Whether an engine lost on time before it was seen to use all of its time. It then gets the
    /// rest: if it answers within that, the loss was not its fault.
    fn is_timeout_in_doubt(&self) -> bool {
        let is_thinking = matches!(self.turn, EngineMoveState::Thinking { .. });
        is_thinking && self.game.end_reason() == EndReason::Timeout && !self.was_slow()
    }
}

/// The game's time limit for a single move, if it has one.
fn move_limit(game: &Game) -> Option<Duration> {
    let per_move = game.time_control.and_then(|control| control.per_move);
    per_move.or(game.move_timeout)?.try_into().ok()
}
