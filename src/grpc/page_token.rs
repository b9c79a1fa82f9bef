//! Page tokens of `ListGames`: a game's key, and a checksum that ties it to the filter.

use super::proto::ListGamesRequest;
use crate::{engine::InvalidField, log::Position, service::Result};

pub(super) fn encode(before: Position, request: &ListGamesRequest) -> String {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&before.0.to_le_bytes());
    hasher.update(&request.status.to_le_bytes());
    hasher.update(request.user_id().as_bytes());
    for text in request.labels.iter().flat_map(<[_; 2]>::from) {
        hasher.update(&[0xFF]);
        hasher.update(text.as_bytes());
    }
    format!("{:08x}{:x}", hasher.finalize(), before.0)
}

/// The page holds games created before this position.
pub(super) fn decode(request: &ListGamesRequest) -> Result<Position> {
    let token = &request.page_token;
    if token.is_empty() {
        return Ok(Position(i64::MAX));
    }
    let before = token.get(8..).and_then(|key| i64::from_str_radix(key, 16).ok()).map(Position);
    before.filter(|&before| encode(before, request) == *token).ok_or_else(|| {
        let problem =
            "must be the next_page_token of a call with the same status, user_id and labels";
        InvalidField::new("page_token", problem).into()
    })
}
