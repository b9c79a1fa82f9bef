//! The JSON in the `details` column. Released names never change; a new one is left out when unset.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::engine::{Clocks, Time, TurnStart};

/// So far only the events of a game under a time control have any.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Details {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    time_left_us: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    awaited: Option<u16>,
    /// Left out if it is the event's own time.
    #[serde(skip_serializing_if = "Option::is_none")]
    turn_start_us: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outages_before: Option<usize>,
}

impl Details {
    pub fn new(Clocks { left, awaited, turn }: &Clocks, time: Time) -> Self {
        Self {
            time_left_us: left.iter().copied().map(micros).collect(),
            awaited: Some(*awaited).filter(|&bits| bits != 0),
            turn_start_us: Some(turn.time.0).filter(|&start| start != time.0),
            outages_before: Some(turn.outages).filter(|&count| count != 0),
        }
    }

    pub fn into_clocks(self, time: Time) -> Arc<Clocks> {
        let time = self.turn_start_us.map_or(time, Time);
        Arc::new(Clocks {
            left: self.time_left_us.into_iter().map(Duration::from_micros).collect(),
            awaited: self.awaited.unwrap_or(0),
            turn: TurnStart { time, outages: self.outages_before.unwrap_or(0) },
        })
    }
}

pub(super) fn micros(span: Duration) -> u64 {
    span.as_micros().try_into().unwrap_or(u64::MAX)
}
