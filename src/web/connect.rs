//! A gRPC stream as a stream of the Connect protocol.

use std::convert::Infallible;

use axum::{body::Body, http::HeaderValue, response::Response};
use bytes::Bytes;
use futures_util::stream;
use prost_reflect::MessageDescriptor;
use serde_json::json;
use tonic::Status;

use super::{
    content_type::{ContentType, MessageFormat},
    error, reply,
    reply_messages::ReplyMessages,
};
use crate::grpc::{UNCOMPRESSED, frame_message};

/// The header that names the compression of a stream's messages.
pub(super) const STREAM_ENCODING: &str = "connect-content-encoding";
/// The flag of the last envelope, which holds JSON even in a stream of protobuf.
const END_OF_STREAM: u8 = 0b10;

/// A call's replies, or the error with which it was refused.
type Replies = Result<ReplyMessages, Status>;

/// Sends the replies as a Connect stream. Even an error has the HTTP status 200, and comes in the
/// last envelope. A message is fetched only when the last has been sent, so a stalled reader piles
/// nothing up.
pub(super) fn respond(
    replies: Replies,
    reply_type: MessageDescriptor,
    content_type: ContentType,
) -> Response {
    let envelopes = stream::unfold(Some(replies), move |replies| {
        let reply_type = reply_type.clone();
        async move {
            let (envelope, rest) =
                match next_message(replies?, reply_type, content_type.format).await {
                    Ok(Some((message, rest))) => {
                        (frame_message(UNCOMPRESSED, &message), Some(Ok(rest)))
                    }
                    Ok(None) => (frame_message(END_OF_STREAM, b"{}"), None),
                    Err(status) => {
                        let end = json!({ "error": error::connect_error_json(&status) });
                        (frame_message(END_OF_STREAM, end.to_string().as_bytes()), None)
                    }
                };
            Some((Ok::<_, Infallible>(envelope), rest))
        }
    });
    let mut response = reply::with_content_type(content_type.name, Body::from_stream(envelopes));
    // nginx would hold the messages back otherwise.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

/// The next message in the format asked for, and the replies that are left.
async fn next_message(
    replies: Replies,
    reply_type: MessageDescriptor,
    format: MessageFormat,
) -> Result<Option<(Bytes, ReplyMessages)>, Status> {
    let mut replies = replies?;
    let Some(mut message) = replies.next().await? else { return Ok(None) };
    if format == MessageFormat::Json {
        message = reply::to_json(&reply::decode(reply_type, message)?)?.into();
    }
    Ok(Some((message, replies)))
}
