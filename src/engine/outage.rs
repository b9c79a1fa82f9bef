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
pub(crate) struct Outages(Vec<Tallied>);

/// An outage with running totals, by which a long turn passes over many in one search.
#[derive(Clone, Copy, Debug)]
struct Tallied {
    outage: Outage,
    /// The sum of the gaps between all outages up to this one.
    uptime: Duration,
    /// How often so far an outage has ended before the one before it, as when the system clock went
    /// back. Only outages of one era can be searched by their ends.
    era: u32,
}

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
    pub const NONE: Self = Self(Vec::new());

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, index: usize) -> Option<Outage> {
        self.0.get(index).map(|found| found.outage)
    }

    pub fn last(&self) -> Option<Outage> {
        self.0.last().map(|last| last.outage)
    }

    pub fn push(&mut self, outage: Outage) {
        let mut tallied = Tallied { outage, uptime: Duration::ZERO, era: 0 };
        if let Some(last) = self.0.last() {
            tallied.uptime = last.uptime.saturating_add(last.outage.end.until(outage.start));
            tallied.era = last.era + u32::from(outage.end < last.outage.end);
        }
        self.0.push(tallied);
    }

    /// An outage that earns no time to reconnect, and takes none away.
    pub fn stall(&self, start: Time, now: Time) -> Outage {
        Outage { start: start.min(now), end: self.start_turn(now).time }
    }

    /// A turn that begins within the last outage's grace is counted from its end.
    pub(super) fn start_turn(&self, now: Time) -> TurnStart {
        let grace = self.last().filter(|last| now.until(last.end) <= GRACE);
        TurnStart { time: grace.map_or(now, |last| last.end.max(now)), outages: self.0.len() }
    }

    /// The time that counts between the start of a turn and now.
    pub(super) fn counted(&self, start: TurnStart, now: Time) -> Duration {
        let (_, counted) = self.run_clock(start, now, Duration::MAX);
        counted
    }

    /// When this much time will have counted, unless another outage comes first.
    pub(super) fn deadline(&self, start: TurnStart, allowance: Duration) -> Time {
        let (deadline, _) = self.run_clock(start, Time(i64::MAX), allowance);
        deadline
    }

    /// Runs a turn's clock until `stop`, or until it has counted `most`. Returns when it stopped,
    /// and what it counted.
    fn run_clock(&self, start: TurnStart, stop: Time, most: Duration) -> (Time, Duration) {
        let mut later = self.0.get(start.outages..).unwrap_or_default();
        let mut from = start.time;
        let mut left = most;
        loop {
            let to = later.first().map_or(stop, |next| next.outage.start.min(stop));
            if from.until(to) >= left {
                return (from.plus(left), most);
            }
            left -= from.until(to);
            let Some(next) = later.first().filter(|_| from < stop) else {
                return (stop, most - left);
            };
            let era = &later[..later.partition_point(|it| it.era == next.era)];
            let mut passed = era.partition_point(|it| it.outage.end <= from);
            if passed == 0 {
                let is_passed = |it: &Tallied| it.outage.end <= stop && it.since(next) < left;
                passed = era.partition_point(is_passed).max(1);
                left -= era[passed - 1].since(next);
                from = era[passed - 1].outage.end;
            }
            later = &later[passed..];
        }
    }
}

impl Extend<Outage> for Outages {
    fn extend<I: IntoIterator<Item = Outage>>(&mut self, outages: I) {
        outages.into_iter().for_each(|outage| self.push(outage));
    }
}

impl Tallied {
    /// The time that counts between an earlier outage of its era and this one.
    fn since(&self, earlier: &Self) -> Duration {
        self.uptime.saturating_sub(earlier.uptime)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The microseconds that count, found one by one.
    fn counting(outages: &[Outage], start: i64) -> impl Iterator<Item = i64> {
        let mut later = outages.iter().peekable();
        let mut next = start;
        std::iter::from_fn(move || {
            while let Some(outage) = later.next_if(|outage| outage.start.0 <= next) {
                next = next.max(outage.end.0);
            }
            next += 1;
            Some(next - 1)
        })
    }

    #[test]
    fn the_totals_give_what_a_walk_through_every_microsecond_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut start = 0;
            let any_outage = |_| {
                start += if random.u8(..10) == 0 { random.i64(-40..0) } else { random.i64(0..12) };
                Outage { start: Time(start), end: Time(start + random.i64(0..8)) }
            };
            let list = Vec::from_iter((0..24).map(any_outage));
            let mut outages = Outages::default();
            outages.extend(list.iter().copied());

            let turn = TurnStart { time: Time(random.i64(-20..80)), outages: random.usize(..=24) };
            let counting = || counting(&list[turn.outages..], turn.time.0);
            let now = random.i64(-20..160);
            let counted = counting().take_while(|&time| time < now).count() as u64;
            assert_eq!(outages.counted(turn, Time(now)), Duration::from_micros(counted));
            let allowance = random.u64(1..100);
            let deadline = counting().nth(allowance as usize - 1).unwrap() + 1;
            assert_eq!(outages.deadline(turn, Duration::from_micros(allowance)), Time(deadline));
        }
    }
}
