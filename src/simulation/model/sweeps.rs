//! What happens to a game with time alone: timeouts, `--abort-idle` and `--retention`.

use std::time::Duration;

use super::{
    CallResult, Model, ModelGame,
    clocks::awaits_first_move,
    game::{can_idle, end_game, is_over},
    time::micros,
};
use crate::proto::{event::Kind, *};

impl Model {
    pub fn sweep_deadlines(&mut self) {
        for game in self.running().cloned().collect::<Vec<_>>() {
            self.time_out_if_due(&game.game_id).unwrap();
        }
    }

    pub fn clean_up(&mut self, abort_idle: Option<Duration>, retention: Option<Duration>) {
        for game in self.stored().cloned().collect::<Vec<_>>() {
            let quiet_micros = self.now - micros(game.update_time.unwrap());
            let has_passed = |limit: Duration| quiet_micros >= limit.as_micros() as i64;
            if is_over(&game) {
                if retention.is_some_and(has_passed) {
                    self.delete_expired(&game.game_id).unwrap();
                }
            } else if can_idle(&game) && abort_idle.is_some_and(has_passed) {
                self.abort(&game.game_id).unwrap();
            }
        }
    }

    /// Times out the player on turn if the deadline has passed, and returns the game. Every command
    /// on a game begins with this.
    pub fn time_out_if_due(&mut self, id: &str) -> CallResult<Game> {
        let game = self.get(id, None)?;
        if game.move_deadline.is_none_or(|deadline| self.now - self.waited < micros(deadline)) {
            return Ok(game);
        }
        let player = game.next_player;
        let mut game = self.next_version(game);
        let ModelGame { kinds, .. } = self.game(id).unwrap();
        let moves = kinds.iter().filter(|kind| matches!(kind, Kind::Moved(_))).count() as i32;
        let is_no_show = moves == game.opening_length || awaits_first_move(&game);
        let forfeits = game.time_control.is_some_and(|control| control.forfeit_no_shows);
        self.eliminate(&mut game, player, EndReason::Timeout);
        if is_no_show && !forfeits {
            end_game(&mut game, GameStatus::Aborted, 0, EndReason::Timeout);
        }
        Ok(self.append_event(game, Kind::TimedOut(event::TimedOut { player })))
    }
}
