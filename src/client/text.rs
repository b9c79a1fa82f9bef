//! Text for the user: progress messages, and escaping of what others wrote.

use std::{
    io::{self, Write},
    sync::OnceLock,
};

use indicatif::ProgressBar;

/// The progress bar that stays below the lines of `tell_user`, if this process has one.
pub(crate) static STATUS_BAR: OnceLock<ProgressBar> = OnceLock::new();

/// Writes a line to standard error. It is the only output of `client` and `contest`, which leave
/// standard output to their callers.
pub(crate) fn tell_user(line: &str) {
    match STATUS_BAR.get().filter(|bar| !bar.is_hidden() && !bar.is_finished()) {
        // `suspend` would panic once the terminal is closed.
        Some(bar) => bar.println(line),
        // A game goes on even if standard error is closed.
        None => drop(writeln!(io::stderr(), "{line}")),
    }
}

/// Makes text from a server, a player or an engine safe to print.
pub(crate) fn escape(text: &str) -> String {
    escape_with(text, |character| character.escape_default().to_string())
}

/// The same for one line of JSON, which stays valid and keeps its meaning.
pub(crate) fn escape_json(json: &str) -> String {
    escape_with(json, |character| format!("\\u{:04x}", u32::from(character)))
}

/// Escapes the characters that a terminal would obey, and those that break or reorder a line.
fn escape_with(text: &str, escape_character: fn(char) -> String) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        let moves_text = matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        );
        if moves_text || character.is_control() {
            escaped += &escape_character(character);
        } else {
            escaped.push(character);
        }
    }
    escaped
}
