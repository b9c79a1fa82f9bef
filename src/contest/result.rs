//! What one finished game adds to a match's table.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;

use super::{offence::EngineOffence, records::GameRecord};
use crate::{
    client::describe_state,
    proto::{EndReason, GameStatus},
};

/// The result of a game that was won or drawn.
pub(super) struct GameResult {
    pub game_id: String,
    /// The version of the game that has this result.
    pub version: i32,
    /// One score for each seat.
    pub scores: [EntrantScore; 2],
    /// A hash that is equal for games with the same players, moves and winner.
    pub play_hash: u64,
    /// The result in words, such as `ann wins`.
    pub description: String,
}

/// One entrant's results. The fields' names are those of `match --json`.
#[derive(Default, Serialize)]
pub(crate) struct EntrantScore {
    pub name: String,
    pub wins: usize,
    pub draws: usize,
    pub losses: usize,
    /// One point for a win, and half a point for a draw.
    pub points: f64,
    pub crashes: usize,
    pub illegal_moves: usize,
    pub timeouts: usize,
    /// This counts moves, while the three before it count losses.
    pub overruns: usize,
}

impl GameResult {
    pub fn of(record: &GameRecord) -> Self {
        let GameRecord { game, history } = record;
        let scores = [1, 2].map(|seat| EntrantScore::of(record, seat));
        let mut hasher = DefaultHasher::new();
        for score in &scores {
            (&score.name, score.wins).hash(&mut hasher);
        }
        for played in &history.moves {
            (played.row, played.col).hash(&mut hasher);
        }
        let mut description = describe_state(game, |seat| record.user_id(seat).into());
        if !history.result_note.is_empty() {
            description += &format!(" ({})", history.result_note);
        }
        Self {
            game_id: game.game_id.clone(),
            version: game.version,
            scores,
            play_hash: hasher.finish(),
            description,
        }
    }
}

impl EntrantScore {
    pub(super) fn add(&mut self, other: &Self) {
        self.wins += other.wins;
        self.draws += other.draws;
        self.losses += other.losses;
        self.points += other.points;
        self.crashes += other.crashes;
        self.illegal_moves += other.illegal_moves;
        self.timeouts += other.timeouts;
        self.overruns += other.overruns;
    }

    fn of(record: &GameRecord, seat: i32) -> Self {
        let GameRecord { game, history } = record;
        let is_draw = game.status() == GameStatus::Draw;
        let has_won = game.winner() == seat;
        let has_lost = !is_draw && !has_won;
        let cause = match game.end_reason() {
            EndReason::Timeout => Some(EngineOffence::Timeout),
            _ => EngineOffence::in_note(&history.result_note),
        };
        let losses_by = |offence| usize::from(has_lost && cause == Some(offence));
        let warnings = history.warnings.iter().filter(|warning| warning.player == seat);
        let offences = warnings.filter_map(|warning| EngineOffence::in_note(&warning.note));
        Self {
            name: record.user_id(seat).into(),
            wins: has_won.into(),
            draws: is_draw.into(),
            losses: has_lost.into(),
            points: if is_draw { 0.5 } else { has_won.into() },
            crashes: losses_by(EngineOffence::Crash),
            illegal_moves: losses_by(EngineOffence::IllegalMove),
            timeouts: losses_by(EngineOffence::Timeout),
            overruns: offences.filter(|&offence| offence == EngineOffence::Overrun).count(),
        }
    }
}
