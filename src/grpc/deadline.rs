//! When a call must end: at its `grpc-timeout`, or for a stream also when its token expires.

use std::time::Duration;

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{BoxStream, try_unfold},
};
use hyper::HeaderMap;
use tokio::time::{Instant, timeout_at};
use tonic::Status;

use super::access::TOKEN_EXPIRED;
use crate::{
    engine::InvalidField,
    service::{self, Error},
};

pub(super) type Stream<T> = BoxStream<'static, Result<T, Status>>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Deadline {
    time: Instant,
    is_expiry: bool,
}

impl Deadline {
    pub fn of(headers: &HeaderMap) -> service::Result<Option<Self>> {
        let Some(header) = headers.get("grpc-timeout") else { return Ok(None) };
        let Some(span) = header.to_str().ok().and_then(parse) else {
            let problem = "must be up to 8 digits and a unit, such as 500m";
            return Err(InvalidField::new("grpc-timeout", problem).into());
        };
        Ok(Some(Self { time: Instant::now() + span, is_expiry: false }))
    }

    pub fn of_token(left: Duration) -> Self {
        Self { time: Instant::now() + left, is_expiry: true }
    }

    pub async fn limit<T>(
        self,
        work: impl Future<Output = Result<T, Status>>,
    ) -> Result<T, Status> {
        timeout_at(self.time, work).await.map_err(|_| self.exceeded())?
    }

    /// Reads only when the client takes more, so a stalled client holds one page.
    pub fn limit_stream<T: Send + 'static>(self, stream: Stream<T>) -> Stream<T> {
        let next = move |mut stream: Stream<T>| async move {
            // A stream that is always ready would never time out.
            if self.time <= Instant::now() {
                return Err(self.exceeded());
            }
            let next = self.limit(stream.try_next()).await?;
            Ok(next.map(|next| (next, stream)))
        };
        try_unfold(stream, next).boxed()
    }

    fn exceeded(self) -> Status {
        if self.is_expiry {
            return Error::from(TOKEN_EXPIRED).into();
        }
        Status::deadline_exceeded(
            "the call's deadline has passed, and a write may or may not have happened",
        )
    }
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
