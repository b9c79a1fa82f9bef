//! Reads to its end the body of a request that was refused early.
//!
//! Closing a socket with unread bytes resets it, and the reply is lost. A proxy takes that for a
//! dead server.

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use axum::{
    body::{Body, Bytes, HttpBody},
    extract::Request,
};
use futures_util::StreamExt;
use hyper::body::{Frame, SizeHint};

use crate::grpc::MOST_REQUEST_BYTES;

/// More than the limit, so that a request that is somewhat too large still hears why.
const MOST_BYTES: usize = 4 * MOST_REQUEST_BYTES;

struct Leftovers {
    body: Body,
    timeout: Duration,
}

pub(super) fn read_anyway(request: Request, timeout: Duration) -> Request {
    request.map(|body| Body::new(Leftovers { body, timeout }))
}

impl HttpBody for Leftovers {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Leftovers {
    fn drop(&mut self) {
        if !self.body.is_end_stream() {
            let (mut chunks, mut bytes) = (std::mem::take(&mut self.body).into_data_stream(), 0);
            tokio::spawn(tokio::time::timeout(self.timeout, async move {
                while bytes < MOST_BYTES
                    && let Some(Ok(chunk)) = chunks.next().await
                {
                    bytes += chunk.len();
                }
            }));
        }
    }
}
