//! Judges a move: whether it is legal, and whether it wins, draws or passes the turn on.

use crate::engine::{
    cell::Cell,
    game::Game,
    player::PlayerId,
    refusal::Refusal,
    state::{GameState, Outcome, Turn},
    time::{TimeContext, TurnEnd},
};

impl Game {
    /// Checks that a caller's row and column are on the board.
    #[inline]
    pub(super) fn check_cell(&self, row: i32, col: i32) -> Result<Cell, Refusal> {
        match self.rules().cell(row, col) {
            Some(cell) => Ok(cell),
            None => Err(Refusal::OutOfBounds { row, col, size: self.rules().size().into() }),
        }
    }

    /// Checks that `player` may mark `cell` now. The order decides which refusal a caller gets.
    #[inline(always)]
    pub(super) fn check_move(
        &self,
        turn: &Turn,
        player: PlayerId,
        cell: Cell,
        by_server: bool,
    ) -> Result<(), Refusal> {
        if turn.is_paused {
            return Err(Refusal::GamePaused);
        }
        self.check_not_eliminated(player)?;
        if !by_server {
            self.check_not_bot(player)?;
        }
        if player != turn.player {
            return Err(self.not_your_turn(player, turn.player));
        }
        if self.board.is_taken(cell) {
            return Err(self.cell_occupied(cell));
        }
        Ok(())
    }

    /// The state after the player on turn marks `cell`. The move must have been checked.
    #[inline(always)]
    pub(super) fn after_move(
        &self,
        turn: &Turn,
        cell: Cell,
        time_context: TimeContext,
    ) -> GameState {
        let player = turn.player;
        if self.board.would_win(cell, player) {
            self.end_game(Outcome::WonByLine(player), time_context)
        } else if self.mark_count() + 1 == self.rules().cell_count() {
            self.end_game(Outcome::DrawByFullBoard, time_context)
        } else {
            // A move declines the other players' offers of a draw.
            let draw_offers = turn.draw_offers & player.bit();
            let next_turn = Turn { draw_offers, ..Turn::new(self.player_after(player)) };
            self.change_turn(next_turn, TurnEnd::Moved, time_context)
        }
    }

    /// Places a mark, and returns the winner's number, or 0 while nobody has won.
    pub fn play(&mut self, row: i32, col: i32, player: i32) -> Result<i32, Refusal> {
        // The checks of `decide`, with no event in between: a library's game has no log or retries.
        let cell = self.check_cell(row, col)?;
        let player = self.check_player(player)?;
        let turn = self.current_turn()?;
        let by_server = false;
        self.check_move(turn, player, cell, by_server)?;
        self.set_state(self.after_move(turn, cell, TimeContext::at(self.update_time())));
        self.apply_move(player, cell);
        Ok(self.winner())
    }
}
