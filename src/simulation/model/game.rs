//! Helpers on the proto's `Game`, which is the model's state of a game.

use std::collections::BTreeMap;

use crate::proto::{BotLevel, EndReason, Game, GameStatus};

pub fn is_timed(game: &Game) -> bool {
    game.time_control.is_some() || game.move_timeout.is_some()
}

/// Whether `--abort-idle` can apply to this game, which must be in progress.
pub fn can_idle(game: &Game) -> bool {
    !is_timed(game) && !game.paused && !is_bots_turn(game)
}

pub fn is_over(game: &Game) -> bool {
    game.status() != GameStatus::InProgress
}

pub fn has_labels(game: &Game, labels: &BTreeMap<String, String>) -> bool {
    labels.iter().all(|(key, value)| game.labels.get(key) == Some(value))
}

pub fn is_bots_turn(game: &Game) -> bool {
    is_bot(game, game.next_player) && !game.paused
}

pub(super) fn is_bot(game: &Game, player: i32) -> bool {
    player > 0 && game.players[player as usize - 1].bot() != BotLevel::Unspecified
}

/// Whether the game has a player with this number.
pub(super) fn is_seated(game: &Game, player: i32) -> bool {
    (1..=game.players.len() as i32).contains(&player)
}

/// The players who are not eliminated, in order.
pub(super) fn remaining_players(game: &Game) -> Vec<i32> {
    let players = 1..=game.players.len() as i32;
    players.filter(|player| !game.eliminated_players.contains(player)).collect()
}

pub(super) fn end_game(game: &mut Game, status: GameStatus, winner: i32, reason: EndReason) {
    game.set_status(status);
    game.set_end_reason(reason);
    game.winner = Some(winner);
    game.next_player = 0;
    game.move_deadline = None;
    game.paused = false;
    game.draw_offers.clear();
}
