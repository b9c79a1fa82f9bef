//! The content types of a call over plain HTTP.
//!
//! A browser must ask before it sends any of these to another site, and a form cannot send them.

use axum::http::{HeaderMap, header::CONTENT_TYPE};

const JSON: Content = Content { name: "application/json", codec: Codec::Json, is_enveloped: false };
const ALL: [Content; 4] = [
    JSON,
    Content { name: "application/proto", codec: Codec::Proto, is_enveloped: false },
    Content { name: "application/connect+json", codec: Codec::Json, is_enveloped: true },
    Content { name: "application/connect+proto", codec: Codec::Proto, is_enveloped: true },
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Content {
    pub name: &'static str,
    pub codec: Codec,
    /// Each message has its flags and its length before it, as in Connect's streams.
    pub is_enveloped: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Codec {
    Json,
    Proto,
}

impl Content {
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let essence = headers.get(CONTENT_TYPE)?.to_str().ok()?.split(';').next()?.trim();
        ALL.into_iter().find(|content| content.name.eq_ignore_ascii_case(essence))
    }

    /// The error says which types the call takes.
    pub fn for_call(headers: &HeaderMap, is_stream: bool) -> Result<Self, &'static str> {
        let suits = |content: &Self| *content == JSON || content.is_enveloped == is_stream;
        Self::of(headers).filter(suits).ok_or(if is_stream {
            "must be application/json, application/connect+proto or application/connect+json"
        } else {
            "must be application/json or application/proto"
        })
    }

    pub fn is_only_connects(self) -> bool {
        self != JSON
    }
}
