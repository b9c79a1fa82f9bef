//! Gomoku's notation for cells: `h8` is a column's letter and a row from 1, from the top left.

/// Reads a list of cells, such as `h8i6` or `H8, I6`. Returns each cell's row and column, from 0.
pub(crate) fn parse_cells(text: &str) -> Option<Vec<(i32, i32)>> {
    let text = text.to_ascii_lowercase();
    let letters = text.bytes().filter(u8::is_ascii_lowercase);
    let mut numbers = text.split(|character: char| character.is_ascii_lowercase());
    let before_first_letter = numbers.next()?;
    if !before_first_letter.is_empty() {
        return None;
    }
    let mut cells = Vec::new();
    for (letter, number) in letters.zip(numbers) {
        let row: u16 = number.trim_end_matches(is_separator).parse().ok()?;
        cells.push((i32::from(row) - 1, i32::from(letter - b'a')));
    }
    Some(cells)
}

/// The letter of a column, where column 0 is `a`.
pub(crate) fn column_letter(col: usize) -> char {
    ('a'..='z').nth(col).unwrap_or('?')
}

/// Whether a character may stand between the cells of a list.
pub(crate) fn is_separator(character: char) -> bool {
    character.is_whitespace() || matches!(character, ',' | ';')
}
