//! How a move or an elimination changes a game, and whose turn comes next.

use super::{
    Model,
    board::winning_lines,
    clocks::ModelTurnEnd,
    game::{end_game, is_timed, remaining_players},
    time::micros,
};
use crate::proto::{event::Kind, *};

impl Model {
    /// Plays a legal move for the player on turn, and appends its event.
    pub(super) fn apply_move(&mut self, game: Game, cell: usize) -> Game {
        let player = game.next_player;
        let (row, col) = (cell as i32 / game.size, cell as i32 % game.size);
        let mut game = self.next_version(game);
        game.cells[cell] = player;
        game.draw_offers.retain(|&offerer| offerer == player);
        let is_after_opening = game.version > game.opening_length + 1;
        if is_after_opening {
            self.game_mut(&game).undoable_cells.push(cell);
            self.end_turn(&mut game, ModelTurnEnd::Moved);
        }
        if !winning_lines(&game).is_empty() {
            end_game(&mut game, GameStatus::Won, player, EndReason::Line);
        } else if !game.cells.contains(&0) {
            end_game(&mut game, GameStatus::Draw, 0, EndReason::BoardFull);
        } else {
            self.pass_turn(&mut game);
        }
        self.append_event(
            game,
            Kind::Moved(event::Moved { player, row: Some(row), col: Some(col) }),
        )
    }

    /// Takes a player out of the game, which may end it.
    pub(super) fn eliminate(&mut self, game: &mut Game, player: i32, reason: EndReason) {
        game.eliminated_players.push(player);
        game.eliminated_players.sort_unstable();
        game.draw_offers.retain(|&offerer| offerer != player);
        self.game_mut(game).undoable_cells.clear();
        if let [winner] = remaining_players(game)[..] {
            self.end_turn(game, ModelTurnEnd::Interrupted);
            end_game(game, GameStatus::Won, winner, reason);
        } else if game.draw_offers == remaining_players(game) {
            self.end_turn(game, ModelTurnEnd::Interrupted);
            end_game(game, GameStatus::Draw, 0, EndReason::Agreement);
        } else if game.next_player == player {
            self.end_turn(game, ModelTurnEnd::Interrupted);
            self.pass_turn(game);
        }
    }

    /// Charges the player on turn, if a clock is running.
    pub(super) fn end_turn(&mut self, game: &mut Game, how: ModelTurnEnd) {
        if is_timed(game) && !game.paused {
            self.game_mut(game).clock.end_turn(game, how);
        }
    }

    /// Begins this player's turn, and sets its deadline.
    pub(super) fn give_turn(&mut self, game: &mut Game, player: i32) {
        let now = micros(game.update_time.unwrap());
        game.next_player = player;
        if is_timed(game) {
            let (start, last_outage_end) = (now.max(self.now), self.last_outage_end);
            self.game_mut(game).clock.start_turn(game, start, last_outage_end);
        }
        if game.paused {
            game.move_deadline = None;
        }
    }

    /// Gives the turn to the next player who is still in the game.
    fn pass_turn(&mut self, game: &mut Game) {
        let players = remaining_players(game);
        let next = players.iter().find(|&&player| player > game.next_player);
        self.give_turn(game, *next.unwrap_or(&players[0]));
    }
}
