//! Games as text, and writing that text to a terminal or a pipe.

use std::io::{self, IsTerminal, Write};

use unicode_width::UnicodeWidthStr;

use crate::grpc::proto::{BotLevel, Cell, EndReason, Event, Game, GameStatus, event::Kind};

/// Whoever read the output, such as `head`, has had enough. That is no failure.
#[derive(Debug, thiserror::Error)]
#[error("the output was closed")]
pub(super) struct ReaderGone;

pub(super) fn write(text: &str) -> anyhow::Result<()> {
    let mut output = io::stdout().lock();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ReaderGone.into()),
        written => Ok(written?),
    }
}

pub(super) fn say(line: &str) -> anyhow::Result<()> {
    write(&format!("{line}\n"))
}

/// Spells out the characters that a terminal would obey, or that reorder a line.
pub(super) fn escape(text: &str) -> String {
    let mut safe = String::new();
    for character in text.chars() {
        let moves_text = matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        );
        if moves_text || character.is_control() {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Fills up to a width in terminal columns, where an emoji takes two.
pub(super) fn padding(text: &str, width: usize) -> String {
    " ".repeat(width.saturating_sub(text.width()))
}

pub(super) fn symbol(game: &Game, seat: i32) -> String {
    let player = (1..).zip(&game.players).find(|(number, _)| *number == seat);
    player.map_or_else(|| ".".into(), |(_, player)| escape(&player.symbol))
}

/// Such as `X (ada) vs O (hard bot)`.
pub(super) fn players(game: &Game) -> String {
    let seats = game.players.iter().map(|player| {
        let who = match player.bot() {
            BotLevel::Unspecified => escape(&player.user_id),
            BotLevel::Easy => "easy bot".into(),
            BotLevel::Medium => "medium bot".into(),
            BotLevel::Hard => "hard bot".into(),
        };
        let symbol = escape(&player.symbol);
        if who.is_empty() { symbol } else { format!("{symbol} ({who})") }
    });
    seats.collect::<Vec<_>>().join(" vs ")
}

/// Such as `O to move` or `X wins on time`.
pub(super) fn standing(game: &Game) -> String {
    let winner = symbol(game, game.winner());
    match (game.status(), game.end_reason()) {
        (GameStatus::Won, EndReason::Resignation) => format!("{winner} wins by resignation"),
        (GameStatus::Won, EndReason::Timeout) => format!("{winner} wins on time"),
        (GameStatus::Won, _) => format!("{winner} wins"),
        (GameStatus::Draw, _) => "Draw".into(),
        (GameStatus::Aborted, _) => "Aborted".into(),
        _ => format!("{} to move", symbol(game, game.next_player)),
    }
}

/// Shows a game after an event, or with none, introduces it.
pub(super) fn show(game: &Game, event: Option<&Event>) -> anyhow::Result<()> {
    let mut marked = game.winning_line.clone();
    let news = match event.and_then(|event| event.kind.as_ref()) {
        Some(Kind::Deleted(_)) => return say("The game was deleted."),
        Some(Kind::Moved(moved)) => {
            marked.push(Cell { row: moved.row, col: moved.col });
            format!("{} plays {} {}.", symbol(game, moved.player), moved.row(), moved.col())
        }
        Some(Kind::Resigned(it)) => format!("{} resigns.", symbol(game, it.player)),
        Some(Kind::TimedOut(it)) => format!("{} ran out of time.", symbol(game, it.player)),
        Some(Kind::Aborted(_)) => "The game was stopped.".into(),
        Some(Kind::Declared(_)) => "The result was declared.".into(),
        Some(Kind::Created(_)) | None => {
            let id = escape(&game.game_id);
            format!("Game {id}: {}, {} in a row wins.", players(game), game.win_length)
        }
    };
    if !io::stdout().is_terminal() || std::env::var_os("NO_COLOR").is_some() {
        marked.clear();
    }
    let line = match game.winning_line.as_slice() {
        [from, .., to] => {
            format!(", from {} {} to {} {}", from.row(), from.col(), to.row(), to.col())
        }
        _ => String::new(),
    };
    say(&format!("{news}\n\n{}\n{}{line}.", board(game, &marked), standing(game)))
}

/// The board with its row and column numbers, and the marked cells in reverse video.
fn board(game: &Game, marked: &[Cell]) -> String {
    let marks: Vec<_> = (0..).take(game.players.len() + 1).map(|seat| symbol(game, seat)).collect();
    let digits = (game.size - 1).to_string().len();
    let width = marks.iter().map(|mark| mark.width()).fold(digits, usize::max);
    let mut text = " ".repeat(digits + 3);
    text.extend((0..game.size).map(|col| format!(" {col:>width$}")));
    let rows = game.cells.chunks(game.size.unsigned_abs().max(1) as usize);
    for (row, seats) in (0..).zip(rows) {
        text += &format!("\n  {row:>digits$} ");
        for (col, &seat) in (0..).zip(seats) {
            let mark = marks.get(seat.unsigned_abs() as usize).map_or("?", String::as_str);
            let is_marked = marked.contains(&Cell { row: Some(row), col: Some(col) });
            let (on, off) = if is_marked { ("\x1b[7m", "\x1b[0m") } else { ("", "") };
            text.extend([" ", &padding(mark, width), on, mark, off]);
        }
    }
    text + "\n"
}
