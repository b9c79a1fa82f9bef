//! The gRPC service as JSON. Each call is transcoded and goes through the router like any other.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::Request,
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::Response,
    routing::post,
};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::StreamBody;
use hyper::body::{Body as _, Frame};
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor, MethodDescriptor};
use tonic::{
    Status, Streaming,
    body::Body,
    codec::{DecodeBuf, Decoder},
};

use super::{reply, sse};
use crate::{
    grpc::{self, MOST_PARTS, MOST_REQUEST_BYTES, Meter},
    service::{Cause, Error},
};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub(super) fn routes(router: Arc<grpc::Router>, keepalive: Duration) -> Router {
    let path = format!("/{}/{{method}}", router.descriptor.full_name());
    let handler = move |request| {
        let router = router.clone();
        async move { call(router, request, keepalive).await }
    };
    Router::new().route(&path, post(handler))
}

async fn call(router: Arc<grpc::Router>, request: Request, keepalive: Duration) -> Response {
    let name = request.uri().path().rsplit('/').next().unwrap_or_default();
    let Some(method) = router.descriptor.methods().find(|method| method.name() == name) else {
        let names: Vec<_> = router.descriptor.methods().map(|it| it.name().to_owned()).collect();
        let message = format!("no such method: use one of {}", names.join(", "));
        return reply::failure(&Status::unimplemented(message));
    };
    // A browser must ask before it sends this type to another site. A form cannot send it.
    if !is_json(request.headers()) {
        let mut response =
            reply::failure(&reply::invalid("Content-Type", "must be application/json"));
        *response.status_mut() = StatusCode::UNSUPPORTED_MEDIA_TYPE;
        return response;
    }
    let answer = async {
        let mut replies = forward(&router, &method, request).await?;
        if method.is_server_streaming() {
            return Ok(sse::respond(replies, keepalive));
        }
        let reply = replies.message().await?;
        let reply = reply.ok_or_else(|| Error::from(Cause::Bug("a call had no reply")))?;
        Ok(reply::json(StatusCode::OK, reply::encode(&reply)?))
    };
    answer.await.unwrap_or_else(|status| reply::failure(&status))
}

fn is_json(headers: &HeaderMap) -> bool {
    let value = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let essence = value.and_then(|value| value.split(';').next());
    essence.is_some_and(|essence| essence.trim().eq_ignore_ascii_case("application/json"))
}

async fn forward(
    router: &Arc<grpc::Router>,
    method: &MethodDescriptor,
    request: Request,
) -> Result<Streaming<DynamicMessage>, Status> {
    let mut inner = hyper::Request::new(Body::empty());
    *inner.uri_mut() = request.uri().clone();
    for name in ["authorization", "traceparent", "tracestate"] {
        if let Some(value) = request.headers().get(name) {
            inner.headers_mut().insert(name, value.clone());
        }
    }
    // Nothing is read until the layers ask, so the access check comes first, the timeout
    // covers the reading, and the metrics count a body that is refused.
    let message =
        transcode(router.meter(method.name(), request.headers()), method.clone(), request);
    *inner.body_mut() = Body::new(StreamBody::new(stream::once(message)));

    let response = router.call(inner).await;
    if let Some(refusal) = Status::from_header_map(response.headers()) {
        return Err(refusal);
    }
    let (decoder, body) = (Replies(method.output()), response.into_body());
    Ok(Streaming::new_response(decoder, body, StatusCode::OK, None, Some(usize::MAX)))
}

/// Reads a JSON request, and gives it as a gRPC message.
async fn transcode(
    mut meter: Meter,
    method: MethodDescriptor,
    request: Request,
) -> Result<Frame<Bytes>, Status> {
    let (head, body) = request.into_parts();
    let announced = body.size_hint().exact().map(|it| usize::try_from(it).unwrap_or(usize::MAX));
    let (mut chunks, mut text) = (body.into_data_stream(), Vec::new());
    loop {
        // A body of unknown length may grow to the limit.
        meter.check(announced.unwrap_or(text.len()), announced.unwrap_or(MOST_REQUEST_BYTES))?;
        let Some(chunk) = chunks.next().await else { break };
        text.extend_from_slice(
            &chunk.map_err(|_| reply::invalid("request", "did not arrive whole"))?,
        );
    }
    let mut message = parse(method.input(), &text)?;
    if method.is_server_streaming() {
        sse::resume(&mut message, &head.headers)?;
    }
    let bytes = message.encode_to_vec();
    let length = u32::try_from(bytes.len()).unwrap_or(u32::MAX).to_be_bytes();
    Ok(Frame::data([&[0], &length[..], &bytes].concat().into()))
}

fn parse(descriptor: MessageDescriptor, text: &[u8]) -> Result<DynamicMessage, Status> {
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    if text.trim_ascii().is_empty() {
        return Ok(DynamicMessage::new(descriptor));
    }
    if count_objects(text) > MOST_PARTS {
        return Err(reply::invalid("request", "has more items than a batch may: split it"));
    }
    let mut reader = serde_json::Deserializer::from_slice(text);
    let mut track = serde_path_to_error::Track::new();
    let tracked = serde_path_to_error::Deserializer::new(&mut reader, &mut track);
    let parsed = DynamicMessage::deserialize(descriptor, tracked);
    parsed.and_then(|message| reader.end().map(|()| message)).map_err(|error| {
        let (path, problem) = (track.path(), error.to_string());
        let path = (path.iter().len() > 0 && error.is_data()).then(|| path.to_string());
        let unknown = problem.strip_prefix("unrecognized field name '");
        match (path, unknown.and_then(|rest| rest.rsplit_once('\''))) {
            (path, Some((name, _))) => {
                let parent = path.map(|path| path + ".").unwrap_or_default();
                reply::invalid(&(parent + name), "is not a known field")
            }
            (path, None) => reply::invalid(
                path.as_deref().unwrap_or("request"),
                &format!("cannot be read: {problem}"),
            ),
        }
    })
}

/// Counts the opening braces that are not inside a string.
fn count_objects(json: &[u8]) -> usize {
    let (mut count, mut is_in_string, mut bytes) = (0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => _ = bytes.next(),
            b'{' if !is_in_string => count += 1,
            _ => {}
        }
    }
    count
}

struct Replies(MessageDescriptor);

impl Decoder for Replies {
    type Item = DynamicMessage;
    type Error = Status;

    fn decode(&mut self, bytes: &mut DecodeBuf<'_>) -> Result<Option<DynamicMessage>, Status> {
        let bug = |_| Error::from(Cause::Bug("a reply does not match the proto")).into();
        DynamicMessage::decode(self.0.clone(), bytes).map(Some).map_err(bug)
    }
}
