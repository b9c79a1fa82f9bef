//! The gRPC service as JSON. Each call is transcoded and goes through the router like any other.

use std::{io::Write, sync::Arc, time::Duration};

use axum::{
    extract::Request,
    http::{
        HeaderMap, StatusCode,
        header::{CONTENT_ENCODING, CONTENT_TYPE},
    },
    response::Response,
};
use bytes::Bytes;
use flate2::write::MultiGzDecoder;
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

use super::{
    parse::parse,
    reply::{self, Form},
    sse,
};
use crate::{
    grpc::{self, MOST_REQUEST_BYTES, Meter},
    service::{Cause, Error},
};

pub(super) async fn call(
    router: Arc<grpc::Router>,
    request: Request,
    keepalive: Duration,
) -> Response {
    let form = Form::asked_for(request.headers());
    let name = request
        .uri()
        .path()
        .strip_prefix(&format!("/{}/", router.descriptor.full_name()))
        .unwrap_or_default();
    let Some(method) = router.descriptor.methods().find(|method| method.name() == name) else {
        let names: Vec<_> = router.descriptor.methods().map(|it| it.name().to_owned()).collect();
        let message = format!("no such method: use one of {}", names.join(", "));
        return form.failure(&Status::unimplemented(message));
    };
    // A browser must ask before it sends this type to another site. A form cannot send it.
    if !is_json(request.headers()) {
        let mut response =
            form.failure(&reply::invalid("Content-Type", "must be application/json"));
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
    answer.await.unwrap_or_else(|status| form.failure(&status))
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
    for name in ["authorization", "traceparent", "tracestate", "grpc-timeout"] {
        if let Some(value) = request.headers().get(name) {
            inner.headers_mut().insert(name, value.clone());
        }
    }
    let connect_timeout = request
        .headers()
        .get("connect-timeout-ms")
        .and_then(|value| value.to_str().ok()?.parse().ok());
    // Connect allows ten digits, and gRPC eight.
    if let Some(Ok(timeout)) =
        connect_timeout.map(|ms: u64| format!("{}m", ms.min(99_999_999)).try_into())
    {
        inner.headers_mut().insert("grpc-timeout", timeout);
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
    let mut message = parse(method.input(), &read(&head.headers, body, &mut meter).await?)?;
    if method.is_server_streaming() {
        sse::resume(&mut message, &head.headers)?;
    }
    let bytes = message.encode_to_vec();
    let length = u32::try_from(bytes.len()).unwrap_or(u32::MAX).to_be_bytes();
    Ok(Frame::data([&[0], &length[..], &bytes].concat().into()))
}

/// The body, unpacked. The limits hold for both its packed and its unpacked bytes, as they come.
async fn read(
    headers: &HeaderMap,
    body: axum::body::Body,
    meter: &mut Meter,
) -> Result<Vec<u8>, Status> {
    let mut gzip = match headers
        .get(CONTENT_ENCODING)
        .map(|name| name.as_bytes().to_ascii_lowercase())
        .as_deref()
    {
        None | Some(b"identity") => None,
        Some(b"gzip") => Some(MultiGzDecoder::new(Vec::new())),
        Some(_) => return Err(reply::invalid("Content-Encoding", "must be gzip, or left out")),
    };
    let not_gzip = |_| reply::invalid("request", "is not gzip, as its Content-Encoding says");
    let announced = body.size_hint().exact().map(|it| usize::try_from(it).unwrap_or(usize::MAX));
    // A body of unknown length may grow to the limit.
    let most = announced.filter(|_| gzip.is_none()).unwrap_or(MOST_REQUEST_BYTES);
    let (mut chunks, mut text, mut received) = (body.into_data_stream(), Vec::new(), 0);
    meter.check(announced.unwrap_or(0), most)?;
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| reply::invalid("request", "did not arrive whole"))?;
        received += chunk.len();
        meter.check(received, most)?;
        let Some(gzip) = &mut gzip else {
            text.extend_from_slice(&chunk);
            continue;
        };
        // A byte unpacks to about a thousand at most.
        for piece in chunk.chunks(64) {
            gzip.write_all(piece).map_err(not_gzip)?;
            meter.check(gzip.get_ref().len(), most)?;
        }
    }
    let text = gzip.map_or(Ok(text), MultiGzDecoder::finish).map_err(not_gzip)?;
    meter.check(text.len(), most)?;
    Ok(text)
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
