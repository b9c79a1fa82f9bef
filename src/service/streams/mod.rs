//! Streams of events.

pub(super) mod feed;
mod rounds;
pub(super) mod watch;
