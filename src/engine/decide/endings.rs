//! Judges the commands that can end a game without a move: to resign, offer a draw or declare.

use crate::engine::{
    game::Game,
    player::PlayerId,
    refusal::Refusal,
    state::{GameState, Outcome, Turn},
    time::{TimeContext, TurnEnd},
};

impl Game {
    pub(super) fn after_resignation(
        &self,
        turn: &Turn,
        player: PlayerId,
        time_context: TimeContext,
    ) -> Result<GameState, Refusal> {
        self.check_not_eliminated(player)?;
        self.check_not_bot(player)?;
        Ok(self.after_elimination(turn, player, Outcome::WonByResignation, time_context))
    }

    /// The game is drawn as soon as every player who is still in offers a draw.
    pub(super) fn after_draw_offer(
        &self,
        turn: &Turn,
        player: PlayerId,
        time_context: TimeContext,
    ) -> Result<GameState, Refusal> {
        self.check_not_eliminated(player)?;
        self.check_not_bot(player)?;
        self.check_offer_limit(player)?;
        if self.all_others_offer_draw(turn, player) {
            return Ok(self.end_game(Outcome::DrawByAgreement, time_context));
        }
        let draw_offers = turn.draw_offers | player.bit();
        Ok(self.continue_turn(Turn { draw_offers, ..*turn }, time_context))
    }

    /// The state after the arbiter declares a winner, or a draw if there is none.
    pub(super) fn after_declaration(
        &self,
        winner: Option<PlayerId>,
        time_context: TimeContext,
    ) -> Result<GameState, Refusal> {
        if let Some(winner) = winner {
            self.check_not_eliminated(winner)?;
        }
        Ok(self.end_game(Outcome::declared(winner), time_context))
    }

    /// The state once `player` has resigned or run out of time. If only one player is then left,
    /// `win_for` makes the outcome.
    pub(super) fn after_elimination(
        &self,
        turn: &Turn,
        player: PlayerId,
        win_for: fn(PlayerId) -> Outcome,
        time_context: TimeContext,
    ) -> GameState {
        let next_player = self.player_after(player);
        if self.player_after(next_player) == player {
            return self.end_game(win_for(next_player), time_context);
        }
        if self.all_others_offer_draw(turn, player) {
            return self.end_game(Outcome::DrawByAgreement, time_context);
        }
        let turn = Turn { draw_offers: turn.draw_offers & !player.bit(), ..*turn };
        if turn.player == player {
            let next_turn = Turn { player: next_player, ..turn };
            self.change_turn(next_turn, TurnEnd::Interrupted, time_context)
        } else {
            self.continue_turn(turn, time_context)
        }
    }

    /// Whether every player who is still in, apart from `player`, offers a draw.
    fn all_others_offer_draw(&self, turn: &Turn, player: PlayerId) -> bool {
        let accounted_for = turn.draw_offers | self.eliminated() | player.bit();
        accounted_for.count_ones() as usize == self.rules().player_count()
    }
}
