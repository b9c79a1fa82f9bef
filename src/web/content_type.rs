//! The content types of a call over plain HTTP.
//!
//! A browser must ask before it sends any of these to another site, and a form cannot send them.

use axum::http::{HeaderMap, header::CONTENT_TYPE};
use prost_reflect::MethodDescriptor;

const JSON: ContentType =
    ContentType { name: "application/json", format: MessageFormat::Json, is_framed: false };
const PROTO: ContentType =
    ContentType { name: "application/proto", format: MessageFormat::Proto, is_framed: false };
const STREAM_JSON: ContentType =
    ContentType { name: "application/connect+json", format: MessageFormat::Json, is_framed: true };
const STREAM_PROTO: ContentType = ContentType {
    name: "application/connect+proto",
    format: MessageFormat::Proto,
    is_framed: true,
};
const ALL: [ContentType; 4] = [JSON, PROTO, STREAM_JSON, STREAM_PROTO];

/// A `Content-Type` that the gateway takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ContentType {
    pub name: &'static str,
    pub format: MessageFormat,
    /// Whether each message has its flags and its length before it, as in Connect's streams.
    pub is_framed: bool,
}

/// How a single message is encoded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MessageFormat {
    Json,
    Proto,
}

impl ContentType {
    /// The request's content type, if it is one of ours. Parameters such as `charset` are ignored.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let media_type = headers.get(CONTENT_TYPE)?.to_str().ok()?.split(';').next()?.trim();
        ALL.into_iter().find(|content_type| content_type.name.eq_ignore_ascii_case(media_type))
    }

    /// The request's content type, if it suits this kind of RPC. The error lists the types that do.
    pub fn for_call(headers: &HeaderMap, method: &MethodDescriptor) -> Result<Self, String> {
        let suitable: &[Self] = if method.is_client_streaming() {
            &[STREAM_PROTO]
        } else if method.is_server_streaming() {
            &[JSON, STREAM_PROTO, STREAM_JSON]
        } else {
            &[JSON, PROTO]
        };
        Self::of(headers).filter(|given| suitable.contains(given)).ok_or_else(|| {
            let names = Vec::from_iter(suitable.iter().map(|content_type| content_type.name));
            format!("must be {}", names.join(" or "))
        })
    }

    /// Whether only Connect clients send this type. The JSON API shares plain JSON with them.
    pub fn is_connect_only(self) -> bool {
        self != JSON
    }
}
