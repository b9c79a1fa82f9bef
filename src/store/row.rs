//! The stored form of an event. Released numbers and names here never change.

use std::{sync::Arc, time::Duration};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{
    connection::Value,
    record::{Damage, Fact, GameId, Notice, Position, Record},
};
use crate::engine::{
    Action, BotLevel, Cell, EndReason, Player, PlayerId, Rules, Settings, Standing, Status, Time,
    Version,
};

/// The integer columns that the checksum covers, in order.
pub(super) const NUMBER_COLUMNS: [&str; 14] = [
    "position",
    "game",
    "previous",
    "version",
    "time",
    "kind",
    "player",
    "cell_row",
    "cell_col",
    "status",
    "winner",
    "next_player",
    "end_reason",
    "deadline",
];

const CREATED: i64 = 1;
const MOVED: i64 = 2;
const RESIGNED: i64 = 3;
const TIMED_OUT: i64 = 4;
const ABORTED: i64 = 5;
const DELETED: i64 = 6;

/// One row of `events`, not yet trusted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    pub(super) numbers: [Option<i64>; NUMBER_COLUMNS.len()],
    pub(super) checksum: Option<i64>,
    /// Stored on a creation and a deletion. The feed's query fills it in on the others.
    pub(super) game_id: Option<Arc<str>>,
    pub(super) rules: Option<Arc<str>>,
}

/// An enum that is stored as its place in a list, counting from 1.
pub(super) trait Coded: Copy + PartialEq + 'static {
    const ALL: &[(Self, &str)];

    fn code(self) -> i64 {
        (1..)
            .zip(Self::ALL)
            .find_map(|(code, known)| (known.0 == self).then_some(code))
            .unwrap_or(0)
    }

    fn from_code(code: i64) -> Option<Self> {
        Self::ALL.get(usize::try_from(code.checked_sub(1)?).ok()?).map(|known| known.0)
    }

    fn word(self) -> &'static str {
        Self::ALL.iter().find(|known| known.0 == self).map_or("", |known| known.1)
    }

    fn from_word(word: &str) -> Option<Self> {
        Self::ALL.iter().find(|known| known.1 == word).map(|known| known.0)
    }
}

impl Coded for Status {
    const ALL: &[(Self, &str)] = &[
        (Self::InProgress, "in_progress"),
        (Self::Won, "won"),
        (Self::Draw, "draw"),
        (Self::Aborted, "aborted"),
    ];
}

impl Coded for EndReason {
    const ALL: &[(Self, &str)] = &[
        (Self::Line, "line"),
        (Self::BoardFull, "board_full"),
        (Self::Resignation, "resignation"),
        (Self::Timeout, "timeout"),
        (Self::Aborted, "aborted"),
    ];
}

impl Coded for BotLevel {
    const ALL: &[(Self, &str)] =
        &[(Self::Easy, "easy"), (Self::Medium, "medium"), (Self::Hard, "hard")];
}

/// The JSON in the `rules` column, with every default resolved.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredRules {
    size: i32,
    win_length: i32,
    first_player: i32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    move_timeout_us: Option<u64>,
    players: Vec<StoredPlayer>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredPlayer {
    symbol: CompactString,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    user_id: CompactString,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bot: Option<CompactString>,
}

impl Row {
    pub(super) fn encode(record: &Record) -> Self {
        let number = |player: PlayerId| i64::from(player.number());
        let (kind, player, cell) = match record.fact {
            Fact::Created(..) => (CREATED, None, None),
            Fact::Acted(Action::Moved(player, cell), _) => (MOVED, Some(player), Some(cell)),
            Fact::Acted(Action::Resigned(player), _) => (RESIGNED, Some(player), None),
            Fact::Acted(Action::TimedOut(player), _) => (TIMED_OUT, Some(player), None),
            Fact::Acted(Action::Aborted, _) => (ABORTED, None, None),
            Fact::Deleted(_) => (DELETED, None, None),
        };
        let (game_id, rules) = match &record.fact {
            Fact::Created(id, rules, _) => {
                (Some(id.0.clone()), serde_json::to_string(&StoredRules::new(rules)).ok())
            }
            Fact::Deleted(id) => (Some(id.0.clone()), None),
            Fact::Acted(..) => (None, None),
        };
        let standing = record.standing();
        let numbers = [
            Some(record.position.0),
            Some(record.game.0),
            record.previous.map(|position| position.0),
            Some(record.version.0.into()),
            Some(record.time.0),
            Some(kind),
            player.map(number),
            cell.map(|cell| cell.row.into()),
            cell.map(|cell| cell.col.into()),
            standing.map(|standing| standing.status.code()),
            standing.and_then(|standing| standing.winner).map(number),
            standing.and_then(|standing| standing.next_player).map(number),
            standing.and_then(|standing| standing.end_reason).map(Coded::code),
            standing.and_then(|standing| standing.deadline).map(|time| time.0),
        ];
        let mut row = Self { numbers, checksum: None, game_id, rules: rules.map(Arc::from) };
        row.checksum = Some(row.computed_checksum());
        row
    }

