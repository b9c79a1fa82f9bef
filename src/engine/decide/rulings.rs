//! What an arbiter may do to a game.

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
    state::{EndReason, GameState, Status},
    time::TimeContext,
    version::Version,
};

impl Game {
    pub(in crate::engine) fn decide_ruling(
        &self,
        ruling: Ruling,
        expected: Option<Version>,
        time_context: TimeContext,
    ) -> Result<Decision, Refusal> {
        let decision = self.decide_ruling_without_event_limit(ruling, expected, time_context)?;
        if let (Decision::New(_), Ruling::TakeBack { moves }) = (&decision, ruling) {
            self.check_take_back_limit(moves as usize)?;
        }
        Ok(decision)
    }

    /// For a stored ruling, since up to format 3 a game's length had no limit.
    pub(in crate::engine) fn decide_ruling_without_event_limit(
        &self,
        ruling: Ruling,
        expected: Option<Version>,
        time_context: TimeContext,
    ) -> Result<Decision, Refusal> {
        if let Some(player) = ruling.player() {
            self.seat(player)?;
        }
        let action = Action::Ruled(ruling);
        if let Some(version) = self.find_repeat(action, expected)? {
            return Ok(Decision::Repeat(version));
        }
        let state = self.after_ruling(ruling, time_context)?;
        self.check_ruling_limit(ruling, time_context.now)?;
        let ruling_details = RulingDetails::new(String::new(), self.cells_cleared_by(ruling));
        Ok(Decision::New(Event {
            time: time_context.now,
            action,
            state: state,
            ruling_details: ruling_details,
        }))
    }

    /// The version at which a seat's tokens were last revoked.
    pub(crate) fn last_revocation(&self, player: i32) -> Option<Version> {
        let revocation = Action::Ruled(Ruling::RevokeTokens { player });
        Some(self.history.non_moves().iter().rfind(|it| it.action == revocation)?.version)
    }

    /// Whether the ruling would change nothing.
    pub(in crate::engine) fn is_ruling_in_effect(&self, ruling: Ruling) -> bool {
        let state = self.state();
        match ruling {
            Ruling::Pause => state.is_paused,
            Ruling::Resume => !state.is_paused && !state.is_over(),
            Ruling::Overrule { winner: 0 } => state.status == Status::Draw,
            Ruling::Overrule { winner } => self.winner() == winner,
            Ruling::RevokeTokens { player } => self.is_permanently_revoked(player),
            Ruling::AddTime { .. } | Ruling::TakeBack { .. } => false,
        }
    }

    /// How many moves can be taken back.
    pub(in crate::engine) fn max_take_back(&self) -> usize {
        let after_opening = self.mark_count().saturating_sub(self.rules().opening_length());
        after_opening.min(self.history.marks_since_a_player_left())
    }

    fn after_ruling(
        &self,
        ruling: Ruling,
        time_context: TimeContext,
    ) -> Result<GameState, Refusal> {
        match (ruling, self.state().next_player) {
            (Ruling::Overrule { .. }, Some(_)) => Err(Refusal::GameNotOver),
            (Ruling::Overrule { winner }, None) => {
                let winner = PlayerId::new(winner);
                let status = if winner.is_some() { Status::Won } else { Status::Draw };
                Ok(GameState::end(status, winner, EndReason::Declared, self.state().clocks.clone()))
            }
            (_, None) => Err(self.game_over()),
            (Ruling::Pause | Ruling::Resume, Some(on_turn)) => {
                let turn =
                    self.new_turn(on_turn, false, time_context).paused_if(ruling == Ruling::Pause);
                Ok(GameState { draw_offers: self.state().draw_offers, ..turn })
            }
            (Ruling::AddTime { player, micros }, _) => {
                self.after_added_time(self.seat(player)?, micros, time_context)
            }
            (Ruling::TakeBack { moves }, _) => self.after_take_back(moves, time_context),
            (Ruling::RevokeTokens { .. }, _) => Ok(self.same_turn(time_context)),
        }
    }

    /// The turn goes on, so that `per_move` does not start afresh.
    fn after_added_time(
        &self,
        player: PlayerId,
        micros: i64,
        time_context: TimeContext,
    ) -> Result<GameState, Refusal> {
        if self.is_eliminated(player) {
            return Err(self.player_eliminated(player));
        }
        let invalid = |problem| Refusal::InvalidRuling { field: "ruling.add_time.time", problem };
        let no_bank = || invalid("needs a game with a time_control.initial".into());
        let left_now = self.time_left_at(player, time_context).ok_or_else(no_bank)?;
        if !(MIN_CLOCK_TIME..=MAX_CLOCK_TIME).contains(&add_signed(left_now, micros)) {
            let (player, seconds) = (player.number(), left_now.as_secs_f64());
            return Err(invalid(format!(
                "must leave 1 second to 30 days, and player {player} has {seconds:.1} s"
            )));
        }
        let mut state = self.state().clone();
        let clocks = Arc::make_mut(state.clocks.as_mut().ok_or_else(no_bank)?);
        clocks.left[player.index()] = add_signed(clocks.left[player.index()], micros);
        state.deadline = state.current_deadline(self.rules(), time_context.outages);
        Ok(state)
    }

    fn after_take_back(&self, moves: i32, time_context: TimeContext) -> Result<GameState, Refusal> {
        let most = self.max_take_back();
        let count = usize::try_from(moves).ok().filter(|count| (1..=most).contains(count));
        let Some((player, _)) = count.and_then(|count| self.marks().nth_back(count - 1)) else {
            let problem = format!(
                "is {moves}, and this game has {most} to take back: \
                 its opening stays, and so do the moves before a resignation or a timeout"
            );
            return Err(Refusal::InvalidRuling { field: "ruling.take_back.moves", problem });
        };
        Ok(self.new_turn(player, false, time_context).paused_if(self.state().is_paused))
    }

    fn cells_cleared_by(&self, ruling: Ruling) -> Vec<Cell> {
        let Ruling::TakeBack { moves } = ruling else { return Vec::new() };
        let kept = self.mark_count().saturating_sub(moves as usize);
        self.marks().skip(kept).map(|(_, cell)| cell).collect()
    }
}

fn add_signed(span: Duration, micros: i64) -> Duration {
    let by = Duration::from_micros(micros.unsigned_abs());
    if micros < 0 { span.saturating_sub(by) } else { span.saturating_add(by) }
}
