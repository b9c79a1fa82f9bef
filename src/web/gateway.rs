//! The gRPC services over JSON or Connect. Each call goes through the router like any other.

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
    error::{self, ErrorFormat},
    json_request::{self, UnknownFields},
    reply,
    reply_messages::ReplyMessages,
    sse,
};
use crate::{
    grpc::{self, BodyFormat, CallContext},
    service::{Error, ErrorKind},
};

/// The header that tells the page which controls to offer.
const ROLE: &str = "tictactoe-role";

/// Answers `POST /{service}/{method}`. A streaming RPC is answered with a Connect stream if the
/// request is one, and otherwise with server-sent events.
pub(super) async fn call(
    router: Arc<grpc::Router>,
    request: Request,
    context: CallContext,
    keepalive: Duration,
) -> Response {
    let error_format = ErrorFormat::requested_by(request.headers());
    let Some(method) = router.method_at(request.uri().path()) else {
        let names: Vec<_> = router.methods.iter().map(|method| method.name).collect();
        let message = format!("no such method: use one of {}", names.join(", "));
        let unknown = Status::unimplemented(message);
        return match ContentType::of(request.headers()) {
            Some(content_type) if content_type.is_framed => connect::refuse(&unknown, content_type),
            _ => error_format.response(&unknown),
        };
    };
    let is_stream = method.is_server_streaming();
    let content_type = match ContentType::for_call(request.headers(), method) {
        Ok(content_type) => content_type,
        Err(problem) => {
            let mut response =
                error_format.response(&error::invalid_field("Content-Type", &problem));
            *response.status_mut() = StatusCode::UNSUPPORTED_MEDIA_TYPE;
            return response;
        }
    };
    let reply_type = method.output();
    let role = context.role_name();
    let replies = forward(&router, request, context, content_type).await;
    if content_type.is_framed {
        return connect::respond(replies, reply_type, content_type);
    }
    let answer = async {
        if is_stream {
            return Ok(sse::respond(replies?, reply_type, keepalive));
        }
        let message = replies?.next().await?;
        let message = message.ok_or_else(|| Error::from(ErrorKind::Bug("a call had no reply")))?;
        Ok(match content_type.format {
            MessageFormat::Json => {
                let message = reply::decode(reply_type, message)?;
                reply::json(StatusCode::OK, reply::to_json(&message)?)
            }
            MessageFormat::Proto => reply::with_content_type(content_type.name, message),
        })
    };
    let mut response = answer.await.unwrap_or_else(|status| error_format.response(&status));
    if let Some(role) = role {
        response.headers_mut().insert(ROLE, HeaderValue::from_static(role));
    }
    response
}

/// Passes the call to the gRPC router, and returns its replies, which are protobuf.
async fn forward(
    router: &grpc::Router,
    mut request: Request,
    context: CallContext,
    content_type: ContentType,
) -> Result<ReplyMessages, Status> {
    if ErrorFormat::requested_by(request.headers()) == ErrorFormat::Connect {
        connect::check_headers(request.headers(), content_type)?;
    }
    connect::translate_headers(request.headers_mut())?;
    let body_format = BodyFormat {
        is_framed: content_type.is_framed,
        transcode: match content_type.format {
            MessageFormat::Json => Some(json_to_protobuf),
            MessageFormat::Proto => None,
        },
    };
    let response = router.route(&mut request.map(Body::new), &context, body_format).await;
    if let Some(status) = Status::from_header_map(response.headers()) {
        return Err(status);
    }
    Ok(ReplyMessages::new(response.into_body(), context.call))
}

/// Transcodes a request. For a stream, it also applies the `Last-Event-ID` header.
fn json_to_protobuf(
    method: &MethodDescriptor,
    headers: &HeaderMap,
    json: &[u8],
) -> Result<Vec<u8>, Status> {
    let unknown_fields = match ErrorFormat::requested_by(headers) {
        // A generated client may have been made from a newer proto.
        ErrorFormat::Connect => UnknownFields::Ignore,
        ErrorFormat::Native => UnknownFields::Refuse,
    };
    let mut message = json_request::parse(method.input(), json, unknown_fields)?;
    if method.is_server_streaming() {
        sse::resume(&mut message, headers)?;
    }
    Ok(message.encode_to_vec())
}
