//! CSV, with a row for each move.

use std::time::SystemTime;

use crate::cli::{records::GameRecord, terminal::game::escape};

pub(crate) const HEADER: &str =
    "game_id,move,player,user_id,row,col,time,think_ms,is_opening,status,winner,end_reason\n";

pub(crate) fn rows(
    GameRecord { game, moves }: &GameRecord,
    is_for_terminal: bool,
) -> anyhow::Result<String> {
    // A reader that guesses the dialect from the first rows must see quotes there.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    let status = enum_word(game.status().as_str_name(), "GAME_STATUS_");
    let end_reason = enum_word(game.end_reason().as_str_name(), "END_REASON_");
    for (number, played) in (1..).zip(moves) {
        let player = (1..).zip(&game.players).find(|(seat, _)| *seat == played.player);
        let user_id = player.map_or("", |(_, player)| &player.user_id);
        let user_id = if is_for_terminal { escape(user_id) } else { user_id.into() };
        writer.write_record([
            escape_formula(&game.game_id),
            number.to_string(),
            played.player.to_string(),
            escape_formula(&user_id),
            played.row.to_string(),
            played.col.to_string(),
            time(played.time),
            played.think_time.as_millis().to_string(),
            (number <= game.opening_length).to_string(),
            status.clone(),
            game.winner().to_string(),
            end_reason.clone(),
        ])?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// `GAME_STATUS_WON` becomes `won`.
fn enum_word(name: &str, prefix: &str) -> String {
    name.trim_start_matches(prefix).trim_start_matches("UNSPECIFIED").to_ascii_lowercase()
}

/// A spreadsheet takes a cell that begins with an apostrophe as text.
fn escape_formula(text: &str) -> String {
    let is_formula =
        text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.into() }
}

/// Always with six decimals, since pandas takes the form of a column from its first row.
fn time(time: SystemTime) -> String {
    humantime::format_rfc3339_micros(time).to_string()
}
