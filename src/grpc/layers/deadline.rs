//! Honours `grpc-timeout`.

use std::time::Duration;

use futures_util::{FutureExt, future::Either};
use tokio::time::{Instant, timeout_at};
use tonic::Status;
use tower::{Layer, layer::layer_fn, service_fn};

use super::{Request, Rpc};
use crate::{engine::InvalidField, service::Error};

/// In the request's extensions, for a stream, which outlives this layer's wait.
#[derive(Clone, Copy)]
pub(in crate::grpc) struct Deadline(pub Instant);

pub(in crate::grpc) fn layer<S: Rpc>() -> impl Layer<S, Service: Rpc> {
    layer_fn(|mut inner: S| {
        service_fn(move |mut request: Request| {
            let Some(header) = request.headers().get("grpc-timeout") else {
                return Either::Left(inner.call(request));
            };
            let Some(deadline) =
                header.to_str().ok().and_then(parse).map(|span| Instant::now() + span)
            else {
                let invalid = InvalidField::new(
                    "grpc-timeout",
                    "must be up to 8 digits and a unit, such as 500m",
                );
                return Either::Right(
                    async { Ok(Status::from(Error::from(invalid)).into_http()) }.boxed(),
                );
            };
            request.extensions_mut().insert(Deadline(deadline));
            let call = timeout_at(deadline, inner.call(request));
            Either::Right(
                call.map(|reply| reply.unwrap_or_else(|_| Ok(exceeded().into_http()))).boxed(),
            )
        })
    })
}

pub(in crate::grpc) fn exceeded() -> Status {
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
