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
    content_type::{ContentType, MessageFormat},
    json_request::parse,
    reply::{self, ErrorFormat},
    reply_messages::ReplyMessages,
    sse,
};
use crate::{
    grpc::{self, BodyFormat, CallContext},
    service::{Cause, Error},
};

pub(super) async fn call(
    router: Arc<grpc::Router>,
    request: Request,
    context: CallContext,
    keepalive: Duration,
) -> Response {
    let error_format = ErrorFormat::requested_by(request.headers());
    let Some(method) = router.called_method(&context) else {
        let names: Vec<_> = router.methods.iter().map(|method| method.name).collect();
        let message = format!("no such method: use one of {}", names.join(", "));
        return error_format.response(&Status::unimplemented(message));
    };
    let is_stream = method.descriptor.is_server_streaming();
    let content_type = match ContentType::for_call(request.headers(), is_stream) {
        Ok(content_type) => content_type,
        Err(problem) => {
            let mut response = error_format.response(&reply::invalid("Content-Type", problem));
            *response.status_mut() = StatusCode::UNSUPPORTED_MEDIA_TYPE;
            return response;
        }
    };
    let output = method.descriptor.output();
    let replies = forward(&router, request, context, content_type).await;
    if content_type.is_framed {
        return connect::respond(replies, output, content_type);
    }
    let answer = async {
        if is_stream {
            return Ok(sse::respond(replies?, output, keepalive));
        }
        let message = replies?.next().await?;
        let message = message.ok_or_else(|| Error::from(Cause::Bug("a call had no reply")))?;
        Ok(match content_type.format {
            MessageFormat::Json => {
                reply::json(StatusCode::OK, reply::encode(&reply::decode(output, message)?)?)
            }
            MessageFormat::Proto => reply::with_content_type(content_type.name, message),
        })
    };
    answer.await.unwrap_or_else(|status| error_format.response(&status))
}

/// Returns the replies as protobuf.
async fn forward(
    router: &grpc::Router,
    mut request: Request,
    context: CallContext,
    content_type: ContentType,
) -> Result<ReplyMessages, Status> {
    translate_connect_headers(request.headers_mut());
    let encoding = BodyFormat {
        is_framed: content_type.is_framed,
        transcode: (content_type.format == MessageFormat::Json).then_some(transcode),
    };
    let response = router.call_referee(&mut request.map(Body::new), &context, encoding).await;
    if let Some(refusal) = Status::from_header_map(response.headers()) {
        return Err(refusal);
    }
    Ok(ReplyMessages::new(response.into_body(), context.call))
}

fn translate_connect_headers(headers: &mut HeaderMap) {
    if let Some(timeout) = connect_timeout(headers) {
        headers.insert("grpc-timeout", timeout);
    }
    if let Some(compression) = headers.remove(connect::STREAM_ENCODING) {
        headers.insert("grpc-encoding", compression);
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
