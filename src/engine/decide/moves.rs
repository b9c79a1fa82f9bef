//! Judges a move.

use crate::engine::{
    cell::Cell,
    game::Game,
    player::PlayerId,
    refusal::Refusal,
    state::{EndReason, GameState, Status},
    time::TimeContext,
};

impl Game {
    /// Places a mark, and returns the winner's number, or 0 while nobody has won.
    pub fn play(&mut self, row: i32, col: i32, player: i32) -> Result<i32, Refusal> {
        let cell = self.check_cell(row, col)?;
        let player = self.seat(player)?;
        self.check_move(player, cell, false)?;
        self.set_state(self.after_move(player, cell, TimeContext::at(self.update_time())));
        self.apply_move(player, cell);
        Ok(self.winner())
    }

    #[inline]
    pub(super) fn check_cell(&self, row: i32, col: i32) -> Result<Cell, Refusal> {
        match self.rules().cell(row, col) {
            Some(cell) => Ok(cell),
            None => Err(Refusal::OutOfBounds { row, col, size: self.rules().size().into() }),
        }
    }

    #[inline(always)]
    pub(super) fn check_move(
        &self,
        player: PlayerId,
        cell: Cell,
        by_server: bool,
    ) -> Result<(), Refusal> {
        let on_turn = self.on_turn()?;
        if self.state().is_paused {
            return Err(Refusal::GamePaused);
        }
        self.check_may_act(player, by_server)?;
        if player != on_turn {
            return Err(self.not_your_turn(player, on_turn));
        }
        if self.board.is_taken(cell) {
            return Err(self.cell_occupied(cell));
        }
        Ok(())
    }

    /// For a move that has been checked.
    #[inline(always)]
    pub(super) fn after_move(
        &self,
        player: PlayerId,
        cell: Cell,
        time_context: TimeContext,
    ) -> GameState {
        if self.board.would_win(cell, player) {
            self.ended(Status::Won, Some(player), EndReason::Line, time_context)
        } else if self.mark_count() + 1 == self.rules().cell_count() {
            self.ended(Status::Draw, None, EndReason::BoardFull, time_context)
        } else {
            let draw_offers = self.state().draw_offers & player.bit();
            GameState {
                draw_offers,
                ..self.new_turn(self.player_after(player), true, time_context)
            }
        }
    }
}
