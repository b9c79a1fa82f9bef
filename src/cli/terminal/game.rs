//! Shows a game and each of its events in words, with the board.

use std::{
    io::{self, IsTerminal},
    time::{Duration, SystemTime},
};

use super::{
    board::{describe_cell, draw_board, symbol},
    output::print_line,
};
use crate::{
    client::{GameUpdate, describe_state, escape, player_name, stored_time_left},
    proto::{
        Cell, Game, Player, Ruling,
        event::Kind,
        ruling::{Action, TakeBack},
    },
};

/// Shows a game for the first time: its id, its players, its rules and its board.
pub(crate) fn show_game(game: &Game) -> anyhow::Result<()> {
    let id = escape(&game.game_id);
    let players = describe_players(game);
    let exactly = if game.exact_length { "exactly " } else { "" };
    let headline = format!("Game {id}: {players}, {exactly}{} in a row wins.", game.win_length);
    show_board(game, &headline, None)
}

/// Shows what has just happened in a game, and the board after it.
pub(crate) fn show_update(GameUpdate { game, event }: &GameUpdate) -> anyhow::Result<()> {
    let Some(event) = event else {
        return print_line(&format!(
            "The time of an outage was given back.{}",
            describe_clocks(game)
        ));
    };
    let by_whom =
        if event.by.is_empty() { String::new() } else { format!(" by {}", escape(&event.by)) };
    let headline = match &event.kind {
        Some(Kind::Deleted(_)) => return print_line(&format!("The game was deleted{by_whom}.")),
        Some(Kind::Moved(moved)) => {
            let cell = Cell { row: moved.row, col: moved.col };
            let headline =
                format!("{} plays {}.", symbol(game, moved.player), describe_cell(game, cell));
            return show_board(game, &headline, Some(cell));
        }
        Some(Kind::Resigned(resigned)) => format!("{} resigns.", symbol(game, resigned.player)),
        Some(Kind::TimedOut(timed_out)) => {
            format!("{} ran out of time.", symbol(game, timed_out.player))
        }
        Some(Kind::Aborted(_)) => format!("The game was stopped{by_whom}."),
        Some(Kind::Declared(declared)) => {
            with_note(format!("The result was declared{by_whom}."), &declared.note)
        }
        Some(Kind::Ruled(ruled)) => {
            describe_ruling(game, &ruled.ruling.clone().unwrap_or_default(), &event.by)
        }
        Some(Kind::DrawOffered(offer)) => format!("{} offers a draw.", symbol(game, offer.player)),
        Some(Kind::Created(_)) | None => return show_game(game),
    };
    show_board(game, &headline, None)
}

/// Names a game's players, such as `X (ada) vs O (hard bot)`.
pub(crate) fn describe_players(game: &Game) -> String {
    let describe = |player: &Player| {
        let symbol = escape(&player.symbol);
        match player_name(player) {
            Some(name) => format!("{symbol} ({name})"),
            None => symbol,
        }
    };
    game.players.iter().map(describe).collect::<Vec<_>>().join(" vs ")
}

/// The time that a seat has left now, such as `4:58`. `None` if its time is not limited.
pub(crate) fn time_left(game: &Game, seat: i32) -> Option<String> {
    // The smaller one counts, because a first move has a distant deadline of its own.
    let limits = [stored_time_left(game, seat), time_to_deadline(game, seat)];
    let seconds = limits.into_iter().flatten().min()?.as_secs_f64().round() as u64;
    Some(match seconds / 3600 {
        0 => format!("{}:{:02}", seconds / 60, seconds % 60),
        hours => format!("{hours}:{:02}:{:02}", seconds / 60 % 60, seconds % 60),
    })
}

/// The time until a seat's move is due. Only the seat on turn has a deadline.
fn time_to_deadline(game: &Game, seat: i32) -> Option<Duration> {
    if seat != game.next_player {
        return None;
    }
    let deadline = SystemTime::try_from(game.move_deadline?).ok()?;
    Some(deadline.duration_since(SystemTime::now()).unwrap_or_default())
}

fn describe_ruling(game: &Game, Ruling { action, note }: &Ruling, by: &str) -> String {
    let description = match action {
        Some(Action::Pause(_)) => "paused the game".into(),
        Some(Action::Resume(_)) => "resumed the game".into(),
        Some(Action::AddTime(added)) => {
            let time = added.time.unwrap_or_default().to_string();
            match time.strip_prefix('-') {
                Some(time) => format!("took {time} from {}", symbol(game, added.player)),
                None => format!("gave {time} to {}", symbol(game, added.player)),
            }
        }
        Some(Action::TakeBack(TakeBack { moves: 1 })) => "took a move back".into(),
        Some(Action::TakeBack(TakeBack { moves })) => format!("took {moves} moves back"),
        Some(Action::RevokeTokens(revoked)) => {
            format!("revoked {}'s tokens", symbol(game, revoked.player))
        }
        Some(Action::Overrule(overrule)) if overrule.annul => "annulled the result".into(),
        Some(Action::Overrule(_)) => "overruled the result".into(),
        Some(Action::Warn(warned)) => format!("warned {}", symbol(game, warned.player)),
        None => "gave a ruling".into(),
    };
    let name = if by.is_empty() { String::new() } else { format!(" {}", escape(by)) };
    with_note(format!("The arbiter{name} {description}."), note)
}

fn with_note(headline: String, note: &str) -> String {
    if note.is_empty() { headline } else { format!("{headline} Note: {}", escape(note)) }
}

/// Shows a headline, the board, and a footer with the game's state, draw offers and clocks.
fn show_board(game: &Game, headline: &str, last_move: Option<Cell>) -> anyhow::Result<()> {
    let mut highlighted = Vec::new();
    if io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none() {
        highlighted.extend(&game.winning_line);
        highlighted.extend(last_move);
    }
    let board = draw_board(game, &highlighted, last_move);

    let mut footer = describe_state(game, |seat| symbol(game, seat));
    if let [from, .., to] = game.winning_line.as_slice() {
        footer += &format!(", from {} {} to {} {}", from.row(), from.col(), to.row(), to.col());
    }
    footer += ".";
    for &seat in &game.draw_offers {
        footer += &format!(" {}'s offer of a draw stands.", symbol(game, seat));
    }
    footer += &describe_clocks(game);
    print_line(&format!("{headline}\n\n{board}\n{footer}"))
}

/// The time left of each seat that has a limit, such as `  X 4:58  O 5:00`.
fn describe_clocks(game: &Game) -> String {
    let mut text = String::new();
    for seat in (1..).take(game.players.len()) {
        if let Some(time) = time_left(game, seat) {
            text += &format!("  {} {time}", symbol(game, seat));
        }
    }
    text
}
