//! PSQ, the format of Piskvork, in which Gomocup publishes its games.

use std::ops::RangeInclusive;

use super::{GameRecord, UnsupportedGame, one_line};
use crate::proto::{Game, GameStatus};

/// The sizes of board that Piskvork opens.
const SIZES: RangeInclusive<i32> = 5..=80;

/// A game as a whole PSQ file.
pub(crate) fn file(record: &GameRecord) -> Result<String, UnsupportedGame> {
    let GameRecord { game, history } = record;
    let names = record.player_names()?;
    let size = game.size;
    if !SIZES.contains(&size) {
        let (min, max) = SIZES.into_inner();
        return Err(UnsupportedGame(format!("its size is {size}, and PSQ holds {min} to {max}")));
    }
    let mut lines = vec![format!("Piskvorky {size}x{size}, 11:11, 0")];
    for played in &history.moves {
        let think_ms = played.think_time.as_millis();
        lines.push(format!("{},{},{think_ms}", played.col + 1, played.row + 1));
    }
    lines.extend(names.iter().map(|name| without_commas(name)));
    lines.push("-1".into());
    lines.extend(result_line(game));
    Ok(lines.join("\r\n") + "\r\n")
}

/// The last line that Gomocup's judge writes: the result and the tournament's name. The result is 1
/// if the first mover won, 2 if the other did, and 0 for a draw. `None` for a game with no result.
fn result_line(game: &Game) -> Option<String> {
    let result = match game.status() {
        GameStatus::Won if game.winner() == game.first_player => 1,
        GameStatus::Won => 2,
        GameStatus::Draw => 0,
        _ => return None,
    };
    let tournament = game.labels.get("match").map_or("tictactoe", String::as_str);
    Some(format!("{result},{}", without_commas(&one_line(tournament))))
}

/// With a comma, a name could be read as a move.
fn without_commas(name: &str) -> String {
    name.replace(',', " ")
}
