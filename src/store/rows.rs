//! The rows of the tables, as they are written and read. A derived row is only a hint until it has
//! been checked against the log.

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
        /// The time that `--abort-idle` and `--retention` count from. `i64::MAX` stands for never.
        pub active_time: i64,
        pub deadline: Option<i64>,
        pub bot_turn_time: Option<i64>,
        /// 1 while the game is in progress under a `time_control`, paused or not.
        pub has_clock: i64,
        /// Covers all but the three times, which only say when a chore should check the game. Null
        /// marks a game that was found damaged.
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
    /// Identifies the rows of `games` that a repair replaces.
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
    /// The key of a row that is to be changed or removed.
    pub(super) struct KeyRow {
        pub key: i64,
    }
}

impl GameRow {
    /// The row for a game. Its deadline is the earliest that any further moves could bring, so that
    /// an ordinary move need not update it.
    pub fn new(logged_game: &LoggedGame, TimeContext { now, outages, .. }: TimeContext) -> Self {
        let game = logged_game.game();
        let to_number =
            |[from, to]: [Cell; 2]| u32::from_be_bytes([from.row, from.col, to.row, to.col]);
        let mut row = Self {
            game: logged_game.key().0,
            game_id: logged_game.id().as_str().to_owned(),
            status: game.status().code(),
            version: game.version().0.into(),
            last_position: logged_game.last_position().0,
            eliminated: game.eliminated().into(),
            winning_line: game.line_ends().map(|ends| to_number(ends).into()),
            active_time: game.idle_since().map_or(i64::MAX, |time| time.0),
            deadline: game.deadline(outages).map(|time| game.earliest_timeout(time, now).0),
            bot_turn_time: game.bot_on_turn().map(|_| game.update_time().0),
            has_clock: (game.is_timed_and_in_progress() && game.rules().time_control().is_some())
                .into(),
            checksum: None,
        };
        row.checksum = Some(row.computed_checksum());
        row
    }

    /// Whether the row matches its checksum.
    pub fn matches_checksum(&self) -> bool {
        self.checksum == Some(self.computed_checksum())
    }

    /// Whether the row says that its game was found damaged.
    pub fn is_marked_damaged(&self) -> bool {
        self.checksum.is_none()
    }

    /// The game's id, if the row is intact.
    pub fn checked_id(&self) -> Option<GameId> {
        GameId::parse(&self.game_id).ok().filter(|_| self.matches_checksum())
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
    pub fn new(Position(position): Position, alive_time: Option<Time>) -> Self {
        let alive_time = alive_time.map(|time| time.0);
        Self { position, alive_time, checksum: Some(checksum([Some(position), alive_time], [])) }
    }

    pub fn alive_time(&self) -> Option<Time> {
        self.alive_time.map(Time)
    }

    pub fn matches_checksum(&self) -> bool {
        *self == Self::new(Position(self.position), self.alive_time())
    }
}

impl LostPositionsRow {
    pub fn new(&(first_position, last_position): &(i64, i64)) -> Self {
        Self { first_position, last_position }
    }
}

/// The tags that a game can be listed by: one for each user id, and one for each label.
pub(crate) fn tags_of(rules: &Rules) -> BTreeSet<String> {
    let users = rules.players().iter().filter(|player| !player.user_id.is_empty());
    let users = users.map(|player| user_tag(&player.user_id));
    users.chain(rules.labels().iter().map(label_tag)).collect()
}

/// A label's key has no `@` or `=`, so no two labels or users share a tag.
pub(crate) fn label_tag((key, value): (&String, &String)) -> String {
    escape_nul(format!("{key}={value}"))
}

pub(crate) fn user_tag(user_id: &str) -> String {
    escape_nul(format!("@{user_id}"))
}

pub(super) fn is_user_tag(tag: &str) -> bool {
    tag.starts_with('@')
}

/// PostgreSQL's text cannot hold NUL, so it is escaped, and with it the backslash.
fn escape_nul(text: String) -> String {
    text.replace('\\', r"\\").replace('\0', r"\0")
}
