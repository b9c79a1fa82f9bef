//! As much of a board as the window has room for.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::game::{padding, symbol, window};
use crate::{
    client::notation as letters,
    proto::{Cell, Game},
};

/// The news, the columns' numbers and letters, the standing, the prompt and the gaps between them.
const OTHER_LINES: usize = 8;

/// With row and column numbers, and the marked cells in reverse video. Of a board that is too
/// large, the part around `played`, or else around the marks.
pub(crate) fn draw(game: &Game, marked: &[Cell], played: Option<Cell>) -> String {
    let marks: Vec<_> = (0..).take(game.players.len() + 1).map(|seat| symbol(game, seat)).collect();
    let size = game.size.unsigned_abs().max(1) as usize;
    let digits = (size - 1).to_string().len();
    let width = marks.iter().map(|mark| mark.width()).fold(digits, usize::max);
    let place = |cell: &Cell| [cell.row(), cell.col()].map(|it| it.unsigned_abs() as usize);
    let taken: Vec<_> = (0..game.cells.len()).filter(|&at| game.cells[at] != 0).collect();
    let amid = taken.get(taken.len() / 2).map_or([size / 2; 2], |at| [at / size, at % size]);
    let [middle_row, middle_col] = played.as_ref().map_or(amid, place);
    let has_letters = letters::SIZES.contains(&game.size);
    let margins = digits + if has_letters { 8 } else { 3 };
    let [lines, columns] = window();
    let rows = around(middle_row, lines.saturating_sub(OTHER_LINES), size);
    let cols = around(middle_col, columns.saturating_sub(margins) / (width + 1), size);

    let mut text = " ".repeat(digits + 3);
    text.extend(cols.clone().map(|col| format!(" {col:>width$}")));
    for row in rows.clone() {
        text += &format!("\n  {row:>digits$} ");
        for col in cols.clone() {
            let seat = game.cells.get(row * size + col).map(|seat| seat.unsigned_abs() as usize);
            let mark = seat.and_then(|seat| marks.get(seat)).map_or("?", String::as_str);
            let is_marked = marked.iter().any(|cell| place(cell) == [row, col]);
            let (on, off) = if is_marked { ("\x1b[7m", "\x1b[0m") } else { ("", "") };
            text.extend([" ", &padding(mark, width), on, mark, off]);
        }
        if has_letters {
            text += &format!("   {:>2}", row + 1);
        }
    }
    if has_letters {
        text += &format!("\n{}", " ".repeat(digits + 3));
        text.extend(cols.clone().map(|col| format!(" {:>width$}", letters::letter(col))));
    }
    if rows.len() < size || cols.len() < size {
        text += &format!("\n  Part of {size} x {size}.");
    }
    text + "\n"
}

fn around(middle: usize, room: usize, size: usize) -> Range<usize> {
    let count = room.max(3).min(size);
    let first = middle.saturating_sub(count / 2).min(size - count);
    first..first + count
}
