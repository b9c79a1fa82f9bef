//! Draws a board, or as much of it as fits in the window.

use std::ops::{Range, RangeInclusive};

use unicode_width::UnicodeWidthStr;

use super::output::{WindowSize, padding};
use crate::{
    client::{escape, notation::column_letter, player_at},
    proto::{Cell, Game},
};

/// The sizes of the boards that are also labelled in gomoku's notation, such as `h8`. Smaller
/// boards read better without it, and larger ones run out of letters.
const LETTERED_SIZES: RangeInclusive<i32> = 9..=26;
/// The window's lines that are not rows of the board: the headline, the columns' numbers and
/// letters, the game's state, the prompt and the gaps between them.
const OTHER_LINES: usize = 8;
/// The fewest rows and columns that are drawn, however small the window is.
const MIN_VISIBLE: usize = 3;
const REVERSE_VIDEO: &str = "\x1b[7m";
const NORMAL_VIDEO: &str = "\x1b[0m";

/// The symbol of the player in a seat, escaped. Seat 0, which is an empty cell, gives `.`.
pub(crate) fn symbol(game: &Game, seat: i32) -> String {
    player_at(game, seat).map_or_else(|| ".".into(), |player| escape(&player.symbol))
}

/// Names a cell as the board's labels do: `1 2`, or `7 7 (h8)` on a board that has letters.
pub(crate) fn describe_cell(game: &Game, cell: Cell) -> String {
    let (row, col) = (cell.row(), cell.col());
    if !LETTERED_SIZES.contains(&game.size) {
        return format!("{row} {col}");
    }
    format!("{row} {col} ({}{})", column_letter(col as usize), row.saturating_add(1))
}

/// Draws a board with its labels, and with the highlighted cells in reverse video. Of a board that
/// is too large, it draws the part around the last move, or else around the taken cells.
pub(super) fn draw_board(game: &Game, highlighted: &[Cell], last_move: Option<Cell>) -> String {
    let symbols: Vec<_> =
        (0..).take(game.players.len() + 1).map(|seat| symbol(game, seat)).collect();
    let size = game.size.unsigned_abs().max(1) as usize;
    let digits = (size - 1).to_string().len();
    let cell_width = symbols.iter().map(|symbol| symbol.width()).fold(digits, usize::max);
    let has_letters = LETTERED_SIZES.contains(&game.size);
    let left_margin = " ".repeat(digits + 3);
    let right_margin_width = if has_letters { 5 } else { 0 };

    let window = WindowSize::current();
    let max_rows = window.lines.saturating_sub(OTHER_LINES);
    let max_cols =
        window.columns.saturating_sub(left_margin.len() + right_margin_width) / (cell_width + 1);
    let (centre_row, centre_col) = match &last_move {
        Some(cell) => row_and_col(cell),
        None => median_taken_cell(game, size),
    };
    let rows = visible_range(centre_row, max_rows, size);
    let cols = visible_range(centre_col, max_cols, size);

    let mut text = left_margin.clone();
    text.extend(cols.clone().map(|col| format!(" {col:>cell_width$}")));
    for row in rows.clone() {
        text += &format!("\n  {row:>digits$} ");
        for col in cols.clone() {
            let seat = game.cells.get(row * size + col).map(|seat| seat.unsigned_abs() as usize);
            let symbol = seat.and_then(|seat| symbols.get(seat)).map_or("?", String::as_str);
            text += &padding(symbol, cell_width + 1);
            if highlighted.iter().any(|cell| row_and_col(cell) == (row, col)) {
                text.extend([REVERSE_VIDEO, symbol, NORMAL_VIDEO]);
            } else {
                text += symbol;
            }
        }
        if has_letters {
            text += &format!("{:>right_margin_width$}", row + 1);
        }
    }
    if has_letters {
        text += &format!("\n{left_margin}");
        text.extend(cols.clone().map(|col| format!(" {:>cell_width$}", column_letter(col))));
    }
    if rows.len() < size || cols.len() < size {
        text += &format!("\n  Part of {size} x {size}.");
    }
    text + "\n"
}

fn row_and_col(cell: &Cell) -> (usize, usize) {
    (cell.row().unsigned_abs() as usize, cell.col().unsigned_abs() as usize)
}

/// The row and column of the middle one of the taken cells, or the centre of an empty board.
fn median_taken_cell(game: &Game, size: usize) -> (usize, usize) {
    let taken: Vec<_> = (0..game.cells.len()).filter(|&index| game.cells[index] != 0).collect();
    match taken.get(taken.len() / 2) {
        Some(index) => (index / size, index % size),
        None => (size / 2, size / 2),
    }
}

/// The rows or columns to draw: as many as fit, centred on `centre` where the edges allow.
fn visible_range(centre: usize, max_count: usize, size: usize) -> Range<usize> {
    let count = max_count.max(MIN_VISIBLE).min(size);
    let first = centre.saturating_sub(count / 2).min(size - count);
    first..first + count
}
