//! A game's time limit, and the players' clocks under it.

use std::time::Duration;

use smallvec::{SmallVec, smallvec};

use super::{
    Time,
    outage::{Outages, TurnStart},
};
use crate::engine::{memory::spilled_bytes, player::PlayerId};

/// A game's time limit. At least one of `initial` and `per_move` is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TimeControl {
    /// Each player's time for the whole game, as on a chess clock.
    pub initial: Option<Duration>,
    /// The time that a player gains with each move.
    pub increment: Option<Duration>,
    /// The limit for any one turn.
    pub per_move: Option<Duration>,
    /// The limit for each player's first move, in place of the other limits.
    pub first_move: Option<Duration>,
    /// Whether a timeout is a loss even in a game that has not begun, and so never aborts it.
    pub forfeit_no_shows: bool,
}

/// The players' clocks at the start of a turn, or at the end of the game.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Clocks {
    /// What is left of each player's `initial`. Empty if the time control has none.
    pub time_left: SmallVec<[Duration; 2]>,
    /// One bit for each player who still has `first_move` to spend, the lowest for player 1.
    pub first_move_pending: u16,
    pub turn_start: TurnStart,
}

/// How a turn ends. Only a move earns the increment, and uses up `first_move`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) enum TurnEnd {
    Moved,
    /// By anything but a move, such as a pause or a resignation.
    Interrupted,
}

impl Clocks {
    /// Whether the player's first move is still to come, under a `first_move` limit.
    pub fn awaits_first_move(&self, player: PlayerId) -> bool {
        self.first_move_pending & player.bit() != 0
    }

    /// The clocks at the start of a game.
    pub(in crate::engine) fn new(
        control: &TimeControl,
        players: usize,
        turn_start: TurnStart,
    ) -> Self {
        let all_players = u16::MAX >> (16 - players);
        Self {
            time_left: control
                .initial
                .map(|initial| smallvec![initial; players])
                .unwrap_or_default(),
            first_move_pending: if control.first_move.is_some() { all_players } else { 0 },
            turn_start,
        }
    }

    /// When `player`, who is on turn, runs out of time.
    pub(in crate::engine) fn deadline(
        &self,
        control: &TimeControl,
        player: PlayerId,
        outages: &Outages,
    ) -> Time {
        outages.deadline(self.turn_start, self.allowance(control, player))
    }

    /// The least time that any turn from now on can be given, however the game goes. `eliminated`
    /// has a bit for each player who gets no more turns.
    pub(in crate::engine) fn shortest_turn(
        &self,
        control: &TimeControl,
        eliminated: u16,
    ) -> Duration {
        let still_in =
            self.time_left.iter().enumerate().filter(|&(seat, _)| eliminated >> seat & 1 == 0);
        let times_left = still_in.map(|(_, &time_left)| time_left);
        let first_move = if self.first_move_pending == 0 { None } else { control.first_move };
        times_left.chain(control.per_move).chain(first_move).min().unwrap_or_default()
    }

    /// Charges `player`, who is on turn, for the turn so far, and gives a move its increment.
    pub(in crate::engine) fn end_turn(
        &mut self,
        control: &TimeControl,
        player: PlayerId,
        turn_end: TurnEnd,
        now: Time,
        outages: &Outages,
    ) {
        let used = outages.charged_time(self.turn_start, now).min(self.allowance(control, player));
        if self.awaits_first_move(player) {
            if turn_end == TurnEnd::Moved {
                self.first_move_pending &= !player.bit();
            }
        } else if let Some(time_left) = self.time_left.get_mut(player.index()) {
            *time_left = time_left.saturating_sub(used);
            if turn_end == TurnEnd::Moved {
                *time_left = time_left.saturating_add(control.increment.unwrap_or_default());
            }
        }
    }

    /// The memory that the clocks take, inline and on the heap.
    pub(in crate::engine) fn total_bytes(&self) -> usize {
        size_of::<Self>() + spilled_bytes(&self.time_left)
    }

    /// How long a turn of this player may last.
    fn allowance(&self, control: &TimeControl, player: PlayerId) -> Duration {
        if let Some(first_move) = control.first_move
            && self.awaits_first_move(player)
        {
            return first_move;
        }
        let time_left = self.time_left.get(player.index()).copied();
        time_left.into_iter().chain(control.per_move).min().unwrap_or_default()
    }
}
