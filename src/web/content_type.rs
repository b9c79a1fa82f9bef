//! The content types of a call over plain HTTP.
//!
//! A browser must ask before it sends any of these to another site, and a form cannot send them.

use axum::http::{HeaderMap, header::CONTENT_TYPE};

const JSON: ContentType =
    ContentType { name: "application/json", format: MessageFormat::Json, is_framed: false };
const ALL: [ContentType; 4] = [
    JSON,
    ContentType { name: "application/proto", format: MessageFormat::Proto, is_framed: false },
    ContentType { name: "application/connect+json", format: MessageFormat::Json, is_framed: true },
    ContentType {
        name: "application/connect+proto",
        format: MessageFormat::Proto,
        is_framed: true,
    },
];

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
    pub fn for_call(headers: &HeaderMap, is_stream: bool) -> Result<Self, &'static str> {
        let suits =
            |content_type: &Self| *content_type == JSON || content_type.is_framed == is_stream;
        Self::of(headers).filter(suits).ok_or(if is_stream {
            "must be application/json, application/connect+proto or application/connect+json"
        } else {
            "must be application/json or application/proto"
        })
    }

    /// Whether only Connect clients send this type. The JSON API shares plain JSON with them.
    pub fn is_connect_only(self) -> bool {
        self != JSON
    }
}
