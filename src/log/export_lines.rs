//! The JSON lines of an export: a header, the outages, the events and a footer.
//!
//! A released field name never changes.

use serde::{Deserialize, Serialize};

use super::{
    details::Details,
    event_record::{EventRecord, Payload},
    event_row::EventRow,
    ids::GameId,
    logged_event::LoggedEvent,
    outage_row::OutageRow,
    stored_enum::{EventKind, StoredEnum},
    stored_rules::StoredRules,
};
use crate::engine::{EndReason, InvalidField, Rules, Status};

pub(crate) const EXPORT_FORMAT: &str = "tictactoe-events";
pub(crate) const EXPORT_VERSION: u32 = 1;
/// The end of the year 9999. A protobuf timestamp cannot be later.
const MAX_TIME_US: i64 = 253_402_300_799_999_999;

/// The first line of an export.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ExportHeader {
    pub format: String,
    pub version: u32,
    /// The last position that was ever used.
    #[serde(default)]
    pub head: i64,
    /// The first and last position of each range that a restore skipped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost_positions: Vec<(i64, i64)>,
}

/// The line of an outage. These lines come between the header and the events.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OutageLine {
    pub outage: OutageRow,
}

/// The last line of an export, which shows that the file was not cut short.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ExportFooter {
    pub count: u64,
}

/// The line of an event. It is the event's row with words for codes, and with the game's id in
/// place of links.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EventLine {
    position: i64,
    game_id: String,
    version: i64,
    time_us: i64,
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    rules: Option<StoredRules>,
    #[serde(skip_serializing_if = "Option::is_none")]
    player: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    row: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    col: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    winner: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_player: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    end_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deadline_us: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<Details>,
}

impl OutageLine {
    /// Whether the outage's times are in order, and are valid timestamps.
    pub fn is_in_range(&self) -> bool {
        let OutageRow { start_time, end_time, .. } = self.outage;
        0 <= start_time && start_time <= end_time && end_time <= MAX_TIME_US
    }
}

impl EventLine {
    /// The line for a row. `record` must be what `row` decodes to.
    pub fn new(game_id: &GameId, row: &EventRow, record: &EventRecord) -> Self {
        Self {
            position: row.position,
            game_id: game_id.to_string(),
            version: row.version,
            time_us: row.time,
            kind: code_to_word::<EventKind>(Some(row.kind)).unwrap_or_default(),
            rules: match &record.payload {
                Payload::Created(_, rules, _) => Some(StoredRules::new(rules)),
                _ => None,
            },
            player: row.player,
            row: row.cell_row,
            col: row.cell_col,
            status: code_to_word::<Status>(row.status),
            winner: row.winner,
            next_player: row.next_player,
            end_reason: code_to_word::<EndReason>(row.end_reason),
            deadline_us: row.deadline,
            details: row.details.as_deref().and_then(|json| serde_json::from_str(json).ok()),
        }
    }

    /// The event in this line. Its record is not yet linked: `game` is its own position, and it has
    /// no `previous`.
    pub fn into_event(self) -> Result<LoggedEvent, InvalidField> {
        if !(0..=MAX_TIME_US).contains(&self.time_us) {
            return Err(InvalidField::new("time_us", "is out of range"));
        }
        let game_id = GameId::parse(&self.game_id)?;
        let row = EventRow {
            position: self.position,
            game: self.position,
            version: self.version,
            time: self.time_us,
            kind: EventKind::from_word("kind", &self.kind)?.code(),
            player: self.player,
            cell_row: self.row,
            cell_col: self.col,
            status: word_to_code::<Status>("status", self.status)?,
            winner: self.winner,
            next_player: self.next_player,
            end_reason: word_to_code::<EndReason>("end_reason", self.end_reason)?,
            deadline: self.deadline_us,
            details: self.details.and_then(|details| serde_json::to_string(&details).ok()),
            game_id: Some(self.game_id),
            ..EventRow::default()
        };
        let rules = || {
            let rules = self.rules.ok_or_else(|| InvalidField::new("rules", "is required"))?;
            Rules::from_export(rules.into_settings()?)
        };
        Ok(LoggedEvent::without_rules(game_id, row.decode_columns(rules)?))
    }
}

fn code_to_word<T: StoredEnum>(code: Option<i64>) -> Option<String> {
    Some(T::from_code(code?)?.word().to_owned())
}

fn word_to_code<T: StoredEnum>(
    field: &str,
    word: Option<String>,
) -> Result<Option<i64>, InvalidField> {
    word.map(|word| Ok(T::from_word(field, &word)?.code())).transpose()
}
