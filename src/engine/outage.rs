//! Time in which no move could have been taken, and which no thinking clock counts.

use std::time::Duration;

use super::time::Time;

/// An outage lasts this much longer than the service was away, so that players can reconnect.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Outage {
    pub start: Time,
    pub end: Time,
}

/// Every outage so far, in the order in which they were recorded.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outages(pub Vec<Outage>);

/// When a turn's clock began to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TurnStart {
    pub time: Time,
    /// How many outages came before. Their times cannot say, since the system clock may go back.
    pub outages: usize,
}

impl Outage {
    pub fn between(last_alive: Time, now: Time) -> Self {
        Self { start: last_alive.min(now), end: now.plus(GRACE) }
    }
}

impl Outages {
    /// A turn that begins within the last outage's grace is counted from its end.
    pub(super) fn start_turn(&self, now: Time) -> TurnStart {
        let grace = self.0.last().filter(|last| now.until(last.end) <= GRACE);
        TurnStart { time: grace.map_or(now, |last| last.end.max(now)), outages: self.0.len() }
    }

    /// The time that counts between the start of a turn and now.
    pub(super) fn counted(&self, start: TurnStart, now: Time) -> Duration {
        self.running(start).map(|(from, to)| from.until(to.min(now))).sum()
    }

    /// When this much time will have counted, unless another outage comes first.
    pub(super) fn deadline(&self, start: TurnStart, mut left: Duration) -> Time {
        let ends_in = |(from, to): (Time, Time)| {
            let deadline = from.plus(left);
            left = left.saturating_sub(from.until(to));
            (deadline <= to).then_some(deadline)
        };
        self.running(start).find_map(ends_in).unwrap_or(Time(i64::MAX))
    }

    /// The stretches between outages, from the start of a turn. The last has no end.
    fn running(&self, start: TurnStart) -> impl Iterator<Item = (Time, Time)> {
        let later = self.0.get(start.outages..).unwrap_or_default();
        let never = Outage { start: Time(i64::MAX), end: Time(i64::MAX) };
        later.iter().copied().chain([never]).scan(start.time, |from, outage| {
            let stretch = (*from, outage.start.max(*from));
            *from = outage.end.max(*from);
            Some(stretch)
        })
    }
}
