//! What the CSV formats share: how a value becomes a cell, and cells become rows.

use std::time::SystemTime;

use crate::{client::escape, proto::Game};

/// Where the rows will be written.
#[derive(Clone, Copy)]
pub(crate) enum CsvDestination {
    /// A terminal, for which control characters are escaped.
    Terminal,
    /// A file or a pipe, which gets them unchanged.
    File,
}

impl CsvDestination {
    /// A user's text, with an apostrophe before it if a spreadsheet would run it as a formula.
    pub(super) fn text_cell(self, text: &str) -> String {
        let text = match self {
            Self::Terminal => escape(text),
            Self::File => text.into(),
        };
        let is_formula = text.starts_with(['\t', '\r', '\n'])
            || text.trim_start().starts_with(['=', '+', '-', '@']);
        if is_formula { format!("'{text}") } else { text }
    }
}

pub(super) fn status_cell(game: &Game) -> String {
    enum_word(game.status().as_str_name(), "GAME_STATUS_")
}

pub(super) fn end_reason_cell(game: &Game) -> String {
    enum_word(game.end_reason().as_str_name(), "END_REASON_")
}

/// A time with all six decimals, because pandas infers a column's format from its first row.
pub(super) fn time_cell(time: SystemTime) -> String {
    humantime::format_rfc3339_micros(time).to_string()
}

pub(super) fn write_rows(rows: impl Iterator<Item = Vec<String>>) -> anyhow::Result<String> {
    // Text is always quoted, because some readers guess the dialect from the first rows.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row)?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// Shortens the name of a proto enum's value: `GAME_STATUS_WON` becomes `won`.
fn enum_word(name: &str, prefix: &str) -> String {
    name.trim_start_matches(prefix).trim_start_matches("UNSPECIFIED").to_ascii_lowercase()
}
