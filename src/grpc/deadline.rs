//! When a call must end: at its `grpc-timeout`.

use std::time::Duration;

use hyper::HeaderMap;
use tokio::time::{Instant, sleep_until, timeout_at};
use tonic::Status;

use crate::{engine::InvalidField, service};

#[derive(Clone, Copy)]
pub(super) struct Deadline(Instant);

impl Deadline {
    pub fn of(headers: &HeaderMap) -> service::Result<Option<Self>> {
        let Some(header) = headers.get("grpc-timeout") else { return Ok(None) };
        let Some(span) = header.to_str().ok().and_then(parse) else {
            let problem = "must be up to 8 digits and a unit, such as 500m";
            return Err(InvalidField::new("grpc-timeout", problem).into());
        };
        Ok(Some(Self(Instant::now() + span)))
    }

    pub async fn limit<T>(
        self,
        work: impl Future<Output = Result<T, Status>>,
    ) -> Result<T, Status> {
        timeout_at(self.0, work).await.map_err(|_| exceeded())?
    }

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

fn parse(text: &str) -> Option<Duration> {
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
    // Some clients send a digit more than the protocol allows. Ten of hours would overflow a timer.
    Some(unit * digits.parse().ok().filter(|_| digits.len() <= 9)?)
}
