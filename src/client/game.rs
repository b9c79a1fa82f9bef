//! Reads a `Game` message: its players, its clocks and its state.

use std::time::Duration;

use super::text::escape;
use crate::proto::{BotLevel, EndReason, Game, GameStatus, Player};

pub(crate) fn is_in_progress(game: &Game) -> bool {
    game.status() == GameStatus::InProgress
}

/// The player in a seat. Seats count from 1.
pub(crate) fn player_at(game: &Game, seat: i32) -> Option<&Player> {
    game.players.get(seat_index(seat)?)
}

/// A player's user id, escaped, or else a bot's level. `None` for a person with no user id.
pub(crate) fn player_name(player: &Player) -> Option<String> {
    if !player.user_id.is_empty() {
        return Some(escape(&player.user_id));
    }
    match player.bot() {
        BotLevel::Unspecified => None,
        BotLevel::Easy => Some("easy bot".into()),
        BotLevel::Medium => Some("medium bot".into()),
        BotLevel::Hard => Some("hard bot".into()),
    }
}

/// The time on a seat's clock as of the game's last event. `None` in a game without clocks.
pub(crate) fn stored_time_left(game: &Game, seat: i32) -> Option<Duration> {
    let time_left = *game.time_left.get(seat_index(seat)?)?;
    time_left.try_into().ok()
}

/// Says whose turn it is or how the game ended, such as `O to move` or `X wins on time`.
pub(crate) fn describe_state(game: &Game, name_of_seat: impl Fn(i32) -> String) -> String {
    let winner = name_of_seat(game.winner());
    match (game.status(), game.end_reason()) {
        (GameStatus::Won, EndReason::Resignation) => format!("{winner} wins by resignation"),
        (GameStatus::Won, EndReason::Timeout) => format!("{winner} wins on time"),
        (GameStatus::Won, EndReason::Declared) => format!("{winner} wins by decision"),
        (GameStatus::Won, _) => format!("{winner} wins"),
        (GameStatus::Draw, EndReason::Agreement) => "Draw by agreement".into(),
        (GameStatus::Draw, _) => "Draw".into(),
        (GameStatus::Aborted, EndReason::Declared) => "Annulled".into(),
        (GameStatus::Aborted, _) => "Aborted".into(),
        _ if game.paused => "Paused".into(),
        _ => format!("{} to move", name_of_seat(game.next_player)),
    }
}

fn seat_index(seat: i32) -> Option<usize> {
    usize::try_from(seat).ok()?.checked_sub(1)
}
