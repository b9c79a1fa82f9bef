//! CSV, with a row for each game.

use std::collections::BTreeSet;

use super::{
    GameRecord,
    cells::{CsvDestination, end_reason_cell, status_cell, time_cell, write_rows},
};
use crate::client::escape;

const RESULT_HEADINGS: [&str; 8] =
    ["status", "winner", "winner_user_id", "end_reason", "moves", "start_time", "end_time", "note"];

/// One game's cells.
pub(crate) struct ResultRow {
    game_id: String,
    /// Each label's key and cell.
    labels: Vec<(String, String)>,
    user_ids: Vec<String>,
    result: [String; RESULT_HEADINGS.len()],
}

impl ResultRow {
    pub fn new(record: &GameRecord, destination: CsvDestination) -> Self {
        let GameRecord { game, history } = record;
        let text = |text: &str| destination.text_cell(text);
        let start_time = game.create_time.and_then(|time| time.try_into().ok());
        Self {
            game_id: text(&game.game_id),
            labels: game.labels.iter().map(|(key, value)| (key.clone(), text(value))).collect(),
            user_ids: game.players.iter().map(|player| text(&player.user_id)).collect(),
            result: [
                status_cell(game),
                game.winner().to_string(),
                text(record.user_id(game.winner())),
                end_reason_cell(game),
                history.moves.len().to_string(),
                start_time.map(time_cell).unwrap_or_default(),
                history.end_time.map(time_cell).unwrap_or_default(),
                text(&history.result_note),
            ],
        }
    }

    fn label(&self, key: &str) -> Option<&String> {
        self.labels.iter().find(|(own_key, _)| own_key == key).map(|(_, cell)| cell)
    }
}

/// A whole file. It has a column for each label and each seat that any of its games has.
/// The page's `results.js` writes the same bytes.
pub(crate) fn file(rows: &[ResultRow]) -> anyhow::Result<String> {
    let keys = BTreeSet::from_iter(rows.iter().flat_map(|row| &row.labels).map(|(key, _)| key));
    let seats = rows.iter().map(|row| row.user_ids.len()).max().unwrap_or(2);
    let mut headings = vec!["game_id".to_owned()];
    headings.extend(keys.iter().map(|key| format!("label_{}", escape(key))));
    headings.extend((1..=seats).map(|seat| format!("user_id_{seat}")));
    headings.extend(RESULT_HEADINGS.map(String::from));
    let cells = |row: &ResultRow| {
        let mut cells = vec![row.game_id.clone()];
        cells.extend(keys.iter().map(|key| row.label(key).cloned().unwrap_or_default()));
        cells.extend((0..seats).map(|index| row.user_ids.get(index).cloned().unwrap_or_default()));
        cells.extend_from_slice(&row.result);
        cells
    };
    let text = headings.join(",") + "\n" + &write_rows(rows.iter().map(cells))?;
    // Without a byte order mark, Excel reads a name such as Zoë in the system's old encoding.
    Ok(if text.is_ascii() { text } else { format!("\u{feff}{text}") })
}
