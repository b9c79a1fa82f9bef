//! Reads API keys from flags and files. No error quotes a key.

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use secrecy::{ExposeSecret, SecretString};

use super::api_key::{ApiKey, MIN_KEY_CHARS};
use crate::user_file;

/// Reads the keys of `--api-key`, and then those in each file of `--api-key-file`.
pub(crate) fn read(given: &[SecretString], files: &[PathBuf]) -> anyhow::Result<Vec<ApiKey>> {
    let given: Vec<_> = given.iter().map(|key| key.expose_secret().trim()).collect();
    let mut keys = parse(&given).context("--api-key (TICTACTOE_API_KEY)")?;
    for path in files {
        let name = path.display();
        let count_before = keys.len();
        for (number, line) in key_lines(&user_file::read_text(path)?) {
            keys.extend(parse(&[line]).with_context(|| format!("{name}, line {number}"))?);
        }
        ensure!(
            keys.len() > count_before,
            "{name} holds no API key; lines that start with # are comments"
        );
    }
    Ok(keys)
}

/// The lines of a key file that are neither blank nor comments, with their line numbers.
pub(crate) fn key_lines(text: &str) -> impl Iterator<Item = (u32, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r')).map(str::trim);
    (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

/// Parses keys. It refuses quotes, a leading `API_KEY=` and a list with commas, each of which
/// would otherwise silently become part of a key.
fn parse(keys: &[&str]) -> anyhow::Result<Vec<ApiKey>> {
    let first = keys.first().unwrap_or(&"");
    let last = keys.last().unwrap_or(&"");
    let is_quoted =
        ['"', '\'', '`'].iter().any(|&quote| first.starts_with(quote) && last.ends_with(quote));
    ensure!(!is_quoted, "the key is in quotes; leave them out");
    let is_variable_name = |name: &str| {
        name.to_ascii_uppercase().ends_with("KEY")
            && name.chars().all(|letter| letter.is_ascii_alphabetic() || "_-".contains(letter))
    };
    let is_assignment = first
        .split_once('=')
        .is_some_and(|(name, key)| is_variable_name(name) && key.len() >= MIN_KEY_CHARS);
    ensure!(!is_assignment, "the key has a variable's name before it; give the key alone");
    let is_list =
        first.contains(',') && first.split_terminator(',').all(|key| key.len() >= MIN_KEY_CHARS);
    ensure!(!is_list, "keys are separated by a comma; in a file, put each on a line of its own");
    keys.iter().map(|&key| ApiKey::new(&key.into()).map_err(|problem| anyhow!(problem))).collect()
}
