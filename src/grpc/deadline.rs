//! A call's deadline, from its `grpc-timeout` header.

use std::time::Duration;

use hyper::HeaderMap;
use tokio::time::{Instant, sleep_until, timeout_at};
use tonic::Status;

use crate::{engine::InvalidField, service};

/// The protocol allows eight digits, but some clients send nine. Ten digits of hours would overflow
/// a timer.
const MAX_TIMEOUT_DIGITS: usize = 9;

/// The time by which a call must end.
#[derive(Clone, Copy)]
pub(super) struct Deadline(Instant);

impl Deadline {
    /// Returns `None` if the call has no deadline.
    pub fn from_headers(headers: &HeaderMap) -> service::Result<Option<Self>> {
        let Some(header) = headers.get("grpc-timeout") else { return Ok(None) };
        let Some(timeout) = header.to_str().ok().and_then(parse_timeout) else {
            let problem = "must be up to 8 digits and a unit, such as 500m";
            return Err(InvalidField::new("grpc-timeout", problem).into());
        };
        Ok(Some(Self(Instant::now() + timeout)))
    }

    /// Runs `work`, and cancels it with `DEADLINE_EXCEEDED` at the deadline.
    pub async fn enforce<T>(
        self,
        work: impl Future<Output = Result<T, Status>>,
    ) -> Result<T, Status> {
        timeout_at(self.0, work).await.map_err(|_| exceeded())?
    }

    /// Waits for the deadline, and returns the status to end the call with.
    pub async fn passed(self) -> Status {
        sleep_until(self.0).await;
        exceeded()
    }
}

fn exceeded() -> Status {
    Status::deadline_exceeded(
        "the call's deadline has passed, and a write may or may not have happened",
    )
}

/// Parses digits and a unit, such as `500m` for 500 ms.
fn parse_timeout(text: &str) -> Option<Duration> {
    let (digits, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    if digits.len() > MAX_TIMEOUT_DIGITS {
        return None;
    }
    Some(unit * digits.parse().ok()?)
}
