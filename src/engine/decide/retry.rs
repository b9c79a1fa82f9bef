//! Tells a new command from a retry of an earlier one, and from one whose version is stale.

use crate::engine::{
    cell::Cell,
    event::Action,
    game::Game,
    player::PlayerId,
    refusal::Refusal,
    state::{GameState, Outcome, Phase, Turn},
    version::Version,
};

impl Game {
    /// Checks that a command which seems to repeat the event at version `repeated` also has its
    /// note. With another note, it is a second command, and its version is stale.
    pub(crate) fn check_same_note(
        &self,
        expected_version: Option<Version>,
        repeated: Version,
        note: &str,
    ) -> Result<(), Refusal> {
        match expected_version {
            Some(expected) if expected < repeated && !self.history.has_note(repeated, note) => {
                Err(self.version_mismatch(expected, repeated))
            }
            _ => Ok(()),
        }
    }

    /// What the reply to a retried move needs once the game has gone on: the state after that move,
    /// without its clocks, and the ends of the line if it won.
    pub(crate) fn after_earlier_move(
        &self,
        version: Version,
    ) -> Option<(GameState, Option<[Cell; 2]>)> {
        let Action::Moved(mover, cell) = self.history.action_at(version)? else { return None };
        // Only an overrule can follow a move that ended the game.
        if self.history.action_at(version.next())?.is_overrule() {
            let line_ends = self.board.line_through(cell, mover);
            let outcome = match line_ends {
                Some(_) => Outcome::WonByLine(mover),
                None => Outcome::DrawByFullBoard,
            };
            return Some((GameState::over(outcome, None), line_ends));
        }
        let mut eliminated = 0;
        for event in self.history.non_moves().iter().take_while(|event| event.version < version) {
            eliminated |= event.action.eliminated_player().map_or(0, PlayerId::bit);
        }
        let next_player = mover.next_in_game(self.rules().player_count(), eliminated);
        Some((GameState::in_progress(Turn::new(next_player), None), None))
    }

    /// The version by which this action was already done, or `None` if it is new. A new action is
    /// refused if its expected version is stale.
    #[inline(always)]
    pub(super) fn find_repeat(
        &self,
        action: Action,
        expected_version: Option<Version>,
    ) -> Result<Option<Version>, Refusal> {
        match (expected_version, action) {
            (Some(expected), _) if expected != self.version() => {
                self.find_repeat_after(expected, action)
            }
            // Without its version, a second move to a cell is a mistake and not a retry.
            (_, Action::Moved(..)) => Ok(None),
            _ if self.is_in_effect(action) => Ok(Some(self.version())),
            _ => Ok(None),
        }
    }

    /// Looks for the action right after the version that it expected, which is not the current one.
    fn find_repeat_after(
        &self,
        expected: Version,
        action: Action,
    ) -> Result<Option<Version>, Refusal> {
        let mut next = expected.next();
        // Events that leave the board alone do not make a move stale. If they did, offering a draw
        // would be a way to burn the opponent's time.
        if matches!(action, Action::Moved(..)) {
            while self.history.action_at(next).is_some_and(Action::keeps_move_valid) {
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

    /// Whether the game is already as the action would make it.
    fn is_in_effect(&self, action: Action) -> bool {
        match action {
            Action::DrawOffered(player) => self.has_offered_draw(player),
            Action::Ruled(ruling) => self.is_ruling_in_effect(ruling),
            _ => self.history.count_non_moves(|earlier| earlier == action) > 0,
        }
    }

    /// Whether the player's offer is open, or was part of the agreement that ended the game.
    fn has_offered_draw(&self, player: PlayerId) -> bool {
        match self.state().phase {
            Phase::InProgress(turn) => turn.draw_offers & player.bit() != 0,
            Phase::Over(Outcome::DrawByAgreement) => !self.is_eliminated(player),
            Phase::Over(_) => false,
        }
    }
}
