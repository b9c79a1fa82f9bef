//! What the rules are told about time.

use super::{Time, outage::Outages};

/// The times and the outages under which a command is judged.
#[derive(Clone, Copy)]
pub(crate) struct TimeContext<'a> {
    /// The time as of which the command is judged, and its player charged.
    pub now: Time,
    /// The time before which the next turn cannot begin. It is later than `now` if the command had
    /// to wait.
    pub decided_at: Time,
    pub outages: &'a Outages,
}

impl<'a> TimeContext<'a> {
    /// The context of a command that did not wait.
    pub fn new(now: Time, outages: &'a Outages) -> Self {
        Self { now, decided_at: now, outages }
    }

    /// Moves `now` up to `earliest`, so that a system clock that goes back cannot reorder events.
    #[inline(always)]
    pub(in crate::engine) fn not_before(self, earliest: Time) -> Self {
        Self { now: self.now.max(earliest), ..self }
    }
}

impl TimeContext<'static> {
    /// The context of a command that did not wait, in a service that has had no outage.
    pub fn at(now: Time) -> Self {
        static NONE: Outages = Outages::NONE;
        Self::new(now, &NONE)
    }
}
