//! CSV, with a row for each move.

use std::time::SystemTime;

use super::GameRecord;
use crate::client::{escape, player_at};

/// The first line of a file.
pub(crate) const HEADER: &str =
    "game_id,move,player,user_id,row,col,time,think_ms,is_opening,status,winner,end_reason\n";

/// Where the rows will be written.
#[derive(Clone, Copy)]
pub(crate) enum CsvDestination {
    /// A terminal, for which control characters in user ids are escaped.
    Terminal,
    /// A file or a pipe, which gets them unchanged.
    File,
}

/// A game's rows, without the header.
pub(crate) fn rows(record: &GameRecord, destination: CsvDestination) -> anyhow::Result<String> {
    let GameRecord { game, history } = record;
    // Text is always quoted, because some readers guess the dialect from the first rows.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    let status = enum_word(game.status().as_str_name(), "GAME_STATUS_");
    let end_reason = enum_word(game.end_reason().as_str_name(), "END_REASON_");
    for (number, played) in (1..).zip(&history.moves) {
        let user_id = player_at(game, played.player).map_or("", |player| &player.user_id);
        let user_id = match destination {
            CsvDestination::Terminal => escape(user_id),
            CsvDestination::File => user_id.into(),
        };
        writer.write_record([
            escape_formula(&game.game_id),
            number.to_string(),
            played.player.to_string(),
            escape_formula(&user_id),
            played.row.to_string(),
            played.col.to_string(),
            format_time(played.time),
            played.think_time.as_millis().to_string(),
            (number <= game.opening_length).to_string(),
            status.clone(),
            game.winner().to_string(),
            end_reason.clone(),
        ])?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// Shortens the name of a proto enum's value: `GAME_STATUS_WON` becomes `won`.
fn enum_word(name: &str, prefix: &str) -> String {
    name.trim_start_matches(prefix).trim_start_matches("UNSPECIFIED").to_ascii_lowercase()
}

/// Puts an apostrophe before text that a spreadsheet would otherwise run as a formula.
fn escape_formula(text: &str) -> String {
    let is_formula =
        text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.into() }
}

/// Formats a time with all six decimals, because pandas infers a column's format from its first
/// row.
fn format_time(time: SystemTime) -> String {
    humantime::format_rfc3339_micros(time).to_string()
}
