//! The difference between the server's clock and this machine's.

use std::time::{Duration, SystemTime};

use prost_types::Timestamp;
use tonic::metadata::MetadataMap;

/// One moment, as each of the two tells it.
#[derive(Clone, Copy)]
pub(crate) struct ClockOffset {
    here: SystemTime,
    there: SystemTime,
}

impl ClockOffset {
    /// A reply's `date` names a whole second. This machine is believed as far as it fits into that.
    pub fn of(reply: &MetadataMap) -> Self {
        let here = SystemTime::now();
        let date = reply.get("date").and_then(|date| date.to_str().ok());
        let date = date.and_then(|date| httpdate::parse_http_date(date).ok());
        let there = date.map_or(here, |date| here.clamp(date, date + Duration::from_secs(1)));
        Self { here, there }
    }

    pub fn to_local(self, deadline: Option<Timestamp>) -> Option<Timestamp> {
        let deadline = SystemTime::try_from(deadline?).ok()?;
        let left = deadline.duration_since(self.there).unwrap_or_default();
        Some(self.here.checked_add(left)?.into())
    }
}
