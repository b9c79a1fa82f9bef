//! The rows of the tables beside `events`. A derived one is a hint until it is checked.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::columns::{columns, table_row};
use crate::{
    engine::{Cell, Rules, Time, TimeContext},
    log::{EventRow, GameId, LoggedGame, OutageRow, Position, StoredEnum, checksum},
};

columns!(EventRow:
    position, game, previous, version, time, kind, player, cell_row, cell_col, status, winner,
    next_player, end_reason, deadline, game_id, rules, checksum, details,
);

columns!(OutageRow: number, after_position, start_time, end_time);

table_row! {
    /// A row of `games`.
    #[derive(Clone, Debug, PartialEq, Deserialize)]
    pub(crate) struct GameRow {
        pub game: i64,
        pub game_id: String,
        pub status: i64,
        pub version: i64,
        pub last_position: i64,
        pub eliminated: i64,
        pub winning_line: Option<i64>,
        /// What `--abort-idle` and `--retention` count from. The greatest number stands for never.
        pub active_time: i64,
        pub deadline: Option<i64>,
        pub bot_turn_time: Option<i64>,
        /// 1 while it is in progress under a `time_control`, paused or not.
        pub has_clock: i64,
        /// Leaves out the three times, which only say when to look at the game. Null marks a game
        /// that was found damaged.
        pub checksum: Option<i64>,
    }
}

table_row! {
    /// The row of `head`: `games` accounts for every event up to its position.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub(crate) struct HeadRow {
        pub position: i64,
        /// When the service last proved that it could commit, while any clock runs.
        pub alive_time: Option<i64>,
        pub checksum: Option<i64>,
    }
}

table_row! {
    /// The part of a `GameRow` that says how far a game in progress has come.
    pub(super) struct ProgressRow {
        pub game: i64,
        pub version: i64,
        pub last_position: i64,
        pub eliminated: i64,
        pub deadline: Option<i64>,
        pub checksum: Option<i64>,
    }
}

table_row! {
    /// A row of `game_tags`.
    #[derive(PartialEq, Eq, Hash, Deserialize)]
    pub(crate) struct TagRow {
        pub game: i64,
        pub tag: String,
        pub status: i64,
    }
}

table_row! {
    /// Names the rows that a repair replaces.
    pub(super) struct GameKeyAndId {
        pub game: i64,
        pub game_id: String,
    }
}

table_row! {
    /// A row of `lost_positions`.
    pub(super) struct LostPositionsRow {
        pub first_position: i64,
        pub last_position: i64,
    }
}

table_row! {
    /// Names a row that is to be changed or removed.
    pub(super) struct KeyRow {
        pub key: i64,
    }
}

impl GameRow {
    /// With as late a time for the next look at its deadline as is safe from this moment on.
    pub fn new(chain: &LoggedGame, TimeContext { now, outages, .. }: TimeContext) -> Self {
        let game = chain.game();
        let pack = |[from, to]: [Cell; 2]| u32::from_be_bytes([from.row, from.col, to.row, to.col]);
        let mut row = Self {
            game: chain.key().0,
            game_id: chain.id().as_str().to_owned(),
            status: game.status().code(),
            version: game.version().0.into(),
            last_position: chain.last_position().0,
            eliminated: game.eliminated().into(),
            winning_line: game.line_ends().map(|ends| pack(ends).into()),
            active_time: game.idle_since().map_or(i64::MAX, |time| time.0),
            deadline: game.deadline(outages).map(|time| game.safe_until(time, now).0),
            bot_turn_time: game.bot_on_turn().map(|_| game.update_time().0),
            has_clock: (game.has_running_clock() && game.rules().time_control().is_some()).into(),
            checksum: None,
        };
        row.checksum = Some(row.computed_checksum());
        row
    }

    /// Whether the row is as it was written.
    pub fn is_intact(&self) -> bool {
        self.checksum == Some(self.computed_checksum())
    }

    /// Whether it says that its game was found damaged.
    pub fn is_marked_damaged(&self) -> bool {
        self.checksum.is_none()
    }

    /// The game's id, if the row is intact.
    pub fn checked_id(&self) -> Option<GameId> {
        GameId::parse(&self.game_id).ok().filter(|_| self.is_intact())
    }

    pub(super) fn line_ends(&self) -> Option<[Cell; 2]> {
        let [row, col, last_row, last_col] = u32::try_from(self.winning_line?).ok()?.to_be_bytes();
        Some([Cell { row, col }, Cell { row: last_row, col: last_col }])
    }

    fn computed_checksum(&self) -> i64 {
        let numbers = [
            Some(self.game),
            Some(self.status),
            Some(self.version),
            Some(self.last_position),
            Some(self.eliminated),
            Some(self.has_clock),
            self.winning_line,
        ];
        checksum(numbers, [Some(&self.game_id)])
    }
}

impl ProgressRow {
    pub fn of(row: &GameRow) -> Self {
        let &GameRow { game, version, last_position, eliminated, deadline, checksum, .. } = row;
        Self { game, version, last_position, eliminated, deadline, checksum }
    }
}

impl HeadRow {
    pub fn new(Position(position): Position, alive: Option<Time>) -> Self {
        let alive_time = alive.map(|time| time.0);
        Self { position, alive_time, checksum: Some(checksum([Some(position), alive_time], [])) }
    }

    pub fn alive_time(&self) -> Option<Time> {
        self.alive_time.map(Time)
    }

    pub fn is_intact(&self) -> bool {
        *self == Self::new(Position(self.position), self.alive_time())
    }
}

impl LostPositionsRow {
    pub fn new(&(first_position, last_position): &(i64, i64)) -> Self {
        Self { first_position, last_position }
    }
}

/// What a game can be listed by.
pub(crate) fn tags_of(rules: &Rules) -> BTreeSet<String> {
    let users = rules.players().iter().filter(|player| !player.user_id.is_empty());
    let users = users.map(|player| user_tag(&player.user_id));
    users.chain(rules.labels().iter().map(label_tag)).collect()
}

/// No key has `@` or `=`, so no two labels or users share a tag.
pub(crate) fn label_tag((key, value): (&String, &String)) -> String {
    storable(format!("{key}={value}"))
}

pub(crate) fn user_tag(user_id: &str) -> String {
    storable(format!("@{user_id}"))
}

/// PostgreSQL's text cannot hold NUL, so it is escaped, and with it the backslash.
fn storable(text: String) -> String {
    text.replace('\\', r"\\").replace('\0', r"\0")
}
