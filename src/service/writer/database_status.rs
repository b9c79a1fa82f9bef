//! Whether the database takes writes, as far as the writer knows.

use std::time::{Duration, Instant};

/// The wait between two tries at a failing database, unless a caller's job brings one on.
pub(super) const RETRY_INTERVAL: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(5);

/// After a failed lock or commit, the status goes through these in order, and back to `Working`. A
/// failed poll or a hung commit leaves memory right, and so goes straight to `Retrying`. Health
/// checks fail in all but `Working`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DatabaseStatus {
    Working,
    /// A lock, a commit or a recovery failed, and memory has yet to be rebuilt from the log.
    Failed,
    /// Memory is rebuilt, and reads are answered. Writes are refused for a while, because each
    /// one that fails costs another recovery.
    BackingOff {
        until: Instant,
    },
    /// Writes are tried again, and the first that commits makes the status `Working`.
    Retrying {
        /// When the writer sends a write of its own, since load balancers send no calls to a server
        /// that fails its health checks.
        probe_at: Instant,
    },
}

impl DatabaseStatus {
    pub fn is_working(self) -> bool {
        self == Self::Working
    }

    /// Backs off for three times as long as the recovery took, which leaves most time to reads.
    pub fn backing_off(recovery_time: Duration, now: Instant) -> Self {
        Self::BackingOff { until: now + MAX_BACKOFF.min(3 * recovery_time) }
    }

    pub fn retrying_from(start: Instant) -> Self {
        Self::Retrying { probe_at: start + RETRY_INTERVAL }
    }
}
