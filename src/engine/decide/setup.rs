//! Sets up a game: from an empty board, from an opening, or from a given position.

use std::sync::Arc;

use super::Decision;
use crate::engine::{
    command::Command,
    game::Game,
    invalid_field::InvalidField,
    rules::Rules,
    state::{GameState, Turn},
    time::{Clocks, Time, TimeContext},
};

impl Game {
    /// Starts a game on an empty board.
    pub fn new(rules: Rules) -> Self {
        Self::start(rules, TimeContext::at(Time::default()))
    }

    /// Starts a game on an empty board, and its first player's clock.
    pub(crate) fn start(rules: Rules, TimeContext { now, outages, .. }: TimeContext) -> Self {
        let clocks = rules.time_limit().map(|control| {
            Arc::new(Clocks::new(control, rules.player_count(), outages.start_turn(now)))
        });
        let state = GameState::begin_turn(Turn::new(rules.first_player()), clocks, &rules, outages);
        Self::empty(rules, now, state)
    }

    /// A game with these marks on the board, in any order, and the first player on turn. Each mark
    /// is a row, a column and a player.
    pub(crate) fn with_marks(
        rules: Rules,
        marks: impl Iterator<Item = (i32, i32, i32)>,
    ) -> Result<Self, String> {
        let mut game = Self::new(rules);
        for (row, col, player) in marks {
            let free = game.rules().cell(row, col).filter(|&cell| !game.board.is_taken(cell));
            let cell =
                free.ok_or_else(|| format!("row {row}, column {col} is taken or off the board"))?;
            let player = game.check_player(player).map_err(|refusal| refusal.to_string())?;
            game.apply_move(player, cell);
        }
        // Lines are sought only at the end, since a later mark can make an exact line too long.
        let has_line =
            game.marks().any(|(player, cell)| game.board.line_through(cell, player).is_some());
        if has_line || game.mark_count() == game.rules().cell_count() {
            return Err("the game is over".into());
        }
        Ok(game)
    }

    /// Checks an opening by playing it on a scratch board, and returns a command for each move.
    pub(crate) fn check_opening(
        rules: &Rules,
        cells: &[(i32, i32)],
    ) -> Result<Vec<Command>, InvalidField> {
        // Most games have no opening, and should not pay for a scratch board.
        if cells.is_empty() {
            return Ok(Vec::new());
        }
        let mut game = Self::new(rules.clone());
        let mut commands = Vec::new();
        for (index, &(row, col)) in cells.iter().enumerate() {
            let invalid = |problem| InvalidField::new(format!("opening[{index}]"), problem);
            let command = Command::Move { row, col, player: game.next_player(), by_server: true };
            match game.decide(command.into(), TimeContext::at(game.update_time())) {
                Ok(Decision::New(event)) if !event.state.is_over() => game.apply(event),
                Ok(_) => return Err(invalid("must not end the game".into())),
                Err(refusal) => return Err(invalid(format!("cannot be played: {refusal}"))),
            }
            commands.push(command);
        }
        Ok(commands)
    }
}
