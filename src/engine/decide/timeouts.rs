//! Judges whether the player on turn has run out of time.

use crate::engine::{
    event::{Action, Event},
    game::Game,
    player::PlayerId,
    state::{EndReason, Status},
    time::{Outages, Time, TimeContext},
};

impl Game {
    /// The event that takes the player on turn out, once the deadline has come.
    #[inline]
    pub(crate) fn timeout(&self, time_context: TimeContext) -> Option<Event> {
        self.deadline(time_context.outages).filter(|&deadline| deadline <= time_context.now)?;
        self.timeout_after(self.history.move_count(), time_context)
    }

    /// The timeout of the player on turn, in a game in which this many moves were made.
    pub(super) fn timeout_after(&self, moves: usize, time_context: TimeContext) -> Option<Event> {
        let player = self.state().next_player?;
        let time_context =
            TimeContext { now: time_context.now.max(self.update_time()), ..time_context };
        let state = if self.timeout_aborts_game(player, moves) {
            self.ended(Status::Aborted, None, EndReason::Timeout, time_context)
        } else {
            self.after_elimination(player, EndReason::Timeout, time_context)
        };
        Some(Event {
            time: time_context.now,
            action: Action::TimedOut(player),
            state: state,
            ruling_details: None,
        })
    }

    /// Whether a timeout of this player aborts the game, because it has not really begun.
    fn timeout_aborts_game(&self, player: PlayerId, moves: usize) -> bool {
        if self.rules().clock().is_some_and(|control| control.forfeit_no_shows) {
            return false;
        }
        let never_came = self.state().clocks.as_ref().is_some_and(|it| it.awaits(player));
        never_came || moves <= self.rules().opening_length()
    }

    /// It is in progress under a time limit, though it may be paused.
    pub(crate) fn has_running_clock(&self) -> bool {
        self.state().clocks.is_some() && !self.state().is_over()
    }

    #[inline]
    pub(crate) fn deadline(&self, outages: &Outages) -> Option<Time> {
        self.state().current_deadline(self.rules(), outages)
    }

    /// Since when it has waited for a move that may never come. `None` if it is paused, or if a
    /// deadline or a bot will move it on.
    pub(crate) fn idle_since(&self) -> Option<Time> {
        let state = self.state();
        let goes_on = state.deadline.is_some() || self.bot_on_turn().is_some();
        (!state.is_paused && !goes_on).then(|| self.update_time())
    }

    /// A time before which nobody runs out, whatever moves are made from `now` on. Only a system
    /// clock that goes back can bring a deadline before it.
    pub(crate) fn safe_until(&self, deadline: Time, now: Time) -> Time {
        let clocks = self.state().clocks.as_ref().zip(self.rules().clock());
        let Some((clocks, control)) = clocks else { return deadline };
        let shortest = clocks.shortest_turn(control, |seat| self.eliminated() >> seat & 1 == 0);
        deadline.min(now.max(self.update_time()).plus(shortest))
    }
}
