//! What a port allows its connections.

use std::time::Duration;

/// How long to wait for a connection's first bytes, a TLS handshake, or a request's headers.
pub(super) const HEADER_TIMEOUT: Duration = Duration::from_secs(20);

/// The limits of one port.
#[derive(Clone, Copy)]
pub(crate) struct PortLimits {
    pub max_connections: usize,
    /// The memory budget for unfinished, unread and unauthenticated calls, as `fairness` counts
    /// them.
    pub memory_budget_bytes: usize,
    /// How many calls one HTTP/2 connection may have open at once.
    pub max_streams: u32,
    /// A silent peer is pinged after this long, and dropped after as long again.
    pub keepalive: Duration,
    /// How long a request's body may take to arrive.
    pub request_timeout: Duration,
}

impl PortLimits {
    /// [`HEADER_TIMEOUT`], or the request timeout if that is shorter.
    pub(super) fn header_timeout(&self) -> Duration {
        HEADER_TIMEOUT.min(self.request_timeout)
    }
}
