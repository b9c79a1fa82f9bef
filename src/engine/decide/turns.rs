//! Builds the next state, with its clocks: the turn continues, the turn changes, or the game ends.

use std::{sync::Arc, time::Duration};

use crate::engine::{
    game::Game,
    player::PlayerId,
    state::{GameState, Outcome, Turn},
    time::{Clocks, TimeContext, TurnEnd},
};

impl Game {
    /// The first player after this one who is still in the game.
    #[inline(always)]
    pub(crate) fn player_after(&self, player: PlayerId) -> PlayerId {
        player.next_in_game(self.rules().player_count(), self.eliminated())
    }

    /// The state in which the current turn goes on as `turn`, and its clock keeps running.
    pub(super) fn continue_turn(&self, turn: Turn, time_context: TimeContext) -> GameState {
        let deadline = self.deadline(time_context.outages);
        GameState::in_progress(Turn { deadline, ..turn }, self.state().clocks.clone())
    }

    /// The state in which the current turn is charged, and `next_turn` begins with a new deadline.
    #[inline(always)]
    pub(super) fn change_turn(
        &self,
        next_turn: Turn,
        turn_end: TurnEnd,
        time_context: TimeContext,
    ) -> GameState {
        let clocks = self.clocks_after_turn(turn_end, time_context);
        GameState::begin_turn(next_turn, clocks, self.rules(), time_context.outages)
    }

    /// The state in which the current turn is charged, and the game is over.
    #[inline(always)]
    pub(super) fn end_game(&self, outcome: Outcome, time_context: TimeContext) -> GameState {
        let turn_end = match outcome {
            Outcome::WonByLine(_) | Outcome::DrawByFullBoard => TurnEnd::Moved,
            _ => TurnEnd::Interrupted,
        };
        GameState::over(outcome, self.clocks_after_turn(turn_end, time_context))
    }

    /// What a player has left of `initial`, with the turn so far taken off.
    pub(super) fn time_left_at(
        &self,
        player: PlayerId,
        time_context: TimeContext,
    ) -> Option<Duration> {
        let clocks = self.clocks_after_turn(TurnEnd::Interrupted, time_context)?;
        clocks.time_left.get(player.index()).copied()
    }

    /// The clocks if the current turn ended now. `None` without a time limit.
    #[inline(always)]
    fn clocks_after_turn(
        &self,
        turn_end: TurnEnd,
        time_context: TimeContext,
    ) -> Option<Arc<Clocks>> {
        self.charge_turn(self.state().clocks()?, turn_end, time_context)
    }

    /// Charges the current turn to a copy of the clocks, and starts them again. It is not inlined,
    /// which keeps a move with no time limit short.
    #[inline(never)]
    fn charge_turn(
        &self,
        clocks: &Clocks,
        turn_end: TurnEnd,
        TimeContext { now, decided_at, outages }: TimeContext,
    ) -> Option<Arc<Clocks>> {
        let mut clocks = clocks.clone();
        if !self.is_in_opening() && !self.state().is_paused() {
            let control = self.rules().time_limit()?;
            clocks.end_turn(control, self.state().next_player()?, turn_end, now, outages);
        }
        clocks.turn_start = outages.start_turn(now.max(decided_at));
        Some(Arc::new(clocks))
    }
}
