//! How a move or an elimination changes a game, and whose turn comes next.

use super::{
    Model,
    board::winning_lines,
    game::{end_game, is_timed, remaining_players},
    time::micros,
};
use crate::proto::{event::Kind, *};

impl Model {
    pub(super) fn apply_move(&mut self, game: Game, cell: usize) -> Game {
        let (player, row, col) =
            (game.next_player, cell as i32 / game.size, cell as i32 % game.size);
        let mut game = self.next_version(game);
        game.cells[cell] = player;
        game.draw_offers.retain(|&offerer| offerer == player);
        if game.version > game.opening_length + 1 {
            self.game_mut(&game).undoable_cells.push(cell);
            self.end_turn(&mut game, true);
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

    pub(super) fn eliminate(&mut self, game: &mut Game, player: i32, reason: EndReason) {
        game.eliminated_players.push(player);
        game.eliminated_players.sort_unstable();
        game.draw_offers.retain(|&offerer| offerer != player);
        self.game_mut(game).undoable_cells.clear();
        if let [winner] = remaining_players(game)[..] {
            self.end_turn(game, false);
            end_game(game, GameStatus::Won, winner, reason);
        } else if game.draw_offers == remaining_players(game) {
            self.end_turn(game, false);
            end_game(game, GameStatus::Draw, 0, EndReason::Agreement);
        } else if game.next_player == player {
            self.end_turn(game, false);
            self.pass_turn(game);
        }
    }

    pub(super) fn end_turn(&mut self, game: &mut Game, has_moved: bool) {
        if is_timed(game) && !game.paused {
            self.game_mut(game).clock.end_turn(game, has_moved);
        }
    }

    pub(super) fn give_turn(&mut self, game: &mut Game, player: i32) {
        let now = micros(game.update_time.unwrap());
        game.next_player = player;
        if is_timed(game) {
            self.games[self.index_by_id[&game.game_id]].clock.start_turn(
                game,
                now.max(self.now),
                self.last_outage_end,
            );
        }
        game.move_deadline.take_if(|_| game.paused);
    }

    fn pass_turn(&mut self, game: &mut Game) {
        let players = remaining_players(game);
        let next = players.iter().find(|&&player| player > game.next_player);
        self.give_turn(game, *next.unwrap_or(&players[0]));
    }
}
