//! Reads a file of openings, in either notation that gomoku programs use.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, bail, ensure};

use super::Opening;
use crate::{
    client::notation::{is_separator, parse_cells},
    engine::{Game, MAX_OPENING_MOVES, Rules},
};

const MAX_FILE_BYTES: u64 = 16 << 20;
/// The most characters of a bad line that an error quotes.
const MAX_QUOTED_CHARS: usize = 40;
const NOTATION_HINT: &str = "write it as h8i6e9, or from the centre as 0,0, 1,-2, -3,1";

/// Reads one opening from each line of a file, and checks that the rules allow it.
pub(crate) fn read(path: &Path, rules: &Rules) -> anyhow::Result<Vec<Opening>> {
    let text = io::read_to_string(File::open(path)?.take(MAX_FILE_BYTES + 1))?;
    ensure!(text.len() as u64 <= MAX_FILE_BYTES, "it is larger than 16 MiB");
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    let mut openings = Vec::new();
    for (number, line) in (1..).zip(lines) {
        // A spreadsheet adds quotes and empty columns.
        let line = line.replace('"', "");
        let line = line.trim_start().trim_end_matches(is_separator);
        // A comment needs a space after its `#`, so that a spreadsheet's `#N/A` is an error.
        let is_comment = line == "#" || line.starts_with("# ");
        if line.is_empty() || is_comment {
            continue;
        }
        let quoted: String = line.chars().take(MAX_QUOTED_CHARS).collect();
        let opening = parse(line, rules).with_context(|| format!("line {number}, {quoted:?}"))?;
        openings.push(opening);
    }
    ensure!(!openings.is_empty(), "it has none; leave --openings out to start on the empty board");
    Ok(openings)
}

fn parse(line: &str, rules: &Rules) -> anyhow::Result<Opening> {
    let size = i32::from(rules.size());
    let has_letters = line.starts_with(|first: char| first.is_ascii_alphabetic());
    let moves = if has_letters { parse_cells(line) } else { parse_offsets(line, size / 2) };
    let moves = moves.context(NOTATION_HINT)?;
    if let Some(index) = moves.iter().position(|&(row, col)| rules.cell(row, col).is_none()) {
        let hint = if has_letters { "" } else { ", since numbers count from the centre" };
        bail!("move {} is off the {size} x {size} board{hint}", index + 1);
    }
    ensure!(moves.len() <= MAX_OPENING_MOVES, "it has over {MAX_OPENING_MOVES} moves");
    Game::check_opening(rules, &moves)?;
    Ok(moves)
}

/// Reads pairs of `x,y` that count from the centre of the board.
fn parse_offsets(line: &str, centre: i32) -> Option<Opening> {
    // A missing number would shift all the later ones into the wrong pairs.
    if line.split([',', ';']).any(|field| field.trim().is_empty()) {
        return None;
    }
    let words = line.split(is_separator).filter(|word| !word.is_empty());
    let coordinate = |word: &str| Some(centre + i32::from(word.parse::<i16>().ok()?));
    let coordinates: Vec<i32> = words.map(coordinate).collect::<Option<_>>()?;
    let (pairs, []) = coordinates.as_chunks() else { return None };
    Some(pairs.iter().map(|&[col, row]| (row, col)).collect())
}
