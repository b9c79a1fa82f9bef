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
    reply,
    reply_messages::ReplyMessages,
};
use crate::grpc::frame_message;

pub(super) const STREAM_ENCODING: &str = "connect-content-encoding";
/// The flag of the last envelope, which holds JSON in either codec.
const END_OF_STREAM: u8 = 0b10;

type Replies = Result<ReplyMessages, Status>;

/// Even a refusal has the status 200, and comes as the end of the stream. A message is fetched only
/// when the last has been sent, so a stalled reader piles nothing up.
pub(super) fn respond(
    replies: Replies,
    output: MessageDescriptor,
    content_type: ContentType,
) -> Response {
    let envelopes = stream::unfold(Some(replies), move |replies| {
        let output = output.clone();
        async move {
            let (envelope, rest) = match next_message(replies?, output, content_type.format).await {
                Ok(Some((message, rest))) => (frame_message(0, &message), Some(Ok(rest))),
                Ok(None) => (frame_message(END_OF_STREAM, b"{}"), None),
                Err(status) => {
                    let end = json!({ "error": reply::connect_error_json(&status) });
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

async fn next_message(
    replies: Replies,
    output: MessageDescriptor,
    format: MessageFormat,
) -> Result<Option<(Bytes, ReplyMessages)>, Status> {
    let mut replies = replies?;
    let Some(mut message) = replies.next().await? else { return Ok(None) };
    if format == MessageFormat::Json {
        message = reply::encode(&reply::decode(output, message)?)?.into();
    }
    Ok(Some((message, replies)))
}
