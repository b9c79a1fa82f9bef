//! Tells a new command from one that was carried out before, and from one that comes too late.

use crate::engine::{
    cell::Cell,
    event::Action,
    game::Game,
    player::PlayerId,
    refusal::Refusal,
    state::{EndReason, GameState, Status},
    version::Version,
};

impl Game {
    /// The version by which this very action was done, or `None` if it is new.
    #[inline(always)]
    pub(in crate::engine) fn find_repeat(
        &self,
        action: Action,
        expected: Option<Version>,
    ) -> Result<Option<Version>, Refusal> {
        match (expected, action) {
            (Some(expected), _) if expected != self.version() => {
                self.find_repeat_after(expected, action)
            }
            // Without its version, a second move to a cell is a mistake and not a retry.
            (_, Action::Moved(..)) => Ok(None),
            _ => Ok(self.is_in_effect(action).then(|| self.version())),
        }
    }

    /// For a command that seems to repeat the one that `made` a version. With another note, it is a
    /// second command, which came too late.
    pub(crate) fn check_same_note(
        &self,
        expected: Option<Version>,
        made: Version,
        note: &str,
    ) -> Result<(), Refusal> {
        match expected.filter(|&expected| expected < made) {
            Some(stale) if !self.history.has_note(made, note) => {
                Err(self.version_mismatch(stale, made))
            }
            _ => Ok(()),
        }
    }

    /// Where an earlier move left the game, without the clocks, and the ends of the line that it
    /// won by. For the reply to its retry.
    pub(crate) fn after_earlier_move(
        &self,
        version: Version,
    ) -> Option<(GameState, Option<[Cell; 2]>)> {
        let Action::Moved(mover, cell) = self.history.action_at(version)? else { return None };
        if self.history.action_at(version.next())?.is_overrule() {
            let line = self.board.line_through(cell, mover);
            let ending = match line {
                Some(_) => GameState::end(Status::Won, Some(mover), EndReason::Line, None),
                None => GameState::end(Status::Draw, None, EndReason::BoardFull, None),
            };
            return Some((ending, line));
        }
        let earlier = self.history.non_moves().iter().take_while(|it| it.version < version);
        let out = earlier
            .filter_map(|it| it.action.eliminated_player())
            .fold(0, |out, it| out | it.bit());
        let next = mover.next_in_game(self.rules().seats(), out);
        Some((GameState::turn(next, None, None), None))
    }

    fn find_repeat_after(
        &self,
        expected: Version,
        action: Action,
    ) -> Result<Option<Version>, Refusal> {
        let mut next = expected.next();
        // If a move could not cross these, an offer would be a way to burn the opponent's time.
        if matches!(action, Action::Moved(..)) {
            while self.history.action_at(next).is_some_and(Action::keeps_position) {
                next = next.next();
            }
            if next == self.version().next() {
                return Ok(None);
            }
        }
        if self.history.action_at(next) == Some(action) {
            return Ok(Some(next));
        }
        Err(self.version_mismatch(expected, next))
    }

    /// Whether the action would change nothing.
    fn is_in_effect(&self, action: Action) -> bool {
        match action {
            Action::DrawOffered(player) => self.has_offered_draw(player),
            Action::Ruled(ruling) => self.is_ruling_in_effect(ruling),
            _ => self.history.count_non_moves(|earlier| earlier == action) > 0,
        }
    }

    fn has_offered_draw(&self, player: PlayerId) -> bool {
        match self.state().end_reason {
            Some(EndReason::Agreement) => !self.is_eliminated(player),
            _ => self.state().draw_offers & player.bit() != 0,
        }
    }
}
