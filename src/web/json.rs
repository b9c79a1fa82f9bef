//! The gRPC service as JSON. Each call is transcoded and goes through the router like any other.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, StatusCode, header::CONTENT_TYPE},
    response::Response,
};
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
    grpc::{self, Encoding, Method},
    service::{Cause, Error},
};

pub(super) async fn call(
    router: Arc<grpc::Router>,
    request: Request,
    keepalive: Duration,
) -> Response {
    let form = Form::asked_for(request.headers());
    let Some(method) = router.method_at(request.uri().path()) else {
        let names: Vec<_> = router.methods.iter().map(|method| method.name).collect();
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
        let mut replies = forward(&router, method, request).await?;
        if method.descriptor.is_server_streaming() {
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
    router: &grpc::Router,
    method: &Method,
    mut request: Request,
) -> Result<Streaming<DynamicMessage>, Status> {
    if let Some(timeout) = connect_timeout(request.headers()) {
        request.headers_mut().insert("grpc-timeout", timeout);
    }
    let response =
        router.call(method, &mut request.map(Body::new), Encoding::Http(transcode)).await;
    if let Some(refusal) = Status::from_header_map(response.headers()) {
        return Err(refusal);
    }
    let decoder = Replies(method.descriptor.output());
    Ok(Streaming::new_response(
        decoder,
        response.into_body(),
        StatusCode::OK,
        None,
        Some(usize::MAX),
    ))
}

/// As gRPC spells it.
fn connect_timeout(headers: &HeaderMap) -> Option<HeaderValue> {
    let ms: u64 = headers.get("connect-timeout-ms")?.to_str().ok()?.parse().ok()?;
    // Connect allows ten digits, and gRPC eight.
    format!("{}m", ms.min(99_999_999)).try_into().ok()
}

fn transcode(
    method: &MethodDescriptor,
    headers: &HeaderMap,
    json: &[u8],
) -> Result<Vec<u8>, Status> {
    let mut message = parse(method.input(), json)?;
    if method.is_server_streaming() {
        sse::resume(&mut message, headers)?;
    }
    Ok(message.encode_to_vec())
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
