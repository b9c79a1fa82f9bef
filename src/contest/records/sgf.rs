//! SGF, the Smart Game Format, in which gomoku is game 4.

use std::time::{Duration, SystemTime};

use super::{GameRecord, UnsupportedGame, one_line};
use crate::proto::{EndReason, Game, GameStatus};

/// The letter of each row or column.
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// A game as an SGF game tree, on one line. A file may hold several.
pub(crate) fn tree(record: &GameRecord) -> Result<String, UnsupportedGame> {
    let GameRecord { game, history } = record;
    let [black, white] = record.player_names()?;
    let size = game.size;
    if size as usize > LETTERS.len() {
        return Err(UnsupportedGame(format!(
            "its size is {size}, and SGF holds up to {}",
            LETTERS.len()
        )));
    }
    let letter = |index: i32| LETTERS.chars().nth(index as usize).unwrap_or('?');
    let control = game.time_control.unwrap_or_default();
    let properties = [
        ("GN", Some(one_line(&game.game_id))),
        ("DT", date(game)),
        ("PB", Some(black)),
        ("PW", Some(white)),
        ("TM", control.initial.and_then(seconds)),
        ("OT", overtime(game)),
        ("RE", result(game)),
        ("GC", Some(one_line(&history.result_note)).filter(|note| !note.is_empty())),
    ];
    let mut tree = format!("(;FF[4]GM[4]CA[UTF-8]SZ[{size}]");
    for (name, value) in properties {
        if let Some(value) = value {
            tree += &format!("{name}[{}]", value.replace('\\', r"\\").replace(']', r"\]"));
        }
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

/// The day of the game's creation in UTC, such as `2026-03-01`.
fn date(game: &Game) -> Option<String> {
    let time = SystemTime::try_from(game.create_time?).ok()?;
    let time = humantime::format_rfc3339(time).to_string();
    Some(time.split_once('T')?.0.into())
}

/// The value of `OT`, which says in words what the time limit has besides each player's total.
fn overtime(game: &Game) -> Option<String> {
    let control = game.time_control.unwrap_or_default();
    let increment = control.increment.and_then(seconds).map(|time| format!("{time} fischer"));
    let per_move = control.per_move.or(game.move_timeout).and_then(seconds);
    let per_move = per_move.map(|time| format!("{time} s per move"));
    let parts = Vec::from_iter(increment.into_iter().chain(per_move));
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn seconds(time: prost_types::Duration) -> Option<String> {
    Some(Duration::try_from(time).ok()?.as_secs_f64().to_string())
}
