//! Judges whether the player on turn has run out of time, and says when that can next happen.

use crate::engine::{
    event::{Action, Event},
    game::Game,
    player::PlayerId,
    state::Outcome,
    time::{Outages, Time, TimeContext},
};

impl Game {
    /// The event that eliminates the player on turn, if the deadline has come.
    #[inline]
    pub(crate) fn decide_timeout(&self, time_context: TimeContext) -> Option<Event> {
        if time_context.now < self.deadline(time_context.outages)? {
            return None;
        }
        self.timeout_after(self.history.move_count(), time_context)
    }

    /// When the player on turn runs out of time, allowing for all outages so far.
    #[inline]
    pub(crate) fn deadline(&self, outages: &Outages) -> Option<Time> {
        self.state().current_deadline(self.rules(), outages)
    }

    /// Whether the game is in progress under a time limit. It may be paused.
    pub(crate) fn is_timed_and_in_progress(&self) -> bool {
        self.state().clocks.is_some() && !self.state().is_over()
    }

    /// Since when the game has waited for a move that may never come. `None` if it is paused, or if
    /// a deadline or a bot will move it on.
    pub(crate) fn idle_since(&self) -> Option<Time> {
        let state = self.state();
        if state.is_paused() || state.deadline().is_some() || self.bot_on_turn().is_some() {
            return None;
        }
        Some(self.update_time())
    }

    /// The earliest time at which any player can run out, whatever moves are made from `now` on.
    /// `deadline` is the current one. Only a system clock that goes back can cause an earlier one.
    pub(crate) fn earliest_timeout(&self, deadline: Time, now: Time) -> Time {
        let (Some(clocks), Some(control)) = (self.state().clocks(), self.rules().time_limit())
        else {
            return deadline;
        };
        let shortest_turn = clocks.shortest_turn(control, self.eliminated());
        deadline.min(now.max(self.update_time()).plus(shortest_turn))
    }

    /// The timeout of the player on turn, in a game in which this many moves were made.
    pub(super) fn timeout_after(&self, moves: usize, time_context: TimeContext) -> Option<Event> {
        let turn = self.state().turn()?;
        let time_context = time_context.not_before(self.update_time());
        let state = if self.timeout_aborts_game(turn.player, moves) {
            self.end_game(Outcome::AbortedByTimeout, time_context)
        } else {
            self.after_elimination(turn, turn.player, Outcome::WonByTimeout, time_context)
        };
        let action = Action::TimedOut(turn.player);
        Some(Event { time: time_context.now, action, state, ruling_details: None })
    }

    /// Whether a timeout of this player aborts the game, because the game has not really begun.
    fn timeout_aborts_game(&self, player: PlayerId, moves: usize) -> bool {
        if self.rules().time_limit().is_some_and(|control| control.forfeit_no_shows) {
            return false;
        }
        let is_no_show =
            self.state().clocks().is_some_and(|clocks| clocks.awaits_first_move(player));
        is_no_show || moves <= self.rules().opening_length()
    }
}
