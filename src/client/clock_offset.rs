//! The difference between the server's clock and this machine's.

use std::time::{Duration, SystemTime};

use prost_types::Timestamp;
use tonic::metadata::MetadataMap;

/// The same instant, as this machine's clock and the server's each show it.
#[derive(Clone, Copy)]
pub(super) struct ClockOffset {
    local: SystemTime,
    server: SystemTime,
}

impl ClockOffset {
    /// Reads the offset from a reply's `date` header. The header is exact only to a second, so the
    /// server's time is taken to be the instant in that second which is nearest to the local time.
    pub fn from_reply(metadata: &MetadataMap) -> Self {
        let local = SystemTime::now();
        let header = metadata.get("date").and_then(|date| date.to_str().ok());
        let date = header.and_then(|date| httpdate::parse_http_date(date).ok());
        let server = date.map_or(local, |date| local.clamp(date, date + Duration::from_secs(1)));
        Self { local, server }
    }

    /// Converts a deadline from the server's clock to this machine's.
    pub fn to_local(self, deadline: Option<Timestamp>) -> Option<Timestamp> {
        let deadline = SystemTime::try_from(deadline?).ok()?;
        let time_left = deadline.duration_since(self.server).unwrap_or_default();
        Some(self.local.checked_add(time_left)?.into())
    }
}
