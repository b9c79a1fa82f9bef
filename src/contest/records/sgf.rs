//! SGF, the Smart Game Format, in which gomoku is game 4.

use super::{GameRecord, UnsupportedGame};
use crate::proto::{EndReason, Game, GameStatus};

/// The letter of each row or column.
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// A game as an SGF game tree, on one line. A file may hold several.
pub(crate) fn tree(record: &GameRecord) -> Result<String, UnsupportedGame> {
    let GameRecord { game, history } = record;
    let [black, white] =
        record.player_names()?.map(|name| name.replace('\\', r"\\").replace(']', r"\]"));
    let size = game.size;
    if size as usize > LETTERS.len() {
        return Err(UnsupportedGame(format!(
            "its size is {size}, and SGF holds up to {}",
            LETTERS.len()
        )));
    }
    let letter = |index: i32| LETTERS.chars().nth(index as usize).unwrap_or('?');
    let mut tree = format!("(;FF[4]GM[4]CA[UTF-8]SZ[{size}]PB[{black}]PW[{white}]");
    if let Some(result) = result(game) {
        tree += &format!("RE[{result}]");
    }
    for played in &history.moves {
        let (col, row) = (letter(played.col), letter(played.row));
        tree += &format!(";{}[{col}{row}]", colour(game, played.player));
    }
    Ok(tree + ")\n")
}

/// Black for the player who moves first, and white for the other.
fn colour(game: &Game, player: i32) -> char {
    if player == game.first_player { 'B' } else { 'W' }
}

/// The value of the `RE` property. `None` for a game in progress.
fn result(game: &Game) -> Option<String> {
    let winner = colour(game, game.winner());
    Some(match (game.status(), game.end_reason()) {
        (GameStatus::Won, EndReason::Resignation) => format!("{winner}+R"),
        (GameStatus::Won, EndReason::Timeout) => format!("{winner}+T"),
        (GameStatus::Won, EndReason::Declared) => format!("{winner}+F"),
        (GameStatus::Won, _) => format!("{winner}+"),
        (GameStatus::Draw, _) => "0".into(),
        (GameStatus::Aborted, _) => "Void".into(),
        (GameStatus::InProgress | GameStatus::Unspecified, _) => return None,
    })
}
