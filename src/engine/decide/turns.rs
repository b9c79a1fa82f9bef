//! Whose turn comes next, and until when.

use std::{sync::Arc, time::Duration};

use crate::engine::{
    event::{EndReason, GameState, Status},
    game::Game,
    player::PlayerId,
    rules::Rules,
    time::{Clocks, Outages, Time, TurnStart},
};

/// What the rules are told about time.
#[derive(Clone, Copy)]
pub(crate) struct TimeContext<'a> {
    /// A command is judged, and its player charged, as of this time.
    pub now: Time,
    /// The next turn begins no earlier. It is later than `now` for a command that had to wait.
    pub decided_at: Time,
    pub outages: &'a Outages,
}

impl<'a> TimeContext<'a> {
    pub fn new(now: Time, outages: &'a Outages) -> Self {
        Self { now, decided_at: now, outages }
    }
}

impl TimeContext<'static> {
    /// With no outage behind it.
    pub fn at(now: Time) -> Self {
        static NONE: Outages = Outages::NONE;
        Self::new(now, &NONE)
    }
}

impl GameState {
    /// The deadline as it is now. The stored one knows only the outages before its event.
    #[inline]
    pub fn current_deadline(&self, rules: &Rules, outages: &Outages) -> Option<Time> {
        match (&self.clocks, rules.clock()) {
            (Some(clocks), Some(control)) if !self.is_paused => {
                Some(clocks.deadline(control, self.next_player?, outages))
            }
            _ => self.deadline,
        }
    }

    /// Whether it was stored in format 3 or earlier, under a `move_timeout`. That had a deadline and
    /// no clocks, and outages were charged.
    pub fn lacks_clocks(&self, rules: &Rules) -> bool {
        self.clocks.is_none() && rules.move_timeout().is_some()
    }

    /// A stored standing, with the clocks that it lacks. Its turn is then spared outages like any.
    pub fn with_clocks(self, rules: &Rules) -> Self {
        let Some(control) = rules.clock().filter(|_| self.lacks_clocks(rules)) else { return self };
        // With no deadline no clock runs, and the start is never used.
        let time = self.deadline.unwrap_or_default().minus(control.per_move.unwrap_or_default());
        let clocks = Clocks::new(control, rules.seats(), TurnStart { time, outages_before: 0 });
        Self { clocks: Some(Arc::new(clocks)), ..self }
    }

    #[inline(always)]
    fn turn_from(
        time_context: TimeContext,
        player: PlayerId,
        rules: &Rules,
        clocks: Option<Arc<Clocks>>,
    ) -> Self {
        let deadline = match (&clocks, rules.clock()) {
            (Some(clocks), Some(control)) => {
                Some(clocks.deadline(control, player, time_context.outages))
            }
            _ => None,
        };
        Self::turn(player, deadline, clocks)
    }
}

impl Game {
    /// Starts a game on an empty board.
    pub fn new(rules: Rules) -> Self {
        Self::start(rules, TimeContext::at(Time::default()))
    }

    pub(crate) fn start(rules: Rules, time_context: TimeContext) -> Self {
        let turn = || time_context.outages.start_turn(time_context.now);
        let start_clocks = |control| Arc::new(Clocks::new(control, rules.seats(), turn()));
        let clocks = rules.clock().map(start_clocks);
        let state = GameState::turn_from(time_context, rules.first_player(), &rules, clocks);
        Self::empty(rules, time_context.now, state)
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

    /// What a player has left of `initial`, with the turn so far taken off.
    pub(in crate::engine) fn time_left_at(
        &self,
        player: PlayerId,
        time_context: TimeContext,
    ) -> Option<Duration> {
        self.clocks_after_turn(false, time_context)?.left.get(player.index()).copied()
    }

    /// The first player after this one who is still in the game.
    #[inline(always)]
    pub(crate) fn player_after(&self, player: PlayerId) -> PlayerId {
        player.next_in_game(self.rules().seats(), self.eliminated())
    }

    /// Whether all who are still in, but for this player, have an offer of a draw standing.
    pub(in crate::engine) fn all_others_offer_draw(&self, player: PlayerId) -> bool {
        let accounted_for = self.state().draw_offers | self.eliminated() | player.bit();
        accounted_for.count_ones() as usize == self.rules().seats()
    }

    /// Where the game stands once `player` is out.
    pub(in crate::engine) fn after_elimination(
        &self,
        player: PlayerId,
        reason: EndReason,
        time_context: TimeContext,
    ) -> GameState {
        let next = self.player_after(player);
        if self.player_after(next) == player {
            return self.ended(Status::Won, Some(next), reason, time_context);
        }
        if self.all_others_offer_draw(player) {
            return self.ended(Status::Draw, None, EndReason::Agreement, time_context);
        }
        let turn = if self.state().next_player == Some(player) {
            self.new_turn(next, false, time_context).paused_if(self.state().is_paused)
        } else {
            self.same_turn(time_context)
        };
        GameState { draw_offers: self.state().draw_offers & !player.bit(), ..turn }
    }

    /// For an event that leaves the turn and its clock as they are.
    pub(in crate::engine) fn same_turn(&self, time_context: TimeContext) -> GameState {
        GameState { deadline: self.deadline(time_context.outages), ..self.state().clone() }
    }

    /// Ends the present turn, and begins one for `player`, with no pause and no offer.
    #[inline(always)]
    pub(in crate::engine) fn new_turn(
        &self,
        player: PlayerId,
        has_moved: bool,
        time_context: TimeContext,
    ) -> GameState {
        let clocks = self.clocks_after_turn(has_moved, time_context);
        GameState::turn_from(time_context, player, self.rules(), clocks)
    }

    #[inline(always)]
    pub(in crate::engine) fn ended(
        &self,
        status: Status,
        winner: Option<PlayerId>,
        reason: EndReason,
        time_context: TimeContext,
    ) -> GameState {
        let has_moved = matches!(reason, EndReason::Line | EndReason::BoardFull);
        GameState::end(status, winner, reason, self.clocks_after_turn(has_moved, time_context))
    }

    #[inline(always)]
    fn clocks_after_turn(&self, has_moved: bool, time_context: TimeContext) -> Option<Arc<Clocks>> {
        self.charge_turn(self.state().clocks.as_ref()?, has_moved, time_context)
    }

    /// Ends the turn on a copy of the clocks, and begins the next.
    #[inline(never)]
    fn charge_turn(
        &self,
        clocks: &Clocks,
        has_moved: bool,
        time_context: TimeContext,
    ) -> Option<Arc<Clocks>> {
        let TimeContext { now, decided_at: decided, outages } = time_context;
        let mut clocks = clocks.clone();
        if !self.is_in_opening() && !self.state().is_paused {
            let control = self.rules().clock()?;
            clocks.end_turn(control, self.state().next_player?, has_moved, now, outages);
        }
        clocks.turn_start = outages.start_turn(now.max(decided));
        Some(Arc::new(clocks))
    }
}
