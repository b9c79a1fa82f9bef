//! Takes the router's reply apart into its messages.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use tonic::{Code, Status, body::Body};

use crate::{
    fairness::{ActiveCall, ReplyBody},
    grpc::{PREFIX_BYTES, split_prefix},
    service::{Error, ErrorKind},
};

/// The messages in the body of a gRPC response. They are slices of its frames: tonic's own decoder
/// would copy them, and a stalled reader's copy would be charged to no connection.
pub(super) struct ReplyMessages {
    body: ReplyBody<Body>,
    /// What is left of the last frame, which holds whole messages.
    rest: Bytes,
}

impl ReplyMessages {
    pub fn new(body: Body, call: Arc<ActiveCall>) -> Self {
        Self { body: ReplyBody::new(body, call), rest: Bytes::new() }
    }

    /// The next message, as protobuf.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Status> {
        if self.rest.is_empty() {
            // Frees the last frame, which even an empty slice of it keeps alive.
            self.rest = Bytes::new();
            let Some(frame) = self.body.frame().await.transpose()? else { return Ok(None) };
            if let Some(status) = frame.trailers_ref().and_then(Status::from_header_map) {
                return if status.code() == Code::Ok { Ok(None) } else { Err(status) };
            }
            self.rest = frame.into_data().unwrap_or_default();
        }
        let message = self.split_off_message();
        Ok(Some(message.ok_or_else(|| Error::from(ErrorKind::Bug("a reply was cut short")))?))
    }

    fn split_off_message(&mut self) -> Option<Bytes> {
        let (prefix, after) = split_prefix(&self.rest)?;
        let message = self.rest.slice_ref(after.get(..prefix.length)?);
        self.rest.advance(PREFIX_BYTES + message.len());
        Some(message)
    }
}
