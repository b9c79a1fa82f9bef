//! Replies and gRPC errors as JSON, with an HTTP status to match.

use std::sync::LazyLock;

use axum::{
    body::{Body, Bytes},
    http::{
        HeaderMap, HeaderValue, StatusCode,
        header::{
            CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
        },
    },
    response::{IntoResponse, Response},
};
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};
use serde_json::{Value, json};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use super::content_type::ContentType;
use crate::{
    engine::InvalidField,
    grpc::code_name,
    service::{Cause, Error},
};

pub(super) const CONNECT_VERSION: &str = "connect-protocol-version";
/// An error quotes the caller's text, which may be megabytes long.
const MAX_QUOTED_CHARS: usize = 200;

static RPC_STATUS: LazyLock<Option<MessageDescriptor>> = LazyLock::new(|| {
    let mut pool = DescriptorPool::global();
    pool.decode_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET).ok()?;
    pool.get_message_by_name("google.rpc.Status")
});

pub(super) fn json(status: StatusCode, json: String) -> Response {
    (status, with_content_type("application/json", json + "\n")).into_response()
}

pub(super) fn with_content_type(content_type: &'static str, body: impl Into<Body>) -> Response {
    let headers = [
        (CONTENT_TYPE, content_type),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, body.into()).into_response()
}

pub(super) fn decode(kind: MessageDescriptor, message: Bytes) -> Result<DynamicMessage, Status> {
    let bug = |_| Error::from(Cause::Bug("a reply does not match the proto")).into();
    DynamicMessage::decode(kind, message).map_err(bug)
}

pub(super) fn encode(message: &DynamicMessage) -> Result<String, Status> {
    let bug = |_| Error::from(Cause::Bug("a reply has no JSON form")).into();
    serde_json::to_string(message).map_err(bug)
}

pub(super) fn invalid(field: &str, problem: &str) -> Status {
    let shorten = |text: &str| text.chars().take(MAX_QUOTED_CHARS).collect::<String>();
    Error::from(InvalidField::new(shorten(field), shorten(problem))).into()
}

/// How a caller wants its errors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ErrorFormat {
    Native,
    Connect,
}

impl ErrorFormat {
    pub fn requested_by(headers: &HeaderMap) -> Self {
        let has_connect_type = ContentType::of(headers).is_some_and(ContentType::is_connect_only);
        if has_connect_type || headers.contains_key(CONNECT_VERSION) {
            Self::Connect
        } else {
            Self::Native
        }
    }

    pub fn response(self, status: &Status) -> Response {
        let body = if self == Self::Connect {
            connect_error_json(status).to_string()
        } else {
            status_json(status)
        };
        let mut response = json(http_status(status.code(), self), body);
        if let Some(delay) = status.get_details_retry_info().and_then(|info| info.retry_delay) {
            response.headers_mut().insert(RETRY_AFTER, delay.as_secs().max(1).into());
        }
        if status.code() == Code::Unauthenticated {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

pub(super) fn connect_error_json(status: &Status) -> Value {
    let details = tonic_types::Status::decode(status.details()).unwrap_or_default().details;
    let details = Vec::from_iter(details.iter().map(|any| {
        let (name, value) = (any.type_url.rsplit('/').next(), STANDARD_NO_PAD.encode(&any.value));
        json!({ "type": name, "value": value })
    }));
    let code = code_name(status.code()).to_ascii_lowercase().replace("cancelled", "canceled");
    json!({ "code": code, "message": status.message(), "details": details })
}

/// `google.rpc.Status`, with the reason and metadata of its `ErrorInfo` repeated at the top.
pub(super) fn status_json(status: &Status) -> String {
    let info = status.get_details_error_info();
    let (reason, metadata) = info.map(|info| (info.reason, info.metadata)).unzip();
    json!({
        "code": i32::from(status.code()),
        "message": status.message(),
        "reason": reason.as_deref().unwrap_or(code_name(status.code())),
        "metadata": metadata.unwrap_or_default(),
        "details": details(status).unwrap_or(json!([])),
    })
    .to_string()
}

fn details(status: &Status) -> Option<Value> {
    let status = DynamicMessage::decode(RPC_STATUS.clone()?, status.details()).ok()?;
    serde_json::to_value(status).ok()?.get_mut("details").map(Value::take)
}

fn http_status(code: Code, error_format: ErrorFormat) -> StatusCode {
    match code {
        Code::FailedPrecondition if error_format == ErrorFormat::Connect => StatusCode::BAD_REQUEST,
        Code::Unimplemented if error_format == ErrorFormat::Connect => StatusCode::NOT_IMPLEMENTED,
        Code::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
        Code::InvalidArgument | Code::OutOfRange => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound | Code::Unimplemented => StatusCode::NOT_FOUND,
        Code::AlreadyExists | Code::Aborted | Code::FailedPrecondition => StatusCode::CONFLICT,
        Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
