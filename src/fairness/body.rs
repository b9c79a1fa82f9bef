//! The two bodies of a call, which keep it counted until both have ended.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::time::timeout;

use super::{call::ActiveCall, connection::PeerWait, memory::Reservation};

/// How much of a refused request is read and thrown away. It is more than the largest request, so
/// that the sender of one that is somewhat too large still gets the error.
const MAX_DISCARDED_BYTES: usize = 16 << 20;
/// The memory of a frame's entry in the send buffer, and the trailers behind it.
const FRAME_BYTES: usize = 1 << 10;

type FramePoll<E> = Poll<Option<Result<Frame<Bytes>, E>>>;

/// A request's body that is read to its end even if the call is refused early.
///
/// Over HTTP/1, closing a socket with unread bytes resets it. The reply is lost, and a proxy takes
/// that for a dead server. Over HTTP/2, a stream that is cut off keeps memory that no call counts.
pub(crate) struct RequestBody {
    /// `None` once the body has ended.
    body: Option<Incoming>,
    call: Arc<ActiveCall>,
    /// How long the unread rest may take to arrive.
    timeout: Duration,
    /// Held while the body waits for more bytes.
    wait: Option<PeerWait>,
}

/// A reply's body, whose bytes count against the connection until they have been sent.
pub(crate) struct ReplyBody<B> {
    body: B,
    call: Arc<ActiveCall>,
}

/// A frame of a reply, which is charged to its connection until hyper has sent and dropped it.
struct ReservedBytes {
    bytes: Bytes,
    _reservation: Reservation,
    _wait: PeerWait,
}

impl RequestBody {
    pub fn new(body: Incoming, call: Arc<ActiveCall>, timeout: Duration) -> Self {
        Self { body: Some(body), call, timeout, wait: None }
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> FramePoll<hyper::Error> {
        let Some(body) = &mut self.body else { return Poll::Ready(None) };
        let polled = Pin::new(body).poll_frame(context);
        self.wait = match polled {
            Poll::Pending => Some(self.call.connection.wait_for_request()),
            Poll::Ready(_) => None,
        };
        if matches!(polled, Poll::Ready(None | Some(Err(_)))) {
            self.body = None;
        }
        polled
    }

    fn size_hint(&self) -> SizeHint {
        self.body.as_ref().map_or(SizeHint::with_exact(0), Body::size_hint)
    }
}

impl Drop for RequestBody {
    fn drop(&mut self) {
        let Some(body) = self.body.take() else { return };
        if body.is_end_stream() {
            return;
        }
        let call = self.call.clone();
        let time_limit = self.timeout;
        let discarding = async move {
            let _wait = call.connection.wait_for_request();
            let _ = timeout(time_limit, discard(body)).await;
            drop(call);
        };
        self.call.spawn(discarding).detach();
    }
}

impl<B> ReplyBody<B> {
    pub fn new(body: B, call: Arc<ActiveCall>) -> Self {
        Self { body, call }
    }

    /// Wraps a frame's bytes so that they are charged to the connection for as long as they live.
    fn with_reservation(&self, bytes: Bytes) -> Bytes {
        if self.call.has_key() {
            return bytes;
        }
        let connection = &self.call.connection;
        // The buffer behind the bytes may be twice as large.
        let reservation = connection.memory.reserve(FRAME_BYTES + 2 * bytes.len());
        let wait = connection.wait_for_reader();
        Bytes::from_owner(ReservedBytes { bytes, _reservation: reservation, _wait: wait })
    }
}

impl<B: Body<Data = Bytes> + Unpin> Body for ReplyBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> FramePoll<B::Error> {
        let polled = Pin::new(&mut self.body).poll_frame(context);
        polled.map_ok(|frame| frame.map_data(|bytes| self.with_reservation(bytes)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl AsRef<[u8]> for ReservedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

async fn discard(mut body: Incoming) {
    let mut bytes = 0;
    while bytes < MAX_DISCARDED_BYTES
        && let Some(Ok(frame)) = body.frame().await
    {
        bytes += frame.data_ref().map_or(0, Bytes::len);
    }
}
