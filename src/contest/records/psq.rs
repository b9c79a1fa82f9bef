//! PSQ, the format of Piskvork, in which Gomocup publishes its games.

use super::{GameRecord, UnsupportedGame};

/// A game as a whole PSQ file.
pub(crate) fn file(record: &GameRecord) -> Result<String, UnsupportedGame> {
    // With a comma, a name could be read as a move.
    let names = record.player_names()?.map(|name| name.replace(',', " "));
    let mut lines = vec![format!("Piskvorky {0}x{0}, 11:11, 0", record.game.size)];
    for played in &record.history.moves {
        lines.push(format!(
            "{},{},{}",
            played.col + 1,
            played.row + 1,
            played.think_time.as_millis()
        ));
    }
    lines.extend(names);
    lines.push("-1".into());
    Ok(lines.join("\r\n") + "\r\n")
}
