//! The stored form of an outage.

use serde::{Deserialize, Serialize};

use super::ids::Position;
use crate::engine::{Outage, Time};

/// A row of the table `outages`. Outages are part of the log, since deadlines depend on them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OutageRow {
    /// The outage's number. The numbers count from 1, with no gap.
    pub number: i64,
    /// The position of the last event that was judged without this outage.
    pub after_position: i64,
    #[serde(rename = "start_us")]
    pub start_time: i64,
    #[serde(rename = "end_us")]
    pub end_time: i64,
}

impl OutageRow {
    pub fn new(number: usize, after: Position, Outage { start, end }: Outage) -> Self {
        Self {
            number: number as i64,
            after_position: after.0,
            start_time: start.0,
            end_time: end.0,
        }
    }

    pub fn outage(&self) -> Outage {
        Outage { start: Time(self.start_time), end: Time(self.end_time) }
    }
}
