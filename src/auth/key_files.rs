//! Reads API keys from flags and files. No error quotes a key.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail, ensure};
use secrecy::{ExposeSecret, SecretString};

use super::{
    api_key::{ApiKey, KeyHolder, MIN_KEY_CHARS},
    role::Role,
};
use crate::{engine::MAX_NAME_BYTES, user_file};

const LINE_FORMAT: &str = "a line is KEY [name=NAME] [role=ROLE], with spaces only between those";
const QUOTES: [char; 3] = ['"', '\'', '`'];

/// Reads the keys of `--api-key`, and then those in each file of `--api-key-file`.
pub(crate) fn read(given: &[SecretString], files: &[PathBuf]) -> anyhow::Result<Vec<ApiKey>> {
    let mut keys = parse_flag(given).context("--api-key (TICTACTOE_API_KEY)")?;
    for path in files {
        let name = path.display();
        let count_before = keys.len();
        for (number, line) in key_lines(&user_file::read_text(path)?) {
            let key = parse_line(line, &keys).with_context(|| format!("{name}, line {number}"))?;
            keys.push(key);
        }
        ensure!(
            keys.len() > count_before,
            "{name} holds no API key; lines that start with # are comments"
        );
    }
    Ok(keys)
}

/// The first key in the text of a key file.
pub(crate) fn first_key(text: &str) -> Option<&str> {
    let (_, line) = key_lines(text).next()?;
    line.split_whitespace().next()
}

/// The lines of a key file that are neither blank nor comments, with their line numbers.
fn key_lines(text: &str) -> impl Iterator<Item = (u32, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r')).map(str::trim);
    (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

fn parse_flag(given: &[SecretString]) -> anyhow::Result<Vec<ApiKey>> {
    let keys: Vec<_> = given.iter().map(|key| key.expose_secret().trim()).collect();
    check_bare(&keys)?;
    let parse = |&key: &&str| {
        ensure!(!holds_option(key), "a key gets a name or a role only in --api-key-file");
        ApiKey::new(&key.into(), KeyHolder::default()).map_err(|problem| anyhow!(problem))
    };
    keys.iter().map(parse).collect()
}

fn parse_line(line: &str, earlier_keys: &[ApiKey]) -> anyhow::Result<ApiKey> {
    let mut words = line.split_whitespace();
    let key = words.next().unwrap_or_default();
    check_bare(&[key])?;
    ensure!(!holds_option(key), "the key must come first, and by itself; {LINE_FORMAT}");
    let key = ApiKey::new(&key.into(), parse_holder(words)?).map_err(|problem| anyhow!(problem))?;
    let contradicts = |other: &ApiKey| other.digest == key.digest && other.holder != key.holder;
    ensure!(
        !earlier_keys.iter().any(contradicts),
        "this key has another name or role on an earlier line, or in --api-key (TICTACTOE_API_KEY)"
    );
    Ok(key)
}

/// Parses the words after a key. No error quotes one, since it may be a key too.
fn parse_holder<'a>(words: impl Iterator<Item = &'a str>) -> anyhow::Result<KeyHolder> {
    let mut name = None;
    let mut role = None;
    for (number, word) in (2..).zip(words) {
        let (option, value) = word.split_once('=').unwrap_or_default();
        match option.to_ascii_lowercase().as_str() {
            "name" => ensure!(name.replace(parse_name(value)?).is_none(), "it has two names"),
            "role" => {
                let given =
                    Role::from_name(value).context("the role must be read, play or admin")?;
                ensure!(role.replace(given).is_none(), "it has two roles");
            }
            _ if word.starts_with('#') => bail!("a comment needs a line of its own"),
            _ => bail!("word {number} is unknown; {LINE_FORMAT}"),
        }
    }
    Ok(KeyHolder { name: name.unwrap_or_default(), role: role.unwrap_or_default() })
}

/// Parses a key's name. With `=` in it, `name=web,role=read` would make an `admin` key.
fn parse_name(name: &str) -> anyhow::Result<String> {
    let has_mistake = name.contains(['=', ',']) || name.starts_with(QUOTES);
    ensure!(!has_mistake, "the name has quotes, a comma or an =; {LINE_FORMAT}");
    let fits = (1..=MAX_NAME_BYTES).contains(&name.len());
    ensure!(fits, "the name must be 1 to {MAX_NAME_BYTES} bytes; {LINE_FORMAT}");
    Ok(name.to_owned())
}

/// Whether a key begins with `name=` or `role=`, or has one after a separator. Such a text would
/// otherwise be an `admin` key, and perhaps one that anybody can guess.
fn holds_option(key: &str) -> bool {
    let is_option = |part: &str| part.starts_with("name=") || part.starts_with("role=");
    key.to_ascii_lowercase().split([' ', '\t', ',', ';', ':', '|']).any(is_option)
}

/// Refuses quotes around the keys, a leading `API_KEY=` and a list with commas, each of which would
/// otherwise silently become part of a key.
fn check_bare(keys: &[&str]) -> anyhow::Result<()> {
    let first = keys.first().unwrap_or(&"");
    let last = keys.last().unwrap_or(&"");
    let is_quoted = QUOTES.iter().any(|&quote| first.starts_with(quote) && last.ends_with(quote));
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
    Ok(())
}