    /// The values of the table's columns, in their order.
    pub(super) fn into_values(mut self) -> [Value; NUMBER_COLUMNS.len() + 3] {
        std::array::from_fn(|column| match column.checked_sub(NUMBER_COLUMNS.len()) {
            None => Value::Int(self.numbers[column]),
            Some(0) => Value::Text(self.game_id.take()),
            Some(1) => Value::Text(self.rules.take()),
            Some(_) => Value::Int(self.checksum),
        })
    }

    pub fn position(&self) -> Position {
        Position(self.numbers[0].unwrap_or_default())
    }

    pub fn decode(&self) -> Result<Record, Damage> {
        let damage = |problem| Damage { position: self.position(), problem };
        if !self.is_intact() {
            return Err(damage("does not match its checksum"));
        }
        self.read_fields().ok_or(damage("has a value that cannot be read"))
    }

    /// For a row that was read with its game's id.
    pub(super) fn decode_notice(&self) -> Result<Notice, Damage> {
        let record = self.decode()?;
        let orphan = Damage { position: record.position, problem: "belongs to no game" };
        Ok(Notice { game_id: self.id().ok_or(orphan)?, record })
    }

    pub(super) fn game(&self) -> Position {
        Position(self.numbers[1].unwrap_or_default())
    }

    pub(super) fn previous(&self) -> Option<Position> {
        self.numbers[2].map(Position)
    }

    /// Whether the row would be intact if it named this game.
    pub(super) fn is_intact_in(&self, game: Position) -> bool {
        let mut row = self.clone();
        row.numbers[1] = Some(game.0);
        row.is_intact()
    }

    fn is_intact(&self) -> bool {
        self.checksum == Some(self.computed_checksum())
    }

    fn id(&self) -> Option<GameId> {
        GameId::parse(self.game_id.as_deref()?).ok()
    }

    /// A move to another free cell is still a legal game, so only a checksum can show the change.
    fn computed_checksum(&self) -> i64 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.numbers.map(|number| number.unwrap_or(-1).to_le_bytes()).as_flattened());
        if matches!(self.numbers[5], Some(CREATED | DELETED)) {
            for text in [&self.game_id, &self.rules].into_iter().flatten() {
                hasher.update(text.as_bytes());
            }
        }
        // Signed, it fits four bytes in SQLite.
        hasher.finalize().cast_signed().into()
    }

    fn read_fields(&self) -> Option<Record> {
        let [position, game, previous, version, time, kind, player, row, col, outcome @ ..] =
            self.numbers;
        let [status, winner, next_player, end_reason, deadline] = outcome;
        let standing = || {
            Some(Standing {
                status: Status::from_code(status?)?,
                winner: optional(winner, PlayerId::new)?,
                next_player: optional(next_player, PlayerId::new)?,
                end_reason: optional(end_reason, EndReason::from_code)?,
                deadline: deadline.map(Time),
            })
        };
        let player = player.and_then(PlayerId::new);
        let fact = match kind? {
            CREATED => {
                let stored: StoredRules = serde_json::from_str(self.rules.as_deref()?).ok()?;
                let rules = Rules::from_stored(stored.into_settings()?).ok()?;
                Fact::Created(self.id()?, Box::new(rules), standing()?)
            }
            MOVED => {
                let cell = Cell { row: row?.try_into().ok()?, col: col?.try_into().ok()? };
                Fact::Acted(Action::Moved(player?, cell), standing()?)
            }
            RESIGNED => Fact::Acted(Action::Resigned(player?), standing()?),
            TIMED_OUT => Fact::Acted(Action::TimedOut(player?), standing()?),
            ABORTED => Fact::Acted(Action::Aborted, standing()?),
            DELETED => Fact::Deleted(self.id()?),
            _ => return None,
        };
        Some(Record {
            position: Position(position?),
            game: Position(game?),
            previous: previous.map(Position),
            version: Version(version?.try_into().ok()?),
            time: Time(time?),
            fact,
        })
    }
}

impl StoredRules {
    pub fn new(rules: &Rules) -> Self {
        let store = |player: &Player| StoredPlayer {
            symbol: player.symbol.clone(),
            user_id: player.user_id.clone(),
            bot: player.bot.map(|level| level.word().into()),
        };
        Self {
            size: rules.size().into(),
            win_length: rules.win_length().into(),
            first_player: rules.first_player().number(),
            move_timeout_us: rules.move_timeout().and_then(|span| span.as_micros().try_into().ok()),
            players: rules.players().iter().map(store).collect(),
        }
    }

    /// `None` if a bot's level is unknown.
    pub fn into_settings(self) -> Option<Settings> {
        let read = |StoredPlayer { symbol, user_id, bot }| {
            Some(Player { symbol, user_id, bot: optional(bot.as_deref(), BotLevel::from_word)? })
        };
        Some(Settings {
            size: Some(self.size),
            win_length: Some(self.win_length),
            first_player: Some(self.first_player),
            move_timeout: self.move_timeout_us.map(Duration::from_micros),
            players: self.players.into_iter().map(read).collect::<Option<_>>()?,
        })
    }
}

/// Reads a value that may be absent. `None` if it is there and unreadable.
pub(super) fn optional<A, B>(value: Option<A>, read: impl Fn(A) -> Option<B>) -> Option<Option<B>> {
    value.map_or(Some(None), |value| read(value).map(Some))
}
