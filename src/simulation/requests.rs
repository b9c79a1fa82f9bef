//! Random requests: mostly ones that move a game on, and some that are wrong in each known way.

use std::collections::BTreeMap;

use super::{Simulation, model::ModelGame};
use crate::proto::*;

impl Simulation {
    pub fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    /// The seeds of long runs have larger batches, which get through more commands in their time.
    pub fn batch_size(&mut self, usual: usize) -> usize {
        self.random.usize(..usual * if self.seed < 1000 { 1 } else { 16 })
    }

    pub fn random_labels(&mut self) -> BTreeMap<String, String> {
        let keys = ["round", "cup"].into_iter().take(self.random.usize(..3));
        keys.map(|key| (key.into(), self.random.choice(["1", "a=b'\0"]).unwrap().into())).collect()
    }

    /// Mostly none or the game's own.
    pub fn random_expected_version(&mut self, game: &Game) -> Option<i32> {
        let any = self.random_version(game);
        self.random
            .choice([None, None, Some(game.version), Some(game.version - 1), Some(any)])
            .unwrap()
    }

    fn random_seconds(&mut self, max: i64) -> Option<prost_types::Duration> {
        (!self.one_in(3)).then(|| seconds(self.random.i64(1..=max)))
    }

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

    /// Mostly one of the oldest games in progress, so that games reach their end.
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

    /// From one too low to one too high.
    pub fn random_version(&mut self, game: &Game) -> i32 {
        self.random.i32(-1..=game.version + 1)
    }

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
        let mut request = CreateGameRequest::default();
        if !self.one_in(5) {
            let size = self.random.i32(2..=4);
            request.size = Some(size);
            request.win_length = self.random.bool().then(|| self.random.i32(2..=4).min(size));
            request.players = vec![Player::default(); self.random.usize(2..=4)];
            for player in &mut request.players {
                player.user_id = if self.one_in(4) { String::new() } else { self.random_user() };
                player.set_bot(if self.one_in(10) {
                    BotLevel::Easy
                } else {
                    BotLevel::Unspecified
                });
            }
            request.first_player = self.random.bool().then(|| self.random.i32(1..=3));
            request.move_timeout = self.random_seconds(8).filter(|_| self.one_in(2));
            if request.move_timeout.is_none() && self.random.bool() || self.one_in(20) {
                let (initial, increment) = (self.random_seconds(4), self.random_seconds(2));
                let per_move = self.random_seconds(3).or(initial.is_none().then_some(seconds(2)));
                let first_move = self.random_seconds(3).filter(|_| self.random.bool());
                request.time_control = Some(TimeControl {
                    initial,
                    increment: initial.and(increment),
                    per_move,
                    first_move,
                    forfeit_no_shows: self.one_in(3),
                });
            }
            request.exact_length = self.one_in(3);
            request.labels = self.random_labels();
            for _ in 0..self.random.i32(-6..4) {
                let [row, col] = [(); 2].map(|()| Some(self.random.i32(0..size)));
                request.opening.push(Cell { row, col });
            }
        }
        if !self.one_in(3) {
            request.game_id = format!("game-{}", self.creations.len());
            self.creations.push(request.clone());
        }
        request
    }

    pub fn random_retryable_move(&mut self) -> MoveRequest {
        let mut request = self.random_move();
        let version = self.model.game(&request.game_id).map_or(1, |it| it.latest().version);
        request.expected_version.get_or_insert(version);
        request
    }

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
}

pub fn smallest_creation() -> CreateGameRequest {
    CreateGameRequest { size: Some(2), ..Default::default() }
}

pub fn seconds(seconds: i64) -> prost_types::Duration {
    prost_types::Duration { seconds, nanos: 0 }
}
