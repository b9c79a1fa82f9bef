//! What a port allows its connections.

use std::time::Duration;

/// For a connection's first bytes, for a TLS handshake, and for a request's headers.
pub(super) const HEADER_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub max_connections: usize,
    /// For unfinished, unread and unauthenticated calls, as `fairness` counts them.
    pub max_held_bytes: usize,
    pub max_streams: u32,
    /// A silent peer is pinged after this long, and dropped after as long again.
    pub keepalive: Duration,
    pub request_timeout: Duration,
}

impl Limits {
    pub(super) fn header_timeout(&self) -> Duration {
        HEADER_TIMEOUT.min(self.request_timeout)
    }
}
