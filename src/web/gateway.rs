//! The gRPC service over plain HTTP, as JSON or Connect. Each call goes through the router like any other.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, StatusCode},
    response::Response,
};
use prost::Message;
use prost_reflect::MethodDescriptor;
use tonic::{Status, body::Body};

use super::{
    connect,
    content_type::{Codec, Content},
    json_request::parse,
    reply::{self, Form},
    reply_messages::ReplyMessages,
    sse,
};
use crate::{
    grpc::{self, CallContext, Encoding},
    service::{Cause, Error},
};

pub(super) async fn call(
    router: Arc<grpc::Router>,
    request: Request,
    context: CallContext,
    keepalive: Duration,
) -> Response {
    let form = Form::asked_for(request.headers());
    let Some(method) = router.method_of(&context) else {
        let names: Vec<_> = router.methods.iter().map(|method| method.name).collect();
        let message = format!("no such method: use one of {}", names.join(", "));
        return form.failure(&Status::unimplemented(message));
    };
    let is_stream = method.descriptor.is_server_streaming();
    let content = match Content::for_call(request.headers(), is_stream) {
        Ok(content) => content,
        Err(problem) => {
            let mut response = form.failure(&reply::invalid("Content-Type", problem));
            *response.status_mut() = StatusCode::UNSUPPORTED_MEDIA_TYPE;
            return response;
        }
    };
    let output = method.descriptor.output();
    let replies = forward(&router, request, context, content).await;
    if content.is_enveloped {
        return connect::respond(replies, output, content);
    }
    let answer = async {
        if is_stream {
            return Ok(sse::respond(replies?, output, keepalive));
        }
        let message = replies?.next().await?;
        let message = message.ok_or_else(|| Error::from(Cause::Bug("a call had no reply")))?;
        Ok(match content.codec {
            Codec::Json => {
                reply::json(StatusCode::OK, reply::encode(&reply::decode(output, message)?)?)
            }
            Codec::Proto => reply::of_type(content.name, message),
        })
    };
    answer.await.unwrap_or_else(|status| form.failure(&status))
}

/// Returns the replies as protobuf.
async fn forward(
    router: &grpc::Router,
    mut request: Request,
    context: CallContext,
    content: Content,
) -> Result<ReplyMessages, Status> {
    spell_as_grpc(request.headers_mut());
    let encoding = Encoding {
        is_framed: content.is_enveloped,
        transcode: (content.codec == Codec::Json).then_some(transcode),
    };
    let response = router.call(&mut request.map(Body::new), &context, encoding).await;
    if let Some(refusal) = Status::from_header_map(response.headers()) {
        return Err(refusal);
    }
    Ok(ReplyMessages::new(response.into_body(), context.call))
}

fn spell_as_grpc(headers: &mut HeaderMap) {
    if let Some(timeout) = connect_timeout(headers) {
        headers.insert("grpc-timeout", timeout);
    }
    if let Some(packing) = headers.remove(connect::STREAM_ENCODING) {
        headers.insert("grpc-encoding", packing);
    }
}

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
