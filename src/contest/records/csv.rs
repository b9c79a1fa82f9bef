//! CSV, with a row for each move.

use super::{
    GameRecord,
    cells::{CsvDestination, end_reason_cell, status_cell, time_cell, write_rows},
};
use crate::client::PlayedMove;

/// The first line of a file.
pub(crate) const HEADER: &str =
    "game_id,move,player,user_id,row,col,time,think_ms,is_opening,status,winner,end_reason\n";

/// A game's rows, without the header. A game with no moves gets one, whose move is empty.
pub(crate) fn rows(record: &GameRecord, destination: CsvDestination) -> anyhow::Result<String> {
    let GameRecord { game, history } = record;
    let move_cells = |(number, played): (i32, &PlayedMove)| {
        [
            number.to_string(),
            played.player.to_string(),
            destination.text_cell(record.user_id(played.player)),
            played.row.to_string(),
            played.col.to_string(),
            time_cell(played.time),
            played.think_time.as_millis().to_string(),
            (number <= game.opening_length).to_string(),
        ]
    };
    let moves = (1..).zip(&history.moves).map(move_cells);
    let no_move = history.moves.is_empty().then(Default::default);
    let id = [destination.text_cell(&game.game_id)];
    let result = [status_cell(game), game.winner().to_string(), end_reason_cell(game)];
    write_rows(moves.chain(no_move).map(|cells| [&id[..], &cells, &result].concat()))
}
