//! What the rules are told about time.

use super::{Time, outage::Outages};

/// What the rules are told about time.
#[derive(Clone, Copy)]
pub(crate) struct TimeContext<'a> {
    /// A command is judged, and its player charged, as of this time.
    pub now: Time,
    /// The next turn begins no earlier. It is later than `now` for a command that had to wait.
    pub decided_at: Time,
    pub outages: &'a Outages,
}

impl<'a> TimeContext<'a> {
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
    /// With no outage behind it.
    pub fn at(now: Time) -> Self {
        static NONE: Outages = Outages::NONE;
        Self::new(now, &NONE)
    }
}
