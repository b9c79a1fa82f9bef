//! Whose turn comes next, and until when.

use std::{sync::Arc, time::Duration};

use crate::engine::{
    game::Game,
    player::PlayerId,
    state::{EndReason, GameState, Status},
    time::{Clocks, TimeContext},
};

impl Game {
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
