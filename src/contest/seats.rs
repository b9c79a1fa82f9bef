//! Plays a game's seats with engines: asks the one on turn, and sends its move.

use std::{collections::BTreeMap, future::pending, pin::pin, time::Duration};

use futures_util::TryStreamExt;
use tokio::time::{Instant, sleep};

use super::gomocup::{EngineCommand, EngineFault, ExternalEngine, GameSetup, Point, Stone};
use crate::{
    cli::terminal::game::escape,
    client::{
        connect::{Client, explain, reason},
        follow::{follow, is_in_progress, note, send_move},
        moves::{MoveHistory, PlayedMove},
    },
    proto::{EndReason, Event, Game, MoveRequest},
};

/// For a game with no limit of its own.
pub(crate) const DEFAULT_MOVE_TIME: Duration = Duration::from_secs(1);
/// An engine loses this long after the time that it was told, as at Gomocup.
pub(crate) const GRACE_PERIOD: Duration = Duration::from_secs(1);
/// What a move may be charged beyond the engine's own time.
const MAX_OVERHEAD: Duration = Duration::from_millis(500);
const TICK_INTERVAL: Duration = Duration::from_millis(100);

/// By the number of their seat.
pub(crate) type Engines = BTreeMap<i32, ExternalEngine>;

pub(crate) enum PlayOutcome {
    /// With whether the last engine to be asked took all of its time by itself.
    Over { game: Box<Game>, was_slow: bool },
    /// The engine in this seat cannot play on.
    Failed(i32, EngineFault),
}

struct SeatedGame<'a> {
    client: &'a Client,
    engines: &'a mut Engines,
    game: Game,
    history: MoveHistory,
    turn: Turn,
    /// How much longer the engine that was last asked could have thought.
    unused_time: Duration,
}

#[derive(Clone, Copy)]
enum Turn {
    /// For the game to reach this version, and then for an engine's turn.
    Waiting(i32),
    Asked(Question),
    /// It is still to be sent, perhaps after a pause.
    Answered(Question, Point),
}

#[derive(Clone, Copy)]
struct Question {
    seat: i32,
    version: i32,
}

/// What it writes to its standard error is shown under its name.
pub(crate) fn spawn(
    name: &str,
    program: &EngineCommand,
    setup: GameSetup,
) -> anyhow::Result<ExternalEngine> {
    let name = name.to_owned();
    ExternalEngine::spawn(program, setup, move |line| note(&escape(&format!("{name}: {line}"))))
}

/// `show` sees each update of the game.
pub(crate) async fn play(
    client: &Client,
    game: Game,
    engines: &mut Engines,
    show: impl Fn(&Game, Option<&Event>) -> anyhow::Result<()>,
) -> anyhow::Result<PlayOutcome> {
    let history = MoveHistory::fetch(client, &game).await.map_err(explain)?;
    let mut updates = pin!(follow(client.clone(), game.clone()));
    let mut seated = SeatedGame {
        client,
        engines,
        game,
        history,
        turn: Turn::Waiting(0),
        unused_time: Duration::MAX,
    };
    while is_in_progress(&seated.game) || seated.is_timeout_in_doubt() {
        if let Some(failed) = seated.send_answer().await? {
            return Ok(failed);
        }
        seated.ask();
        let slept_at = Instant::now();
        let failed = tokio::select! {
            biased;
            () = sleep(TICK_INTERVAL) => None,
            update = updates.try_next(), if is_in_progress(&seated.game) => {
                let Some((game, event)) = update? else { break };
                show(&game, event.as_ref())?;
                seated.take(game, event);
                None
            }
            failed = seated.receive_answer() => failed,
        };
        if let Some(failed) = failed {
            return Ok(failed);
        }
        // After a longer wait than that, it is this process that was away.
        seated.count_think_time(slept_at.elapsed().min(MAX_OVERHEAD));
    }
    Ok(PlayOutcome::Over { was_slow: seated.was_slow(), game: Box::new(seated.game) })
}

impl SeatedGame<'_> {
    fn take(&mut self, game: Game, event: Option<Event>) {
        self.game = game;
        event.inspect(|event| self.history.take(event));
    }

    fn ask(&mut self) {
        let Game { next_player: seat, version, paused, .. } = self.game;
        let is_due = matches!(self.turn, Turn::Waiting(awaited) if version >= awaited) && !paused;
        let Some(engine) = self.engines.get_mut(&seat).filter(|_| is_due) else { return };
        let stone = |&PlayedMove { player, row, col, .. }: &PlayedMove| Stone {
            point: Point { row, col },
            is_own: player == seat,
        };
        engine.ask(self.history.moves.iter().map(stone).collect(), time_left(&self.game, seat));
        self.turn = Turn::Asked(Question { seat, version });
        let per_move = self.game.time_control.and_then(|it| it.per_move).or(self.game.move_timeout);
        let per_move = per_move.and_then(|limit| limit.try_into().ok());
        self.unused_time =
            per_move.into_iter().chain(time_left(&self.game, seat)).min().unwrap_or_default();
    }

    fn was_slow(&self) -> bool {
        self.unused_time <= MAX_OVERHEAD
    }

    /// An engine has lost on time before it had all of its time. The rest shows whose fault that is.
    fn is_timeout_in_doubt(&self) -> bool {
        let is_thinking = matches!(self.turn, Turn::Asked(_));
        is_thinking && self.game.end_reason() == EndReason::Timeout && !self.was_slow()
    }

    fn count_think_time(&mut self, span: Duration) {
        if !matches!(self.turn, Turn::Waiting(_)) && !self.game.paused {
            self.unused_time = self.unused_time.saturating_sub(span);
        }
    }

    /// Waits for the engine that was asked, or else for ever.
    async fn receive_answer(&mut self) -> Option<PlayOutcome> {
        let Turn::Asked(question) = self.turn else { return pending().await };
        match self.engines.get_mut(&question.seat)?.next_move().await {
            Ok(point) => self.turn = Turn::Answered(question, point),
            Err(fault) => return Some(PlayOutcome::Failed(question.seat, fault)),
        }
        None
    }

    async fn send_answer(&mut self) -> anyhow::Result<Option<PlayOutcome>> {
        let Turn::Answered(Question { seat, version }, point) = self.turn else { return Ok(None) };
        let request = MoveRequest {
            game_id: self.game.game_id.clone(),
            row: Some(point.row),
            col: Some(point.col),
            player: seat,
            expected_version: Some(version),
        };
        let refusal = match send_move(self.client, request).await {
            Ok(version) => {
                self.turn = Turn::Waiting(version);
                return Ok(None);
            }
            Err(refusal) => refusal,
        };
        match reason(&refusal).as_str() {
            "GAME_PAUSED" => {}
            "VERSION_MISMATCH" | "GAME_OVER" => self.turn = Turn::Waiting(version + 1),
            "OUT_OF_BOUNDS" | "CELL_OCCUPIED" => {
                return Ok(Some(PlayOutcome::Failed(seat, EngineFault::IllegalMove(point))));
            }
            _ => return Err(explain(refusal)),
        }
        Ok(None)
    }
}

/// What a seat had left of its time at the start of the turn.
pub(crate) fn time_left(game: &Game, seat: i32) -> Option<Duration> {
    let index = usize::try_from(seat - 1).ok()?;
    (*game.time_left.get(index)?).try_into().ok()
}
