//! Everything that the service does differently when other replicas share its database.

use crate::store::Sharing;

impl Sharing {
    /// Whether a read must wait for a poll of the log, to see what other replicas acknowledged.
    pub(super) fn reads_wait_for_poll(self) -> bool {
        matches!(self, Self::Shared { .. })
    }

    /// Whether a decision counts only under the log's lock. The writer then decides nothing ahead
    /// of a commit, and even a refusal waits for the commit that proves that the lock was held.
    pub(super) fn decisions_need_lock(self) -> bool {
        matches!(self, Self::Shared { .. })
    }

    /// Whether other replicas may be judging the same clocks. They cannot know of a move that
    /// waits here, and they may have kept the service up while this one was away.
    pub(super) fn shares_clocks(self) -> bool {
        matches!(self, Self::Shared { .. })
    }

    /// Whether the whole service was down before this process started.
    pub(super) fn starts_after_outage(self) -> bool {
        match self {
            Self::Exclusive { .. } => true,
            Self::Shared { is_first_replica } => is_first_replica,
        }
    }

    /// How many events the derived rows may lag behind the log. Other replicas load games from
    /// those rows, so they must not lag at all there.
    pub(super) fn max_lag_events(self) -> usize {
        match self {
            Self::Exclusive { max_lag_events } => max_lag_events,
            Self::Shared { .. } => 0,
        }
    }

    /// The most commands that one class of jobs adds to a batch. A shared database takes longer
    /// over a row, and a move may have to wait for a batch of each replica.
    pub(super) fn max_batch_share(self) -> usize {
        match self {
            Self::Exclusive { .. } => 4096,
            Self::Shared { .. } => 1000,
        }
    }
}
