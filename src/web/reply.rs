//! Builds the HTTP response of a call, and turns a protobuf reply into JSON.

use axum::{
    body::{Body, Bytes},
    http::{
        StatusCode,
        header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    },
    response::{IntoResponse, Response},
};
use prost_reflect::{DynamicMessage, MessageDescriptor};
use tonic::Status;

use crate::service::{Error, ErrorKind};

pub(super) fn json(status: StatusCode, json: String) -> Response {
    (status, with_content_type("application/json", json + "\n")).into_response()
}

/// A response that may be neither cached nor taken for another type.
pub(super) fn with_content_type(content_type: &'static str, body: impl Into<Body>) -> Response {
    let headers = [
        (CONTENT_TYPE, content_type),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, body.into()).into_response()
}

/// Decodes a reply from protobuf.
pub(super) fn decode(
    descriptor: MessageDescriptor,
    message: Bytes,
) -> Result<DynamicMessage, Status> {
    let bug = |_| Error::from(ErrorKind::Bug("a reply does not match the proto")).into();
    DynamicMessage::decode(descriptor, message).map_err(bug)
}

pub(super) fn to_json(message: &DynamicMessage) -> Result<String, Status> {
    let bug = |_| Error::from(ErrorKind::Bug("a reply has no JSON form")).into();
    serde_json::to_string(message).map_err(bug)
}
