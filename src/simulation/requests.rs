//! Random requests: mostly ones that move a game on, and some that are wrong in each known way.

use std::collections::BTreeMap;

use super::{Simulation, model::ModelGame};
use crate::proto::*;

impl Simulation {
    /// Whether a chance of one in `count` came true.
    pub fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    /// A size below `usual`. Seeds from 1000 on are for long runs, and have larger batches, which
    /// get through more commands in the same time.
    pub fn batch_size(&mut self, usual: usize) -> usize {
        let scale = if self.seed < 1000 { 1 } else { 16 };
        self.random.usize(..usual * scale)
    }

    pub fn random_labels(&mut self) -> BTreeMap<String, String> {
        let keys = ["round", "cup"].into_iter().take(self.random.usize(..3));
        keys.map(|key| (key.into(), self.random.choice(["1", "a=b'\0"]).unwrap().into())).collect()
    }

    /// An `expected_version` that is mostly none, the game's version or the one before it.
    pub fn random_expected_version(&mut self, game: &Game) -> Option<i32> {
        let other = self.random_version(game);
        self.random
            .choice([None, None, Some(game.version), Some(game.version - 1), Some(other)])
            .unwrap()
    }

    /// A duration of up to `max` seconds, or one time in three none.
    fn random_seconds(&mut self, max: i64) -> Option<prost_types::Duration> {
        if self.one_in(3) { None } else { Some(seconds(self.random.i64(1..=max))) }
    }

    /// A ruling's note: mostly empty, sometimes with characters that need escaping, seldom too
    /// long.
    pub fn random_note(&mut self) -> String {
        match self.random.u8(..30) {
            0 => "é".repeat(129),
            1..10 => "o'clock \"\0\\".into(),
            _ => String::new(),
        }
    }

    pub fn random_user(&mut self) -> String {
        self.random.choice(["north", "south", "o'clock"]).unwrap().into()
    }

    /// A game to act on. It is mostly one of the oldest in progress, so that games reach their end.
    pub fn random_game(&mut self) -> Game {
        let games = &self.model.games;
        let game = match self.random.u8(..20) {
            0 => None,
            1..4 => self.random.choice(games).map(ModelGame::latest),
            _ => self.random.choice(Vec::from_iter(self.model.running().take(4))),
        };
        let unknown = || Game { game_id: "unknown".into(), size: 3, ..Game::default() };
        game.cloned().unwrap_or_else(unknown)
    }

    /// A version of the game, from one too low to one too high.
    pub fn random_version(&mut self, game: &Game) -> i32 {
        self.random.i32(-1..=game.version + 1)
    }

    /// A new creation, or a retry of an earlier one that may have been altered.
    pub fn random_creation(&mut self) -> CreateGameRequest {
        if self.one_in(6) && !self.creations.is_empty() {
            let mut repeat = self.random.choice(&self.creations).unwrap().clone();
            if self.one_in(3) {
                repeat.size = Some(5);
            } else if self.one_in(3) {
                repeat.opening.reverse();
            }
            return repeat;
        }
        let mut request =
            if self.one_in(5) { CreateGameRequest::default() } else { self.random_rules() };
        if !self.one_in(3) {
            request.game_id = format!("game-{}", self.creations.len());
            self.creations.push(request.clone());
        }
        request
    }

    /// A move with an `expected_version`, which makes it safe to send twice.
    pub fn random_retryable_move(&mut self) -> MoveRequest {
        let mut request = self.random_move();
        let version = self.model.game(&request.game_id).map_or(1, |game| game.latest().version);
        request.expected_version.get_or_insert(version);
        request
    }

    /// A move that is mostly legal, and sometimes wrong or a retry.
    pub fn random_move(&mut self) -> MoveRequest {
        if self.one_in(10) && !self.moves.is_empty() {
            let recent = &self.moves[self.moves.len().saturating_sub(20)..];
            return self.random.choice(recent).unwrap().clone();
        }
        let game = self.random_game();
        let free = (0..).zip(&game.cells).filter(|&(_, &owner)| owner == 0).map(|(cell, _)| cell);
        let cell = self.random.choice(free.collect::<Vec<i32>>()).unwrap_or(0);
        let mut request = MoveRequest {
            game_id: game.game_id.clone(),
            row: Some(cell / game.size),
            col: Some(cell % game.size),
            player: game.next_player.max(1),
            expected_version: self.random.bool().then_some(game.version),
        };
        match self.random.u8(..20) {
            0 | 1 => request.player = self.random.i32(-1..=5),
            2 | 3 => request.row = Some(self.random.i32(-1..=game.size)),
            4 => request.expected_version = Some(self.random_version(&game)),
            5 => request.player = game.eliminated_players.first().copied().unwrap_or(1),
            6 if self.one_in(4) => request.col = None,
            _ => {}
        }
        self.moves.push(request.clone());
        request
    }

    /// A creation with no id, and with random settings.
    fn random_rules(&mut self) -> CreateGameRequest {
        let size = self.random.i32(2..=4);
        let mut request = CreateGameRequest { size: Some(size), ..Default::default() };
        if self.random.bool() {
            request.win_length = Some(self.random.i32(2..=4).min(size));
        }
        for _ in 0..self.random.usize(2..=4) {
            request.players.push(self.random_player());
        }
        if self.random.bool() {
            request.first_player = Some(self.random.i32(1..=3));
        }
        let move_timeout = self.random_seconds(8);
        if move_timeout.is_some() && self.one_in(2) {
            request.move_timeout = move_timeout;
        }
        // Now and then a request has both kinds of time limit, which is invalid.
        if (request.move_timeout.is_none() && self.random.bool()) || self.one_in(20) {
            request.time_control = Some(self.random_time_control());
        }
        request.exact_length = self.one_in(3);
        request.labels = self.random_labels();
        // The count is mostly below one, which gives no opening.
        for _ in 0..self.random.i32(-6..4) {
            let row = Some(self.random.i32(0..size));
            let col = Some(self.random.i32(0..size));
            request.opening.push(Cell { row, col });
        }
        request
    }

    fn random_player(&mut self) -> Player {
        let user_id = if self.one_in(4) { String::new() } else { self.random_user() };
        let bot = if self.one_in(10) { BotLevel::Easy } else { BotLevel::Unspecified };
        Player { user_id, bot: bot.into(), ..Default::default() }
    }

    fn random_time_control(&mut self) -> TimeControl {
        let initial = self.random_seconds(4);
        let increment = self.random_seconds(2);
        let mut per_move = self.random_seconds(3);
        if initial.is_none() && per_move.is_none() {
            per_move = Some(seconds(2));
        }
        let mut first_move = self.random_seconds(3);
        if first_move.is_some() && !self.random.bool() {
            first_move = None;
        }
        TimeControl {
            initial,
            increment: initial.and(increment),
            per_move,
            first_move,
            forfeit_no_shows: self.one_in(3),
        }
    }
}

/// A creation of a 2 x 2 game, whose id the server chooses.
pub fn smallest_creation() -> CreateGameRequest {
    CreateGameRequest { size: Some(2), ..Default::default() }
}

pub fn seconds(seconds: i64) -> prost_types::Duration {
    prost_types::Duration { seconds, nanos: 0 }
}
