//! The rows that are derived from the log. Each is a hint until it is checked.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::{
    engine::{Cell, Rules},
    log::{Chain, Coded, GameId, Position, checksum},
};

/// A row of `games`. The fields are the table's columns, in their order.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct GameRow {
    pub game: i64,
    pub game_id: String,
    pub status: i64,
    pub version: i64,
    pub last_position: i64,
    pub eliminated: i64,
    pub winning_line: Option<i64>,
    pub active_time: i64,
    pub deadline: Option<i64>,
    pub bot_turn_time: Option<i64>,
    /// Leaves out the three times, which only say when to look at the game. Null marks a game
    /// that was found damaged.
    pub checksum: Option<i64>,
}

/// The row of `head`: `games` accounts for every event up to its position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct HeadRow {
    pub position: i64,
    pub checksum: Option<i64>,
}

impl GameRow {
    pub fn new(chain: &Chain) -> Self {
        let game = chain.game();
        let pack = |[from, to]: [Cell; 2]| u32::from_be_bytes([from.row, from.col, to.row, to.col]);
        let mut row = Self {
            game: chain.key().0,
            game_id: chain.id().as_str().to_owned(),
            status: game.status().code(),
            version: game.version().0.into(),
            last_position: chain.last().0,
            eliminated: game.eliminated().into(),
            winning_line: game.line_ends().map(|ends| pack(ends).into()),
            active_time: game.update_time().0,
            deadline: game.standing().deadline.map(|time| time.0),
            bot_turn_time: game.bot_on_turn().map(|_| game.update_time().0),
            checksum: None,
        };
        row.checksum = Some(row.computed_checksum());
        row
    }

    /// The game's id, if the row is as it was written.
    pub fn checked_id(&self) -> Option<GameId> {
        GameId::parse(&self.game_id)
            .ok()
            .filter(|_| self.checksum == Some(self.computed_checksum()))
    }

    pub(super) fn line_ends(&self) -> Option<[Cell; 2]> {
        let [row, col, last_row, last_col] = u32::try_from(self.winning_line?).ok()?.to_be_bytes();
        Some([Cell { row, col }, Cell { row: last_row, col: last_col }])
    }

    fn computed_checksum(&self) -> i64 {
        let &Self { game, status, version, last_position, eliminated, winning_line, .. } = self;
        let [a, b, c, d, e] = [game, status, version, last_position, eliminated].map(Some);
        checksum([a, b, c, d, e, winning_line], [Some(&self.game_id)])
    }
}

impl HeadRow {
    pub fn new(Position(position): Position) -> Self {
        Self { position, checksum: Some(checksum([Some(position)], [])) }
    }

    pub fn is_intact(&self) -> bool {
        *self == Self::new(Position(self.position))
    }
}

/// What a game can be listed by.
pub(crate) fn tags_of(rules: &Rules) -> BTreeSet<String> {
    let users = rules.players().iter().filter(|player| !player.user_id.is_empty());
    users.map(|player| user_tag(&player.user_id)).collect()
}

pub(crate) fn user_tag(user_id: &str) -> String {
    storable(format!("@{user_id}"))
}

/// PostgreSQL's text cannot hold NUL, so it is escaped, and with it the backslash.
fn storable(text: String) -> String {
    text.replace('\\', r"\\").replace('\0', r"\0")
}
