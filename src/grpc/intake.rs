//! Bounds the memory and time of requests that are still arriving, which no queue counts yet.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use hyper::body::{Body as HttpBody, Frame};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Sleep, sleep},
};
use tonic::{Status, body::Body};

use crate::{
    engine::InvalidField,
    service::{Cause, Error},
};

pub(crate) const MOST_REQUEST_BYTES: usize = 4 << 20;
/// Requests up to this size need no room, so large ones cannot crowd them out.
pub(crate) const SMALL_REQUEST_BYTES: usize = 16 << 10;
const ROOM_BYTES: usize = 256 << 20;
/// A message starts with a flag and its length.
const PREFIX_BYTES: usize = 5;

/// Held while a large request arrives.
pub(super) type Room = Option<OwnedSemaphorePermit>;

pub(super) struct Intake {
    room: Arc<Semaphore>,
    pub timeout: Duration,
}

/// The body of a call that takes one message.
struct Arriving {
    body: Body,
    may_be_large: bool,
    prefix: [u8; PREFIX_BYTES],
    received: usize,
    room: Arc<Semaphore>,
    taken: Room,
    timeout: Duration,
    /// Set at the first wait, so a request that came in one piece needs no timer.
    deadline: Option<Pin<Box<Sleep>>>,
}

impl Intake {
    pub fn new() -> Self {
        Self { room: Arc::new(Semaphore::new(ROOM_BYTES)), timeout: Duration::MAX }
    }

    pub fn bound(&self, body: Body, may_be_large: bool) -> Body {
        Body::new(Arriving {
            body,
            may_be_large,
            prefix: [0; PREFIX_BYTES],
            received: 0,
            room: self.room.clone(),
            taken: None,
            timeout: self.timeout,
            deadline: None,
        })
    }

    pub fn make_room(&self, length: usize, may_be_large: bool) -> Result<Room, Error> {
        take(&self.room, length, may_be_large)
    }
}

fn take(room: &Arc<Semaphore>, length: usize, may_be_large: bool) -> Result<Room, Error> {
    let invalid = |problem| Err(InvalidField::new("request", problem).into());
    if length > MOST_REQUEST_BYTES {
        return invalid("is larger than the limit of 4 MiB");
    }
    if length <= SMALL_REQUEST_BYTES {
        return Ok(None);
    }
    if !may_be_large {
        return invalid("is larger than the limit of 16 KiB for a token");
    }
    let taken = room.clone().try_acquire_many_owned(length as u32);
    Ok(Some(taken.map_err(|_| Cause::Overloaded("too many large requests are arriving"))?))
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
        if self.taken.is_none() {
            self.taken = take(&self.room, length, self.may_be_large)?;
        }
        Ok(())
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
