//! What the contract says must happen, in the plainest code.
//!
//! The model knows only the proto. It must share no code with the engine, or the two would share
//! their mistakes too.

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
    outages::Availability,
    time::{SECOND, micros},
};
use crate::proto::{event::Kind, *};

/// A reply, or the reason of the refusal.
pub type CallResult<T> = Result<T, String>;

/// Everything that the service should know: its games, its log and the time.
#[derive(Clone, Default)]
pub struct Model {
    /// The time, in microseconds since the epoch.
    pub now: i64,
    /// How long the current command waited for a load. It is judged as of its arrival.
    pub waited: i64,
    /// All games, oldest first, deleted ones included.
    pub games: Vec<ModelGame>,
    /// Every event there ever was. An event's `position` is its number: its index plus one.
    pub log: Vec<Event>,
    /// The index in `games` of each id.
    index_by_id: HashMap<String, usize>,
    /// The indexes in `games` of the games in progress.
    running: BTreeSet<usize>,
    /// When the service last stored that it was alive.
    pub alive_time: i64,
    last_outage_end: i64,
}

/// A game with all its past versions.
#[derive(Clone, Default)]
pub struct ModelGame {
    /// The game at each version, without its winning line.
    pub states: Vec<Game>,
    /// The event that made each version, without its note and its cleared cells.
    kinds: Vec<Kind>,
    /// The note of each version's event, which is mostly empty.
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
    /// The game with this id, even if it is deleted.
    pub fn game(&self, id: &str) -> Option<&ModelGame> {
        self.games.get(*self.index_by_id.get(id)?)
    }

    fn game_mut(&mut self, game: &Game) -> &mut ModelGame {
        &mut self.games[self.index_by_id[&game.game_id]]
    }

    /// The games in progress, oldest first.
    pub fn running(&self) -> impl Iterator<Item = &Game> {
        self.running.iter().map(|&index| self.games[index].latest())
    }

    /// Whether any game in progress makes the service keep track of outages.
    pub fn has_clocks(&self) -> bool {
        self.running().any(|game| game.time_control.is_some() || game.move_deadline.is_some())
    }

    pub fn events(&self, id: &str) -> Vec<Event> {
        self.log.iter().filter(|event| event.game_id == id).cloned().collect()
    }

    /// The games that are not deleted, oldest first.
    pub fn stored(&self) -> impl DoubleEndedIterator<Item = &Game> {
        self.games.iter().filter(|model_game| !model_game.is_deleted).map(ModelGame::latest)
    }

    pub fn get(&self, id: &str, version: Option<i32>) -> CallResult<Game> {
        refuse_if(version.is_some_and(|version| version < 1), "INVALID_FIELD")?;
        let model_game = self.game(id).filter(|game| !game.is_deleted).ok_or("GAME_NOT_FOUND")?;
        let version = version.unwrap_or(model_game.latest().version);
        Ok(model_game.states.get(version as usize - 1).ok_or("CURSOR_AHEAD")?.clone())
    }

    /// The number of the last event.
    pub fn head(&self) -> i64 {
        self.log.len() as i64
    }

    /// Asserts that `line` wins the game, and empties it. The contract allows any of the winning
    /// lines, so the model's games have none.
    pub fn check_and_remove_line(&self, id: &str, line: &mut Vec<Cell>) {
        let game = self.game(id).unwrap().latest();
        let index = |cell: Cell| cell_index(game, cell.row(), cell.col()).unwrap();
        let line = line.drain(..).map(index).collect();
        assert!(winning_lines(game).contains(&line), "{line:?} is no winning line of {game:?}");
    }
}

pub fn refuse_if(condition: bool, reason: &str) -> CallResult<()> {
    if condition { Err(reason.into()) } else { Ok(()) }
}
