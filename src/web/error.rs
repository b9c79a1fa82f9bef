//! A gRPC status as JSON, with an HTTP status to match.

use std::sync::LazyLock;

use axum::{
    http::{
        HeaderMap, HeaderValue, StatusCode,
        header::{RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::Response,
};
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};
use serde_json::{Value, json};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use super::{content_type::ContentType, reply};
use crate::{engine::InvalidField, grpc::code_name, service::Error};

/// The header by which a Connect client makes itself known.
pub(super) const CONNECT_VERSION: &str = "connect-protocol-version";
/// How much of the caller's text an error quotes. That text may be megabytes long.
const MAX_QUOTED_CHARS: usize = 200;

/// The descriptor of `google.rpc.Status`, with which an error's details are turned into JSON.
static RPC_STATUS: LazyLock<Option<MessageDescriptor>> = LazyLock::new(|| {
    let mut pool = DescriptorPool::global();
    pool.decode_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET).ok()?;
    pool.get_message_by_name("google.rpc.Status")
});

/// The shape of JSON in which a caller gets its errors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ErrorFormat {
    /// The shape of this server's JSON API. See [`status_json`].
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

    /// The HTTP response for a failed call.
    pub fn response(self, status: &Status) -> Response {
        let body = if self == Self::Connect {
            connect_error_json(status).to_string()
        } else {
            status_json(status)
        };
        let mut response = reply::json(http_status(status.code(), self), body);
        if let Some(delay) = status.get_details_retry_info().and_then(|info| info.retry_delay) {
            response.headers_mut().insert(RETRY_AFTER, delay.as_secs().max(1).into());
        }
        if status.code() == Code::Unauthenticated {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

/// The status for a field of the request that is not valid.
pub(super) fn invalid_field(field: &str, problem: &str) -> Status {
    let shorten = |text: &str| text.chars().take(MAX_QUOTED_CHARS).collect::<String>();
    Error::from(InvalidField::new(shorten(field), shorten(problem))).into()
}

/// An error as the Connect protocol spells it.
pub(super) fn connect_error_json(status: &Status) -> Value {
    let details = tonic_types::Status::decode(status.details()).unwrap_or_default().details;
    let details = Vec::from_iter(details.iter().map(|any| {
        let name = any.type_url.rsplit('/').next();
        let value = STANDARD_NO_PAD.encode(&any.value);
        json!({ "type": name, "value": value })
    }));
    let code = code_name(status.code()).to_ascii_lowercase().replace("cancelled", "canceled");
    json!({ "code": code, "message": status.message(), "details": details })
}

/// An error as `google.rpc.Status`, with the reason and metadata of its `ErrorInfo` repeated at the
/// top.
pub(super) fn status_json(status: &Status) -> String {
    let info = status.get_details_error_info();
    let (reason, metadata) = info.map(|info| (info.reason, info.metadata)).unzip();
    json!({
        "code": i32::from(status.code()),
        "message": status.message(),
        "reason": reason.as_deref().unwrap_or(code_name(status.code())),
        "metadata": metadata.unwrap_or_default(),
        "details": details_json(status).unwrap_or(json!([])),
    })
    .to_string()
}

fn details_json(status: &Status) -> Option<Value> {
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
