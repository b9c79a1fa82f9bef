//! Judges a ruling: whether the arbiter may make it, and the state that it leads to.

use std::{sync::Arc, time::Duration};

use super::Decision;
use crate::engine::{
    cell::Cell,
    event::{Action, Event},
    game::Game,
    player::PlayerId,
    refusal::Refusal,
    rules::{MAX_CLOCK_TIME, MIN_CLOCK_TIME},
    ruling::{Ruling, RulingDetails},
    state::{GameState, Outcome, Status, Turn},
    time::{TimeContext, TurnEnd},
    version::Version,
};

impl Game {
    pub(super) fn decide_ruling(
        &self,
        ruling: Ruling,
        expected_version: Option<Version>,
        time_context: TimeContext,
    ) -> Result<Decision, Refusal> {
        let decision =
            self.decide_ruling_without_take_back_limit(ruling, expected_version, time_context)?;
        if let (Decision::New(_), Ruling::TakeBack { moves }) = (&decision, ruling) {
            self.check_take_back_limit(moves as usize)?;
        }
        Ok(decision)
    }

    /// Judges a ruling by everything but the limit on take-backs. A stored ruling is reviewed in
    /// this way, because formats up to 3 had no such limit.
    pub(super) fn decide_ruling_without_take_back_limit(
        &self,
        ruling: Ruling,
        expected_version: Option<Version>,
        time_context: TimeContext,
    ) -> Result<Decision, Refusal> {
        if let Some(player) = ruling.player() {
            self.check_player(player)?;
        }
        let action = Action::Ruled(ruling);
        if let Some(version) = self.find_repeat(action, expected_version)? {
            return Ok(Decision::Repeat(version));
        }
        let state = self.after_ruling(ruling, time_context)?;
        self.check_ruling_limit(ruling, time_context.now)?;
        let cleared = self.cells_cleared_by(ruling);
        let ruling_details = RulingDetails { cleared, ..RulingDetails::default() }.unless_empty();
        Ok(Decision::New(Event { time: time_context.now, action, state, ruling_details }))
    }

    /// The state after a ruling. An overrule needs a finished game, and the others one in progress.
    fn after_ruling(
        &self,
        ruling: Ruling,
        time_context: TimeContext,
    ) -> Result<GameState, Refusal> {
        match (ruling, self.state().turn()) {
            (Ruling::Overrule { .. } | Ruling::Annul, Some(_)) => Err(Refusal::GameNotOver),
            (Ruling::Overrule { winner }, None) => {
                let outcome = Outcome::declared(PlayerId::new(winner));
                Ok(GameState::over(outcome, self.state().clocks.clone()))
            }
            (Ruling::Annul, None) => {
                Ok(GameState::over(Outcome::AbortedByDeclaration, self.state().clocks.clone()))
            }
            (_, None) => Err(self.game_over()),
            (Ruling::Pause | Ruling::Resume, Some(turn)) => {
                let next_turn = Turn { is_paused: ruling == Ruling::Pause, ..*turn };
                Ok(self.change_turn(next_turn, TurnEnd::Interrupted, time_context))
            }
            (Ruling::AddTime { player, micros }, Some(_)) => {
                self.after_added_time(self.check_player(player)?, micros, time_context)
            }
            (Ruling::TakeBack { moves }, Some(turn)) => {
                self.after_take_back(turn, moves, time_context)
            }
            (Ruling::RevokeTokens { .. } | Ruling::Warn { .. }, Some(turn)) => {
                Ok(self.continue_turn(*turn, time_context))
            }
        }
    }

    /// The state after time is added to a player's clock, or taken off it. The turn goes on, so
    /// that `per_move` does not start afresh.
    fn after_added_time(
        &self,
        player: PlayerId,
        micros: i64,
        time_context: TimeContext,
    ) -> Result<GameState, Refusal> {
        self.check_not_eliminated(player)?;
        let invalid = |problem| Refusal::InvalidRuling { field: "ruling.add_time.time", problem };
        let no_initial_time = || invalid("needs a game with a time_control.initial".into());
        let time_left = self.time_left_at(player, time_context).ok_or_else(no_initial_time)?;
        if !(MIN_CLOCK_TIME..=MAX_CLOCK_TIME).contains(&add_signed(time_left, micros)) {
            let (player, seconds) = (player.number(), time_left.as_secs_f64());
            return Err(invalid(format!(
                "must leave 1 second to 30 days, and player {player} has {seconds:.1} s"
            )));
        }
        let mut state = self.state().clone();
        let clocks = Arc::make_mut(state.clocks.as_mut().ok_or_else(no_initial_time)?);
        clocks.time_left[player.index()] = add_signed(clocks.time_left[player.index()], micros);
        state.set_deadline(state.current_deadline(self.rules(), time_context.outages));
        Ok(state)
    }

    /// The state after the last `moves` moves are taken back. The player of the earliest is on
    /// turn again. A pause stays, and all offers of a draw lapse.
    fn after_take_back(
        &self,
        turn: &Turn,
        moves: i32,
        time_context: TimeContext,
    ) -> Result<GameState, Refusal> {
        let max_moves = self.max_take_back();
        let count = usize::try_from(moves).ok().filter(|count| (1..=max_moves).contains(count));
        let Some((player, _)) = count.and_then(|count| self.marks().nth_back(count - 1)) else {
            let problem = format!(
                "is {moves}, and this game has {max_moves} to take back: \
                 its opening stays, and so do the moves before a resignation or a timeout"
            );
            return Err(Refusal::InvalidRuling { field: "ruling.take_back.moves", problem });
        };
        let next_turn = Turn { is_paused: turn.is_paused, ..Turn::new(player) };
        Ok(self.change_turn(next_turn, TurnEnd::Interrupted, time_context))
    }

    /// The cells that a take-back frees, oldest first. Other rulings free none.
    fn cells_cleared_by(&self, ruling: Ruling) -> Vec<Cell> {
        let Ruling::TakeBack { moves } = ruling else { return Vec::new() };
        let kept = self.mark_count().saturating_sub(moves as usize);
        self.marks().skip(kept).map(|(_, cell)| cell).collect()
    }

    /// Whether the game is already as the ruling would make it, so that the ruling is a repeat.
    pub(super) fn is_ruling_in_effect(&self, ruling: Ruling) -> bool {
        let state = self.state();
        match ruling {
            Ruling::Pause => state.is_paused(),
            Ruling::Resume => !state.is_paused() && !state.is_over(),
            Ruling::Overrule { winner: 0 } => state.status() == Status::Draw,
            Ruling::Overrule { winner } => self.winner() == winner,
            Ruling::Annul => state.status() == Status::Aborted,
            Ruling::RevokeTokens { player } => self.is_permanently_revoked(player),
            Ruling::AddTime { .. } | Ruling::TakeBack { .. } | Ruling::Warn { .. } => false,
        }
    }
}

/// Adds microseconds, which may be negative, to a duration. It stops at zero.
fn add_signed(duration: Duration, micros: i64) -> Duration {
    let change = Duration::from_micros(micros.unsigned_abs());
    if micros < 0 { duration.saturating_sub(change) } else { duration.saturating_add(change) }
}
