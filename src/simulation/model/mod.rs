//! What the contract says must happen, in the plainest code. It shares none with the engine.

mod board;
mod clocks;
mod commands;
mod events;
mod game;
mod outages;
mod rulings;
mod sweeps;
mod time;
mod turns;

use std::collections::{BTreeSet, HashMap};

use prost_types::Timestamp;

use self::{
    board::{cell_index, winning_lines},
    clocks::ModelClock,
};
pub use self::{
    game::{can_idle, has_labels, is_bots_turn, is_over, is_timed},
    time::{SECOND, micros},
};
use crate::proto::{event::Kind, *};

/// A reply, or the reason of the refusal.
pub type CallResult<T> = Result<T, String>;

#[derive(Clone, Default)]
pub struct Model {
    /// Microseconds since the epoch.
    pub now: i64,
    /// How long ago the command in hand arrived, if that counts.
    pub waited: i64,
    /// Oldest first, deleted ones included.
    pub games: Vec<ModelGame>,
    /// Every event there ever was. In place of a position, each has its index plus one.
    pub log: Vec<Event>,
    /// Places in `games`: of each id, and of the games in progress.
    index_by_id: HashMap<String, usize>,
    running: BTreeSet<usize>,
    /// When the service last stored that it was alive, and when the last outage ended.
    pub alive_time: i64,
    last_outage_end: i64,
}

#[derive(Clone, Default)]
pub struct ModelGame {
    /// The game at each version, without its winning line.
    pub states: Vec<Game>,
    /// What made each version, without what a retry need not repeat.
    kinds: Vec<Kind>,
    notes: Vec<String>,
    clock: ModelClock,
    /// The cells of the moves that can be taken back, oldest first.
    undoable_cells: Vec<usize>,
    /// The deadline in the last event, which an outage does not change.
    logged_deadline: Option<Timestamp>,
    pub is_deleted: bool,
}

impl ModelGame {
    pub fn latest(&self) -> &Game {
        self.states.last().unwrap()
    }
}

impl Model {
    pub fn game(&self, id: &str) -> Option<&ModelGame> {
        self.games.get(*self.index_by_id.get(id)?)
    }

    fn game_mut(&mut self, game: &Game) -> &mut ModelGame {
        &mut self.games[self.index_by_id[&game.game_id]]
    }

    /// Oldest first.
    pub fn running(&self) -> impl Iterator<Item = &Game> {
        self.running.iter().map(|&index| self.games[index].latest())
    }

    pub fn has_clocks(&self) -> bool {
        self.running().any(|game| game.time_control.is_some() || game.move_deadline.is_some())
    }

    pub fn events(&self, id: &str) -> Vec<Event> {
        self.log.iter().filter(|event| event.game_id == id).cloned().collect()
    }

    pub fn stored(&self) -> impl DoubleEndedIterator<Item = &Game> {
        self.games.iter().filter(|model_game| !model_game.is_deleted).map(ModelGame::latest)
    }

    pub fn get(&self, id: &str, version: Option<i32>) -> CallResult<Game> {
        refuse_if(version.is_some_and(|version| version < 1), "INVALID_FIELD")?;
        let model_game = self.game(id).filter(|it| !it.is_deleted).ok_or("GAME_NOT_FOUND")?;
        let version = version.unwrap_or(model_game.latest().version);
        Ok(model_game.states.get(version as usize - 1).ok_or("CURSOR_AHEAD")?.clone())
    }

    pub fn head(&self) -> i64 {
        self.log.len() as i64
    }

    /// The contract allows any of the winning lines, so this checks the one given and removes it.
    pub fn check_and_remove_line(&self, id: &str, line: &mut Vec<Cell>) {
        let game = self.game(id).unwrap().latest();
        let line =
            line.drain(..).map(|cell| cell_index(game, cell.row(), cell.col()).unwrap()).collect();
        assert!(winning_lines(game).contains(&line), "{line:?} is no winning line of {game:?}");
    }
}

pub fn refuse_if(condition: bool, reason: &str) -> CallResult<()> {
    if condition { Err(reason.into()) } else { Ok(()) }
}
