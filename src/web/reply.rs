//! Replies and gRPC errors as JSON, with an HTTP status to match.

use std::sync::LazyLock;

use axum::{
    http::{
        HeaderValue, StatusCode,
        header::{
            CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
        },
    },
    response::{IntoResponse, Response},
};
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};
use serde_json::{Value, json};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::{
    engine::InvalidField,
    grpc::code_name,
    service::{Cause, Error},
};

/// An error quotes the caller's text, which may be megabytes long.
const MOST_QUOTED_CHARS: usize = 200;

static RPC_STATUS: LazyLock<Option<MessageDescriptor>> = LazyLock::new(|| {
    let mut pool = DescriptorPool::global();
    pool.decode_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET).ok()?;
    pool.get_message_by_name("google.rpc.Status")
});

pub(super) fn json(status: StatusCode, json: String) -> Response {
    let headers = [
        (CONTENT_TYPE, "application/json"),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (status, headers, json + "\n").into_response()
}

pub(super) fn encode(message: &DynamicMessage) -> Result<String, Status> {
    let bug = |_| Error::from(Cause::Bug("a reply has no JSON form")).into();
    serde_json::to_string(message).map_err(bug)
}

pub(super) fn invalid(field: &str, problem: &str) -> Status {
    let shorten = |text: &str| text.chars().take(MOST_QUOTED_CHARS).collect::<String>();
    Error::from(InvalidField::new(shorten(field), shorten(problem))).into()
}

pub(super) fn failure(status: &Status) -> Response {
    let mut response = json(http_status(status.code()), describe(status));
    if let Some(delay) = status.get_details_retry_info().and_then(|info| info.retry_delay) {
        response.headers_mut().insert(RETRY_AFTER, delay.as_secs().max(1).into());
    }
    if status.code() == Code::Unauthenticated {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

/// `google.rpc.Status`, with the reason and metadata of its `ErrorInfo` repeated at the top.
pub(super) fn describe(status: &Status) -> String {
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

fn http_status(code: Code) -> StatusCode {
    match code {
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
