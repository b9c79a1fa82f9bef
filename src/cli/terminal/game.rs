//! Games as text, and writing that text to a terminal or a pipe.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, SystemTime},
};

use unicode_width::UnicodeWidthStr;

use super::board;
use crate::{
    client::notation as letters,
    proto::{
        BotLevel, Cell, EndReason, Event, Game, GameStatus, Player, Ruling,
        event::Kind,
        ruling::{Action, TakeBack},
    },
};

/// Whoever read the output, such as `head`, has had enough. That is no failure.
#[derive(Debug, thiserror::Error)]
#[error("the output was closed")]
pub(crate) struct OutputClosed;

pub(crate) fn write(text: &str) -> anyhow::Result<()> {
    let mut output = io::stdout().lock();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(OutputClosed.into()),
        written => Ok(written?),
    }
}

pub(crate) fn print_line(line: &str) -> anyhow::Result<()> {
    write(&format!("{line}\n"))
}

/// Spells out the characters that a terminal would obey, or that reorder a line.
pub(crate) fn escape(text: &str) -> String {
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

/// The window's lines and columns. A pipe has no limit, unless `LINES` or `COLUMNS` sets one.
pub(crate) fn window() -> [usize; 2] {
    let (lines, columns) = console::Term::stdout().size_checked().unwrap_or((u16::MAX, u16::MAX));
    [("LINES", lines), ("COLUMNS", columns)].map(|(name, found)| {
        let set = std::env::var(name).ok().and_then(|text| text.trim().parse().ok());
        set.filter(|&size| size > 0).unwrap_or(found.into())
    })
}

/// Fills up to a width in terminal columns, where an emoji takes two.
pub(crate) fn padding(text: &str, width: usize) -> String {
    " ".repeat(width.saturating_sub(text.width()))
}

pub(crate) fn symbol(game: &Game, seat: i32) -> String {
    let player = (1..).zip(&game.players).find(|(number, _)| *number == seat);
    player.map_or_else(|| ".".into(), |(_, player)| escape(&player.symbol))
}

/// Such as `1 2`, or `7 7 (h8)` on a board that has letters.
pub(crate) fn place(game: &Game, cell: Cell) -> String {
    let (row, col) = (cell.row(), cell.col());
    if !letters::SIZES.contains(&game.size) {
        return format!("{row} {col}");
    }
    format!("{row} {col} ({}{})", letters::letter(col as usize), row.saturating_add(1))
}

/// Such as `X (ada) vs O (hard bot)`.
pub(crate) fn players(game: &Game) -> String {
    let seats = game.players.iter().map(|player| {
        let symbol = escape(&player.symbol);
        player_name(player)
            .map_or(symbol.clone(), |player_name| format!("{symbol} ({player_name})"))
    });
    seats.collect::<Vec<_>>().join(" vs ")
}

/// The user id, or else the level of a bot.
pub(crate) fn player_name(player: &Player) -> Option<String> {
    match player.bot() {
        _ if !player.user_id.is_empty() => Some(escape(&player.user_id)),
        BotLevel::Unspecified => None,
        BotLevel::Easy => Some("easy bot".into()),
        BotLevel::Medium => Some("medium bot".into()),
        BotLevel::Hard => Some("hard bot".into()),
    }
}

/// Such as `O to move` or `X wins on time`.
pub(crate) fn describe_state(game: &Game) -> String {
    describe_state_with(game, |seat| symbol(game, seat))
}

pub(crate) fn describe_state_with(game: &Game, name: impl Fn(i32) -> String) -> String {
    let winner = name(game.winner());
    match (game.status(), game.end_reason()) {
        (GameStatus::Won, EndReason::Resignation) => format!("{winner} wins by resignation"),
        (GameStatus::Won, EndReason::Timeout) => format!("{winner} wins on time"),
        (GameStatus::Won, EndReason::Declared) => format!("{winner} wins by decision"),
        (GameStatus::Won, _) => format!("{winner} wins"),
        (GameStatus::Draw, EndReason::Agreement) => "Draw by agreement".into(),
        (GameStatus::Draw, _) => "Draw".into(),
        (GameStatus::Aborted, _) => "Aborted".into(),
        _ if game.paused => "Paused".into(),
        _ => format!("{} to move", name(game.next_player)),
    }
}

/// How long a player has, if that is limited. Only the time of the one on turn runs.
pub(crate) fn time_left(game: &Game, seat: i32) -> Option<String> {
    let kept = (1..).zip(&game.time_left).find(|(number, _)| *number == seat);
    let kept = kept.and_then(|(_, &left)| Duration::try_from(left).ok());
    let deadline = game.move_deadline.filter(|_| seat == game.next_player);
    let running = deadline.and_then(|time| SystemTime::try_from(time).ok());
    let running = running.map(|time| time.duration_since(SystemTime::now()).unwrap_or_default());
    // A first move has a distant deadline of its own.
    let seconds = kept.into_iter().chain(running).min()?.as_secs_f64().round() as u64;
    Some(match seconds / 3600 {
        0 => format!("{}:{:02}", seconds / 60, seconds % 60),
        hours => format!("{hours}:{:02}:{:02}", seconds / 60 % 60, seconds % 60),
    })
}

pub(crate) fn introduce(game: &Game) -> anyhow::Result<()> {
    let (id, exactly) = (escape(&game.game_id), if game.exact_length { "exactly " } else { "" });
    let news = format!("Game {id}: {}, {exactly}{} in a row wins.", players(game), game.win_length);
    draw(game, &news, None)
}

/// Shows a game after an event, or with none, after an outage.
pub(crate) fn show(game: &Game, event: Option<&Event>) -> anyhow::Result<()> {
    let Some(event) = event else {
        return print_line(&format!("The time of an outage was given back.{}", clocks(game)));
    };
    let news = match &event.kind {
        Some(Kind::Deleted(_)) => return print_line("The game was deleted."),
        Some(Kind::Moved(it)) => {
            let cell = Cell { row: it.row, col: it.col };
            let news = format!("{} plays {}.", symbol(game, it.player), place(game, cell));
            return draw(game, &news, Some(cell));
        }
        Some(Kind::Resigned(it)) => format!("{} resigns.", symbol(game, it.player)),
        Some(Kind::TimedOut(it)) => format!("{} ran out of time.", symbol(game, it.player)),
        Some(Kind::Aborted(_)) => "The game was stopped.".into(),
        Some(Kind::Declared(it)) => with_note("The result was declared.".into(), &it.note),
        Some(Kind::Ruled(it)) => ruled(game, &it.ruling.clone().unwrap_or_default()),
        Some(Kind::DrawOffered(it)) => format!("{} offers a draw.", symbol(game, it.player)),
        Some(Kind::Created(_)) | None => return introduce(game),
    };
    draw(game, &news, None)
}

fn ruled(game: &Game, Ruling { action, note }: &Ruling) -> String {
    let deed = match action {
        Some(Action::Pause(_)) => "paused the game".into(),
        Some(Action::Resume(_)) => "resumed the game".into(),
        Some(Action::AddTime(it)) => {
            let time = it.time.unwrap_or_default().to_string();
            match time.strip_prefix('-') {
                Some(time) => format!("took {time} from {}", symbol(game, it.player)),
                None => format!("gave {time} to {}", symbol(game, it.player)),
            }
        }
        Some(Action::TakeBack(TakeBack { moves: 1 })) => "took a move back".into(),
        Some(Action::TakeBack(TakeBack { moves })) => format!("took {moves} moves back"),
        Some(Action::RevokeTokens(it)) => format!("revoked {}'s tokens", symbol(game, it.player)),
        Some(Action::Overrule(_)) => "overruled the result".into(),
        None => "gave a ruling".into(),
    };
    with_note(format!("The arbiter {deed}."), note)
}

fn with_note(news: String, note: &str) -> String {
    if note.is_empty() { news } else { format!("{news} Note: {}", escape(note)) }
}

fn draw(game: &Game, news: &str, played: Option<Cell>) -> anyhow::Result<()> {
    let mut marked: Vec<_> = game.winning_line.iter().copied().chain(played).collect();
    if !io::stdout().is_terminal() || std::env::var_os("NO_COLOR").is_some() {
        marked.clear();
    }
    let line = match game.winning_line.as_slice() {
        [from, .., to] => {
            format!(", from {} {} to {} {}", from.row(), from.col(), to.row(), to.col())
        }
        _ => String::new(),
    };
    let board = board::draw(game, &marked, played);
    let offer = |&seat: &i32| format!(" {}'s offer of a draw stands.", symbol(game, seat));
    let offers: String = game.draw_offers.iter().map(offer).collect();
    print_line(&format!(
        "{news}\n\n{board}\n{}{line}.{offers}{}",
        describe_state(game),
        clocks(game)
    ))
}

/// Such as `  X 4:58  O 5:00`.
fn clocks(game: &Game) -> String {
    let seats = (1..).take(game.players.len());
    seats
        .filter_map(|seat| Some(format!("  {} {}", symbol(game, seat), time_left(game, seat)?)))
        .collect()
}
