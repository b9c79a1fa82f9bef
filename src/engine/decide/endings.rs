//! Judges the other ways for a game to end.

use crate::engine::{
    game::Game,
    player::PlayerId,
    refusal::Refusal,
    state::{EndReason, GameState, Status},
    time::TimeContext,
};

impl Game {
    pub(super) fn after_draw_offer(
        &self,
        player: PlayerId,
        time_context: TimeContext,
    ) -> Result<GameState, Refusal> {
        self.check_may_act(player, false)?;
        self.check_offer_limit(player)?;
        if self.all_others_offer_draw(player) {
            return Ok(self.ended(Status::Draw, None, EndReason::Agreement, time_context));
        }
        let draw_offers = self.state().draw_offers | player.bit();
        Ok(GameState { draw_offers, ..self.same_turn(time_context) })
    }
}
