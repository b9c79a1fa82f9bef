//! Pages of a list: how much one holds, and the token that leads to the next.

use prost::Message;

use crate::{engine::InvalidField, log::Position, proto::ListGamesRequest, service::Result};

/// The limit on a page's items: 1 MiB for the reply, less the size of the page token.
const MAX_PAGE_BYTES: usize = (1 << 20) - 32;
/// The protobuf tag and length before each item.
const ITEM_OVERHEAD_BYTES: usize = 4;

/// The items of one reply, up to a limit on their encoded size.
#[derive(Default)]
pub(super) struct ReplyPage<T> {
    pub items: Vec<T>,
    bytes: usize,
}

impl<T: Message> ReplyPage<T> {
    /// Adds an item if it fits, and returns whether it did. After one that does not fit, none does.
    pub fn try_push(&mut self, item: T) -> bool {
        self.bytes += item.encoded_len() + ITEM_OVERHEAD_BYTES;
        let fits = self.bytes <= MAX_PAGE_BYTES;
        if fits {
            self.items.push(item);
        }
        fits
    }
}

/// Makes the token of the page of games that were created before a position. It holds a checksum
/// that ties it to the request's filter, and then the position.
pub(super) fn page_token(before: Position, request: &ListGamesRequest) -> String {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&before.0.to_le_bytes());
    hasher.update(&request.status.to_le_bytes());
    hasher.update(request.user_id().as_bytes());
    for text in request.labels.iter().flat_map(<[_; 2]>::from) {
        hasher.update(&[0xFF]);
        hasher.update(text.as_bytes());
    }
    // These filters add nothing to the checksum while they are unset.
    let other_filters = ListGamesRequest {
        on_turn: request.on_turn,
        opponent_user_id: request.opponent_user_id.clone(),
        finished: request.finished,
        created_after: request.created_after,
        created_before: request.created_before,
        ..ListGamesRequest::default()
    };
    hasher.update(&other_filters.encode_to_vec());
    format!("{:08x}{:x}", hasher.finalize(), before.0)
}

/// Reads a request's page token. The page holds the games created before the returned position.
pub(super) fn parse_page_token(request: &ListGamesRequest) -> Result<Position> {
    let given = &request.page_token;
    if given.is_empty() {
        return Ok(Position(i64::MAX));
    }
    let position = given.get(8..).and_then(|hex| i64::from_str_radix(hex, 16).ok()).map(Position);
    if let Some(before) = position
        && page_token(before, request) == *given
    {
        return Ok(before);
    }
    let problem = "must be the next_page_token of a call with the same filters";
    Err(InvalidField::new("page_token", problem).into())
}
