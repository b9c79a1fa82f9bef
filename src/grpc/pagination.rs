//! Pages of a list: how much one holds, and the token that leads to the next.

use prost::Message;

use crate::{engine::InvalidField, log::Position, proto::ListGamesRequest, service::Result};

/// With room left for the token.
const MAX_PAGE_BYTES: usize = (1 << 20) - 32;
/// An item's tag and length.
const ITEM_OVERHEAD_BYTES: usize = 4;

#[derive(Default)]
pub(super) struct ReplyPage<T> {
    pub items: Vec<T>,
    bytes: usize,
}

impl<T: Message> ReplyPage<T> {
    /// Returns whether the item fits.
    pub fn try_push(&mut self, item: T) -> bool {
        self.bytes += item.encoded_len() + ITEM_OVERHEAD_BYTES;
        let fits = self.bytes <= MAX_PAGE_BYTES;
        if fits {
            self.items.push(item);
        }
        fits
    }
}

/// A game's key, and a checksum that ties it to the filter.
pub(super) fn token(before: Position, request: &ListGamesRequest) -> String {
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
pub(super) fn read_token(request: &ListGamesRequest) -> Result<Position> {
    let given = &request.page_token;
    if given.is_empty() {
        return Ok(Position(i64::MAX));
    }
    let before = given.get(8..).and_then(|key| i64::from_str_radix(key, 16).ok()).map(Position);
    before.filter(|&before| token(before, request) == *given).ok_or_else(|| {
        let problem =
            "must be the next_page_token of a call with the same status, user_id and labels";
        InvalidField::new("page_token", problem).into()
    })
}
