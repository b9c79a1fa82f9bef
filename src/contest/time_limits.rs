//! An engine's time: what it is told, when it has lost, and what the server is asked to enforce.

use std::time::Duration;

use super::gomocup::GameSetup;
use crate::{
    client::stored_time_left,
    proto::{Game, TimeControl},
};

/// The time that an engine is told for each move, if no limit is given.
pub(crate) const DEFAULT_MOVE_TIME: Duration = Duration::from_secs(1);
/// How much longer the server's limits are than the runner's. The runner times an engine at its
/// pipes, and needs this long to bring a late move or a warning to the server.
const SERVER_ALLOWANCE: Duration = Duration::from_secs(1);
/// The most time that an engine in a single seat is told less than the game's limit for a move.
const MAX_SEAT_RESERVE: Duration = Duration::from_secs(1);

/// The limits of a match. At least one of `move_time` and `game_time` is set.
#[derive(Clone, Copy)]
pub(crate) struct TimeLimits {
    pub move_time: Option<Duration>,
    pub game_time: Option<Duration>,
    /// What each move adds to `game_time`.
    pub increment: Option<Duration>,
    /// How far an engine may overrun either time before it loses.
    pub margin: Duration,
}

/// An engine's time for one turn.
#[derive(Clone, Copy)]
pub(crate) struct TurnTime {
    /// What the engine is told is left of its time for the game.
    pub time_left: Option<Duration>,
    /// The thinking time at which the engine loses. `None` if the server alone decides that.
    pub limit: Option<Duration>,
}

impl TimeLimits {
    /// The limits that the server enforces. They end a game whose runner is away.
    pub fn time_control(&self) -> anyhow::Result<TimeControl> {
        let extended = |time: Duration| (time + self.margin + SERVER_ALLOWANCE).try_into();
        Ok(TimeControl {
            initial: self.game_time.map(extended).transpose()?,
            increment: self.increment.map(TryInto::try_into).transpose()?,
            per_move: self.move_time.map(extended).transpose()?,
            first_move: None,
            forfeit_no_shows: true,
        })
    }

    /// The time of the engine on turn.
    pub(super) fn for_turn(&self, game: &Game) -> TurnTime {
        let on_server = stored_time_left(game, game.next_player);
        let game_limit = on_server.map(|time| time.saturating_sub(SERVER_ALLOWANCE));
        let move_limit = self.move_time.map(|time| time + self.margin);
        TurnTime {
            time_left: game_limit.map(|limit| limit.saturating_sub(self.margin)),
            limit: game_limit.into_iter().chain(move_limit).min(),
        }
    }

    /// The longest that an engine may think in a turn without an overrun.
    pub(super) fn told_time(&self, turn: TurnTime) -> Duration {
        turn.time_left.into_iter().chain(self.move_time).min().unwrap_or(Duration::MAX)
    }
}

/// What to tell an engine that takes a seat in a game that is no match's.
pub(crate) fn seat_setup(game: &Game, start_time: Duration) -> GameSetup {
    let control = game.time_control.unwrap_or_default();
    let game_time = control.initial.and_then(|time| time.try_into().ok());
    let move_limit = control.per_move.or(game.move_timeout);
    let move_limit: Option<Duration> = move_limit.and_then(|time| time.try_into().ok());
    // An engine is told less than the limit, because engines overrun their time, and the move must
    // still travel to the server.
    let move_time = move_limit.map(|limit| limit - MAX_SEAT_RESERVE.min(limit / 2));
    GameSetup {
        size: game.size,
        win_length: game.win_length,
        is_exact: game.exact_length,
        move_time: move_time.or(game_time).unwrap_or(DEFAULT_MOVE_TIME),
        game_time,
        start_time,
    }
}
