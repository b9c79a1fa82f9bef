//! Bounds the memory and time of requests that are still arriving, which no queue counts yet.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use futures_util::TryFutureExt;
use hyper::body::{Body as HttpBody, Frame};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Sleep, sleep},
};
use tonic::{Code, Status, body::Body};
use tower::{Layer, layer::layer_fn, service_fn};

use super::{Request, Response, Rpc, code_of};
use crate::{
    engine::InvalidField,
    grpc::access::Grant,
    service::{Cause, Error},
};

pub(crate) const MOST_REQUEST_BYTES: usize = 4 << 20;
/// Requests up to this size need no room, so large ones cannot crowd them out.
pub(crate) const SMALL_REQUEST_BYTES: usize = 16 << 10;
const ROOM_BYTES: usize = 256 << 20;
/// A message starts with a flag and its length.
const PREFIX_BYTES: usize = 5;

/// The memory for large requests.
#[derive(Clone)]
pub(in crate::grpc) struct Room(Arc<Semaphore>);

/// Counts the bytes of one request against the limits. A large request holds room until it is dropped.
pub(crate) struct Meter {
    room: Room,
    may_be_large: bool,
    taken: Option<OwnedSemaphorePermit>,
}

/// The body of a call that takes one message.
struct Arriving {
    body: Body,
    meter: Meter,
    prefix: [u8; PREFIX_BYTES],
    received: usize,
    timeout: Duration,
    /// Set at the first wait, so a request that came in one piece needs no timer.
    deadline: Option<Pin<Box<Sleep>>>,
}

/// Refuses a call whose request is too large or unreadable, or has not arrived after `timeout`.
pub(in crate::grpc) fn layer<S: Rpc>(room: Room, timeout: Duration) -> impl Layer<S, Service: Rpc> {
    layer_fn(move |mut inner: S| {
        let room = room.clone();
        service_fn(move |request: Request| {
            let meter = room.meter(request.extensions().get::<Grant>().is_none());
            let (prefix, received, deadline) = Default::default();
            let arriving =
                |body| Body::new(Arriving { body, meter, prefix, received, timeout, deadline });
            inner.call(request.map(arriving)).map_ok(explain_undecodable)
        })
    })
}

/// Handlers give every error its details. One without comes from decoding the request.
fn explain_undecodable(response: Response) -> Response {
    let headers = response.headers();
    let problem = match code_of(&response) {
        _ if headers.contains_key(Status::GRPC_STATUS_DETAILS) => return response,
        Code::ResourceExhausted => {
            "is larger, once unpacked, than the limit of 4 MiB, or 16 KiB for a token".into()
        }
        Code::Internal => {
            format!(
                "cannot be read: {}",
                Status::from_header_map(headers).as_ref().map_or("", Status::message)
            )
        }
        _ => return response,
    };
    Status::from(Error::from(InvalidField::new("request", problem))).into_http()
}

impl Room {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(ROOM_BYTES)))
    }

    pub fn meter(&self, may_be_large: bool) -> Meter {
        Meter { room: self.clone(), may_be_large, taken: None }
    }
}

impl Meter {
    /// The request has at least `length` bytes, and may grow to `most`.
    pub fn check(&mut self, length: usize, most: usize) -> Result<(), Error> {
        let invalid = |problem| Err(InvalidField::new("request", problem).into());
        if length > MOST_REQUEST_BYTES {
            return invalid("is larger than the limit of 4 MiB");
        }
        if length <= SMALL_REQUEST_BYTES || self.taken.is_some() {
            return Ok(());
        }
        if !self.may_be_large {
            return invalid("is larger than the limit of 16 KiB for a token");
        }
        let taken = self.room.0.clone().try_acquire_many_owned(most.min(MOST_REQUEST_BYTES) as u32);
        self.taken =
            Some(taken.map_err(|_| Cause::Overloaded("too many large requests are arriving"))?);
        Ok(())
    }
}

impl Arriving {
    /// Goes by the announced length, because the decoder allocates that much at once.
    fn count(&mut self, data: &[u8]) -> Result<(), Error> {
        let missing = self.prefix.iter_mut().skip(self.received);
        missing.zip(data).for_each(|(slot, byte)| *slot = *byte);
        self.received += data.len();
        if self.received < PREFIX_BYTES {
            return Ok(());
        }
        let [_, length @ ..] = self.prefix;
        let length = u32::from_be_bytes(length) as usize;
        if self.received - PREFIX_BYTES > length {
            let problem = "cannot be read: it goes on after its one message";
            return Err(InvalidField::new("request", problem).into());
        }
        self.meter.check(length, length)
    }
}

impl HttpBody for Arriving {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let this = self.get_mut();
        let Poll::Ready(frame) = Pin::new(&mut this.body).poll_frame(context) else {
            let deadline = this.deadline.get_or_insert_with(|| Box::pin(sleep(this.timeout)));
            ready!(deadline.as_mut().poll(context));
            let late = Error::from(Cause::Overloaded("the request took too long to arrive"));
            return Poll::Ready(Some(Err(late.into())));
        };
        if let Some(data) = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()) {
            this.count(data)?;
        }
        Poll::Ready(frame)
    }
}
