//! Sets up a game: an empty board, an opening, or a given position.

use std::sync::Arc;

use super::Decision;
use crate::engine::{
    command::Command,
    game::Game,
    invalid_field::InvalidField,
    rules::Rules,
    state::GameState,
    time::{Clocks, Time, TimeContext},
};

impl Game {
    /// Starts a game on an empty board.
    pub fn new(rules: Rules) -> Self {
        Self::start(rules, TimeContext::at(Time::default()))
    }

    pub(crate) fn start(rules: Rules, time_context: TimeContext) -> Self {
        let turn = || time_context.outages.start_turn(time_context.now);
        let start_clocks = |control| Arc::new(Clocks::new(control, rules.seats(), turn()));
        let clocks = rules.clock().map(start_clocks);
        let state = GameState::turn_from(time_context, rules.first_player(), &rules, clocks);
        Self::empty(rules, time_context.now, state)
    }

    /// A game in which the first player is on turn among these marks, whatever order they came in.
    /// Each is a row, a column and a player.
    pub(crate) fn with_marks(
        rules: Rules,
        marks: impl Iterator<Item = (i32, i32, i32)>,
    ) -> Result<Self, String> {
        let mut game = Self::new(rules);
        for (row, col, player) in marks {
            let free = game.rules().cell(row, col).filter(|&cell| !game.board.is_taken(cell));
            let cell =
                free.ok_or_else(|| format!("row {row}, column {col} is taken or off the board"))?;
            let player = game.seat(player).map_err(|refusal| refusal.to_string())?;
            game.apply_move(player, cell);
        }
        // Only the finished board tells, since a later mark can make an exact line too long.
        let has_line =
            game.marks().any(|(player, cell)| game.board.line_through(cell, player).is_some());
        if has_line || game.mark_count() == game.rules().cell_count() {
            return Err("the game is over".into());
        }
        Ok(game)
    }

    /// Plays an opening on a scratch board, and returns its moves with their players.
    pub(crate) fn check_opening(
        rules: &Rules,
        cells: &[(i32, i32)],
    ) -> Result<Vec<Command>, InvalidField> {
        let mut scratch = None;
        let check = |(index, &(row, col))| {
            let invalid = |problem| InvalidField::new(format!("opening[{index}]"), problem);
            let game = scratch.get_or_insert_with(|| Self::new(rules.clone()));
            let command = Command::Move { row, col, player: game.next_player(), by_server: true };
            match game.decide(command.into(), TimeContext::at(game.update_time())) {
                Ok(Decision::New(event)) if !event.state.is_over() => game.apply(event),
                Ok(_) => return Err(invalid("must not end the game".into())),
                Err(refusal) => return Err(invalid(format!("cannot be played: {refusal}"))),
            }
            Ok(command)
        };
        cells.iter().enumerate().map(check).collect()
    }
}
