//! Plays a game's seats with engines: asks the one on turn, and sends its move.

use std::{collections::BTreeMap, future::pending, pin::pin, time::Duration};

use futures_util::TryStreamExt;
use tokio::time::{Instant, sleep};

use super::gomocup::{Engine, Fault, Point, Program, Setup, Stone};
use crate::{
    cli::terminal::game::escape,
    client::{
        connect::{Client, explain, reason},
        follow::{follow, is_running, note, send_move},
        moves::{Move, Past},
    },
    proto::{EndReason, Event, Game, MoveRequest},
};

/// For a game with no limit of its own.
pub(crate) const USUAL_MOVE_TIME: Duration = Duration::from_secs(1);
/// An engine loses this long after the time that it was told, as at Gomocup.
pub(crate) const GRACE: Duration = Duration::from_secs(1);
/// What a move may be charged beyond the engine's own time.
const MAX_OVERHEAD: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

/// By the number of their seat.
pub(crate) type Engines = BTreeMap<i32, Engine>;

pub(crate) enum Outcome {
    /// With whether the last engine to be asked took all of its time by itself.
    Over { game: Box<Game>, was_slow: bool },
    /// The engine in this seat cannot play on.
    Failed(i32, Fault),
}

struct Table<'a> {
    client: &'a Client,
    engines: &'a mut Engines,
    game: Game,
    past: Past,
    turn: Turn,
    /// How much longer the engine that was last asked could have thought.
    spare: Duration,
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
pub(crate) fn spawn(name: &str, program: &Program, setup: Setup) -> anyhow::Result<Engine> {
    let name = name.to_owned();
    Engine::spawn(program, setup, move |line| note(&escape(&format!("{name}: {line}"))))
}

/// `show` sees each update of the game.
pub(crate) async fn play(
    client: &Client,
    game: Game,
    engines: &mut Engines,
    show: impl Fn(&Game, Option<&Event>) -> anyhow::Result<()>,
) -> anyhow::Result<Outcome> {
    let past = Past::fetch(client, &game).await.map_err(explain)?;
    let mut updates = pin!(follow(client.clone(), game.clone()));
    let mut table =
        Table { client, engines, game, past, turn: Turn::Waiting(0), spare: Duration::MAX };
    while is_running(&table.game) || table.is_in_doubt() {
        if let Some(failed) = table.send_answer().await? {
            return Ok(failed);
        }
        table.ask();
        let slept_at = Instant::now();
        let failed = tokio::select! {
            biased;
            () = sleep(TICK) => None,
            update = updates.try_next(), if is_running(&table.game) => {
                let Some((game, event)) = update? else { break };
                show(&game, event.as_ref())?;
                table.take(game, event);
                None
            }
            failed = table.hear() => failed,
        };
        if let Some(failed) = failed {
            return Ok(failed);
        }
        // After a longer wait than that, it is this process that was away.
        table.count_thought(slept_at.elapsed().min(MAX_OVERHEAD));
    }
    Ok(Outcome::Over { was_slow: table.was_slow(), game: Box::new(table.game) })
}

impl Table<'_> {
    fn take(&mut self, game: Game, event: Option<Event>) {
        self.game = game;
        event.inspect(|event| self.past.take(event));
    }

    fn ask(&mut self) {
        let Game { next_player: seat, version, paused, .. } = self.game;
        let is_due = matches!(self.turn, Turn::Waiting(awaited) if version >= awaited) && !paused;
        let Some(engine) = self.engines.get_mut(&seat).filter(|_| is_due) else { return };
        let stone = |&Move { player, row, col, .. }: &Move| Stone {
            point: Point { row, col },
            is_own: player == seat,
        };
        engine.ask(self.past.moves.iter().map(stone).collect(), bank(&self.game, seat));
        self.turn = Turn::Asked(Question { seat, version });
        let per_move = self.game.time_control.and_then(|it| it.per_move).or(self.game.move_timeout);
        let per_move = per_move.and_then(|limit| limit.try_into().ok());
        self.spare = per_move.into_iter().chain(bank(&self.game, seat)).min().unwrap_or_default();
    }

    fn was_slow(&self) -> bool {
        self.spare <= MAX_OVERHEAD
    }

    /// An engine has lost on time before it had all of its time. The rest shows whose fault that is.
    fn is_in_doubt(&self) -> bool {
        let is_thinking = matches!(self.turn, Turn::Asked(_));
        is_thinking && self.game.end_reason() == EndReason::Timeout && !self.was_slow()
    }

    fn count_thought(&mut self, span: Duration) {
        if !matches!(self.turn, Turn::Waiting(_)) && !self.game.paused {
            self.spare = self.spare.saturating_sub(span);
        }
    }

    /// Waits for the engine that was asked, or else for ever.
    async fn hear(&mut self) -> Option<Outcome> {
        let Turn::Asked(question) = self.turn else { return pending().await };
        match self.engines.get_mut(&question.seat)?.choice().await {
            Ok(point) => self.turn = Turn::Answered(question, point),
            Err(fault) => return Some(Outcome::Failed(question.seat, fault)),
        }
        None
    }

    async fn send_answer(&mut self) -> anyhow::Result<Option<Outcome>> {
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
                return Ok(Some(Outcome::Failed(seat, Fault::Illegal(point))));
            }
            _ => return Err(explain(refusal)),
        }
        Ok(None)
    }
}

/// What a seat had left of its time at the start of the turn.
pub(crate) fn bank(game: &Game, seat: i32) -> Option<Duration> {
    let index = usize::try_from(seat - 1).ok()?;
    (*game.time_left.get(index)?).try_into().ok()
}
