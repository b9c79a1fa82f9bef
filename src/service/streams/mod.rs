//! The two streams, `WatchGame` and `WatchEvents`.
//!
//! A stream subscribes to the live feed, reads the store up to its end, and then takes live events.
//! If it falls out of the feed, it goes back to the store. Its cursor drops what it gets twice.

mod cursors;
mod feed;
mod rounds;
mod source;
mod watch_events;
mod watch_game;

pub(super) use cursors::FeedCursors;
pub(super) use feed::{Feed, FeedMessage};
pub(crate) use watch_events::{FeedFilter, LogStreamItem};
pub(crate) use watch_game::GameStreamItem;
