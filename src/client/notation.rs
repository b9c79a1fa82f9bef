//! Cells as gomoku players write them: `h8` is a column's letter and a row from 1, at the top left.

use std::ops::RangeInclusive;

/// The boards that are shown with these names too. Smaller ones read better without.
pub(crate) const SIZES: RangeInclusive<i32> = 9..=26;

/// The row and column of each cell in a text such as `h8i6` or `H8, I6`.
pub(crate) fn parse(text: &str) -> Option<Vec<(i32, i32)>> {
    let text = text.to_ascii_lowercase();
    let cols = text.bytes().filter(u8::is_ascii_lowercase).map(|letter| i32::from(letter - b'a'));
    let mut rows = text.split(|it: char| it.is_ascii_lowercase());
    rows.next().filter(|before| before.is_empty())?;
    let is_gap = |it: char| it.is_whitespace() || matches!(it, ',' | ';');
    let row = |digits: &str| digits.trim_end_matches(is_gap).parse::<u16>().ok();
    rows.zip(cols).map(|(digits, col)| Some((i32::from(row(digits)?) - 1, col))).collect()
}

pub(crate) fn letter(col: usize) -> char {
    ('a'..='z').nth(col).unwrap_or('?')
}
