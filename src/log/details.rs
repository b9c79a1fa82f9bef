//! The JSON in the `details` column. Released names never change; a new one is left out when unset.

use std::{ops::Not, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::event_record::{DeletionCause, EventRecord, Payload};
use crate::engine::{
    Action, Cell, Clocks, InvalidField, Ruling, RulingDetails, Time, TurnStart, check_note,
};

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Details {
    /// An event with details has clocks unless it says this, since format 2 had no other details.
    #[serde(skip_serializing_if = "Not::not")]
    no_clocks: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    time_left_us: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    awaited: Option<u16>,
    /// Left out if it is the event's own time.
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
    /// The row and column of each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cleared: Vec<(u8, u8)>,
    #[serde(skip_serializing_if = "String::is_empty")]
    note: String,
    #[serde(skip_serializing_if = "Not::not")]
    expired: bool,
}

impl Details {
    /// `None` if there is nothing to say, as for an ordinary move with no clock.
    pub fn of(record: &EventRecord) -> Option<Self> {
        if let Payload::Deleted(_, DeletionCause::Expiry) = record.payload {
            return Some(Self { expired: true, ..Self::default() });
        }
        let state = record.state()?;
        let mut details = match &state.clocks {
            Some(clocks) => Self::of_clocks(clocks, record.time),
            None => Self::when_null(),
        };
        details.draw_offers = Some(state.draw_offers()).filter(|&bits| bits != 0);
        details.paused = state.is_paused();
        if let Some(Action::Ruled(Ruling::AddTime { micros, .. })) = record.action() {
            details.added_time_us = Some(micros);
        }
        if let Some(RulingDetails { note, cleared }) = record.ruling_details() {
            details.cleared = cleared.iter().map(|cell| (cell.row, cell.col)).collect();
            details.note.clone_from(note);
        }
        (details != Self::when_null()).then_some(details)
    }

    /// What a null stands for.
    pub fn when_null() -> Self {
        Self { no_clocks: true, ..Self::default() }
    }

    pub fn clocks(&self, time: Time) -> Option<Arc<Clocks>> {
        if self.no_clocks {
            return None;
        }
        let time = self.turn_start_us.map_or(time, Time);
        Some(Arc::new(Clocks {
            left: self.time_left_us.iter().copied().map(Duration::from_micros).collect(),
            first_move_pending: self.awaited.unwrap_or(0),
            turn_start: TurnStart { time, outages_before: self.outages_before.unwrap_or(0) },
        }))
    }

    pub fn deletion_cause(&self) -> DeletionCause {
        if self.expired { DeletionCause::Expiry } else { DeletionCause::Request }
    }

    pub fn into_ruling_details(self) -> Result<Option<Arc<RulingDetails>>, InvalidField> {
        check_note("details.note", &self.note)?;
        let cleared = self.cleared.into_iter().map(|(row, col)| Cell { row, col });
        Ok(RulingDetails::new(self.note, cleared.collect()))
    }

    fn of_clocks(
        Clocks { left, first_move_pending: awaited, turn_start: turn }: &Clocks,
        time: Time,
    ) -> Self {
        Self {
            time_left_us: left.iter().copied().map(micros).collect(),
            awaited: Some(*awaited).filter(|&bits| bits != 0),
            turn_start_us: Some(turn.time.0).filter(|&start| start != time.0),
            outages_before: Some(turn.outages_before).filter(|&count| count != 0),
            ..Self::default()
        }
    }
}

pub(super) fn micros(span: Duration) -> u64 {
    span.as_micros().try_into().unwrap_or(u64::MAX)
}
