//! Thinking time, as on a chess clock.

use std::time::Duration;

use smallvec::{SmallVec, smallvec};

use super::{
    Time,
    outage::{Outages, TurnStart},
};
use crate::engine::player::PlayerId;

/// At least one of `initial` and `per_move` is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TimeControl {
    pub initial: Option<Duration>,
    pub increment: Option<Duration>,
    pub per_move: Option<Duration>,
    pub first_move: Option<Duration>,
    /// A timeout never aborts the game.
    pub forfeit_no_shows: bool,
}

/// The players' clocks at the start of a turn, or at the end of the game.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Clocks {
    /// What is left of each player's `initial`. Empty without one.
    pub left: SmallVec<[Duration; 2]>,
    /// One bit for each player who still has `first_move` to spend, the lowest for player 1.
    pub first_move_pending: u16,
    pub turn_start: TurnStart,
}

impl Clocks {
    pub(in crate::engine) fn new(control: &TimeControl, players: usize, turn: TurnStart) -> Self {
        Self {
            left: control.initial.map(|initial| smallvec![initial; players]).unwrap_or_default(),
            first_move_pending: control.first_move.map_or(0, |_| u16::MAX >> (16 - players)),
            turn_start: turn,
        }
    }

    pub fn awaits(&self, player: PlayerId) -> bool {
        self.first_move_pending >> player.index() & 1 == 1
    }

    pub(in crate::engine) fn deadline(
        &self,
        control: &TimeControl,
        player: PlayerId,
        outages: &Outages,
    ) -> Time {
        outages.deadline(self.turn_start, self.allowance(control, player))
    }

    /// The least time that any turn from now on can be given, however the game goes.
    pub(in crate::engine) fn shortest_turn(
        &self,
        control: &TimeControl,
        is_in: impl Fn(usize) -> bool,
    ) -> Duration {
        let banks =
            self.left.iter().enumerate().filter(|&(seat, _)| is_in(seat)).map(|(_, left)| *left);
        let first_move = control.first_move.filter(|_| self.first_move_pending != 0);
        banks.chain(control.per_move).chain(first_move).min().unwrap_or_default()
    }

    /// Charges the player on turn for the turn so far, and gives a move its increment.
    pub(in crate::engine) fn end_turn(
        &mut self,
        control: &TimeControl,
        player: PlayerId,
        has_moved: bool,
        now: Time,
        outages: &Outages,
    ) {
        let used = outages.charged_time(self.turn_start, now).min(self.allowance(control, player));
        if self.awaits(player) {
            self.first_move_pending &= !(u16::from(has_moved) << player.index());
        } else if let Some(left) = self.left.get_mut(player.index()) {
            let earned = control.increment.filter(|_| has_moved).unwrap_or_default();
            *left = left.saturating_sub(used).saturating_add(earned);
        }
    }

    fn allowance(&self, control: &TimeControl, player: PlayerId) -> Duration {
        let usual =
            self.left.get(player.index()).copied().into_iter().chain(control.per_move).min();
        control.first_move.filter(|_| self.awaits(player)).or(usual).unwrap_or_default()
    }
}
