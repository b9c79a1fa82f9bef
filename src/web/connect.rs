//! What the Connect protocol has beside plain JSON: its headers, and its streams.

use std::convert::Infallible;

use axum::{
    body::Body,
    http::{HeaderMap, HeaderValue},
    response::Response,
};
use bytes::Bytes;
use futures_util::stream;
use prost_reflect::MessageDescriptor;
use serde_json::json;
use tonic::Status;

use super::{
    content_type::{ContentType, MessageFormat},
    error::{self, CONNECT_VERSION},
    reply,
    reply_messages::ReplyMessages,
};
use crate::grpc::{UNCOMPRESSED, frame_message};

/// The header that names the compression of a stream's messages.
pub(super) const STREAM_ENCODING: &str = "connect-content-encoding";
pub(super) const TIMEOUT: &str = "connect-timeout-ms";
const MAX_TIMEOUT_MS: u64 = 9_999_999_999;
/// The largest number that `grpc-timeout` can hold.
const MAX_GRPC_TIMEOUT: u64 = 99_999_999;
/// The flag of the last envelope, which holds JSON even in a stream of protobuf.
const END_OF_STREAM: u8 = 0b10;

/// A call's replies, or the error with which it was refused.
type Replies = Result<ReplyMessages, Status>;

/// Refuses another version of the protocol, and an unknown compression with the code that the
/// protocol prescribes.
pub(super) fn check_headers(headers: &HeaderMap, content_type: ContentType) -> Result<(), Status> {
    if headers.get(CONNECT_VERSION).is_some_and(|version| version != "1") {
        return Err(error::invalid_field("Connect-Protocol-Version", "must be 1"));
    }
    let name = if content_type.is_framed { STREAM_ENCODING } else { "content-encoding" };
    let encoding = headers.get(name).map(|encoding| encoding.as_bytes().to_ascii_lowercase());
    match encoding.as_deref() {
        None | Some(b"gzip" | b"identity") => Ok(()),
        Some(_) => Err(Status::unimplemented(format!("{name} must be gzip or identity"))),
    }
}

/// Turns Connect's headers for the timeout and the compression into gRPC's.
pub(super) fn translate_headers(headers: &mut HeaderMap) -> Result<(), Status> {
    if let Some(timeout) = headers.get(TIMEOUT) {
        let problem = "must be a number of milliseconds, of up to 10 digits";
        let invalid = || error::invalid_field("Connect-Timeout-Ms", problem);
        headers.insert("grpc-timeout", grpc_timeout(timeout).ok_or_else(invalid)?);
    }
    if let Some(compression) = headers.remove(STREAM_ENCODING) {
        headers.insert("grpc-encoding", compression);
    }
    Ok(())
}

/// Refuses a streaming call.
pub(super) fn refuse(status: &Status, content_type: ContentType) -> Response {
    reply::with_content_type(content_type.name, end_with_error(status))
}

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
                    Err(status) => (end_with_error(&status), None),
                };
            Some((Ok::<_, Infallible>(envelope), rest))
        }
    });
    let mut response = reply::with_content_type(content_type.name, Body::from_stream(envelopes));
    // nginx would hold the messages back otherwise.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

fn grpc_timeout(connect_timeout: &HeaderValue) -> Option<HeaderValue> {
    let ms: u64 = connect_timeout.to_str().ok()?.parse().ok()?;
    let timeout = match ms {
        ..=MAX_GRPC_TIMEOUT => format!("{ms}m"),
        _ if ms <= MAX_TIMEOUT_MS => format!("{}S", ms.div_ceil(1000)),
        _ => return None,
    };
    timeout.try_into().ok()
}

/// The last envelope of a stream that has failed.
fn end_with_error(status: &Status) -> Vec<u8> {
    let end = json!({ "error": error::connect_error_json(status) });
    frame_message(END_OF_STREAM, end.to_string().as_bytes())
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
