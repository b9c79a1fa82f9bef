//! The JSON in the `details` column.
//!
//! A released field name never changes. A new field must be left out when it is not set.

use std::{ops::Not, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::event_record::{DeletionCause, EventRecord, Payload};
use crate::engine::{
    Action, Cell, Clocks, InvalidField, Ruling, RulingDetails, Time, TurnStart, check_name,
    check_note,
};

/// The parts of an event that have no column of their own.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Details {
    /// Whether the state has no clocks. In format 2, details were only ever clocks, so an event
    /// with details has clocks unless it says otherwise.
    #[serde(skip_serializing_if = "Not::not")]
    no_clocks: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    time_left_us: Vec<u64>,
    /// One bit for each player who still has `first_move` to spend.
    #[serde(skip_serializing_if = "Option::is_none")]
    awaited: Option<u16>,
    /// When the turn's clock began to run. It is left out if that is the event's own time.
    #[serde(skip_serializing_if = "Option::is_none")]
    turn_start_us: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outages_before: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draw_offers: Option<u16>,
    #[serde(skip_serializing_if = "Not::not")]
    pub paused: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub added_time_us: Option<i64>,
    /// The row and column of each cell that a take-back freed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cleared: Vec<(u8, u8)>,
    #[serde(skip_serializing_if = "String::is_empty")]
    note: String,
    /// The name of the key or the arbiter.
    #[serde(skip_serializing_if = "String::is_empty")]
    by: String,
    /// Whether a deletion was caused by `--retention`.
    #[serde(skip_serializing_if = "Not::not")]
    expired: bool,
}

impl Details {
    /// An event's details. `None` if it has none, like an ordinary move with no clock.
    pub fn of(record: &EventRecord) -> Option<Self> {
        if let Payload::Deleted(_, cause) = &record.payload {
            return Self::of_deletion(cause);
        }
        let state = record.state()?;
        let mut details = match &state.clocks {
            Some(clocks) => Self::of_clocks(clocks, record.time),
            None => Self::when_null(),
        };
        details.draw_offers = unless_default(state.draw_offers(), 0);
        details.paused = state.is_paused();
        if let Some(Action::Ruled(Ruling::AddTime { micros, .. })) = record.action() {
            details.added_time_us = Some(micros);
        }
        if let Some(RulingDetails { note, by, cleared }) = record.ruling_details() {
            details.cleared = cleared.iter().map(|cell| (cell.row, cell.col)).collect();
            details.note.clone_from(note);
            details.by.clone_from(by);
        }
        if details.is_null() { None } else { Some(details) }
    }

    /// The details of a row whose `details` column is null.
    pub fn when_null() -> Self {
        Self { no_clocks: true, ..Self::default() }
    }

    /// The clocks of an event that happened at `time`.
    pub fn clocks(&self, time: Time) -> Option<Arc<Clocks>> {
        if self.no_clocks {
            return None;
        }
        let time = self.turn_start_us.map_or(time, Time);
        Some(Arc::new(Clocks {
            time_left: self.time_left_us.iter().copied().map(Duration::from_micros).collect(),
            first_move_pending: self.awaited.unwrap_or(0),
            turn_start: TurnStart { time, outages_before: self.outages_before.unwrap_or(0) },
        }))
    }

    pub fn into_deletion_cause(self) -> Result<DeletionCause, InvalidField> {
        check_name("details.by", &self.by)?;
        Ok(if self.expired {
            DeletionCause::Expiry
        } else {
            DeletionCause::Request { by: self.by }
        })
    }

    pub fn into_ruling_details(self) -> Result<Option<Arc<RulingDetails>>, InvalidField> {
        let Self { note, by, cleared, .. } = self;
        check_note("details.note", &note)?;
        check_name("details.by", &by)?;
        let cleared = cleared.into_iter().map(|(row, col)| Cell { row, col }).collect();
        Ok(RulingDetails { note, by, cleared }.unless_empty())
    }

    /// Whether these are the details of [`Self::when_null`]. `==` would call `memcmp` on the empty
    /// lists, whose dangling pointers cost some processors more than the rest of the encoding.
    fn is_null(&self) -> bool {
        let Self {
            no_clocks: true,
            time_left_us,
            awaited: None,
            turn_start_us: None,
            outages_before: None,
            draw_offers: None,
            paused: false,
            added_time_us: None,
            cleared,
            note,
            by,
            expired: false,
        } = self
        else {
            return false;
        };
        time_left_us.is_empty() && cleared.is_empty() && note.is_empty() && by.is_empty()
    }

    fn of_deletion(cause: &DeletionCause) -> Option<Self> {
        match cause {
            DeletionCause::Expiry => Some(Self { expired: true, ..Self::default() }),
            DeletionCause::Request { by } if by.is_empty() => None,
            DeletionCause::Request { by } => Some(Self { by: by.clone(), ..Self::default() }),
        }
    }

    fn of_clocks(clocks: &Clocks, time: Time) -> Self {
        Self {
            time_left_us: clocks.time_left.iter().copied().map(micros).collect(),
            awaited: unless_default(clocks.first_move_pending, 0),
            turn_start_us: unless_default(clocks.turn_start.time.0, time.0),
            outages_before: unless_default(clocks.turn_start.outages_before, 0),
            ..Self::default()
        }
    }
}

/// A duration in whole microseconds, as it is stored.
pub(super) fn micros(duration: Duration) -> u64 {
    duration.as_micros().try_into().unwrap_or(u64::MAX)
}

/// The value, or `None` if it is what a reader assumes when nothing is stored.
pub(super) fn unless_default<T: PartialEq>(value: T, default: T) -> Option<T> {
    if value == default { None } else { Some(value) }
}
