//! Time as an input to the rules: instants, clocks and outages. Never reads the system clock.

mod clocks;
mod context;
mod outage;

use std::time::Duration;

pub(super) use clocks::TurnEnd;
pub(crate) use clocks::{Clocks, TimeControl};
pub(crate) use context::TimeContext;
pub(crate) use outage::{Outage, Outages, TurnStart};

/// An instant, in microseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Time(pub i64);

impl Time {
    pub fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(micros(duration)))
    }

    pub fn minus(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(micros(duration)))
    }

    /// The time from this instant to `later`, or zero if that is not later.
    pub fn until(self, later: Self) -> Duration {
        Duration::from_micros(u64::try_from(later.0.saturating_sub(self.0)).unwrap_or(0))
    }
}

fn micros(duration: Duration) -> i64 {
    i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)
}
