//! Outages: times in which the service could take no move, and which no player's clock counts.

use std::{ops::Range, sync::Arc, time::Duration};

use super::Time;

/// The grace period: an outage lasts this much longer than the service was down, so that players
/// can reconnect.
const RECONNECT_DELAY: Duration = Duration::from_secs(5);
/// Copies of the list share its chunks, so a new outage copies at most this many.
const MAX_OUTAGES_PER_CHUNK: usize = 1024;

/// A time that no player's clock counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Outage {
    pub start: Time,
    pub end: Time,
}

/// The outages so far, in the order in which they were recorded. The oldest may be forgotten.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outages {
    /// How many outages came before the first one that is kept.
    forgotten: usize,
    /// The outages that are kept. Every chunk but the last is full.
    chunks: Vec<Arc<Vec<OutageWithTotals>>>,
}

/// When a turn's clock began to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TurnStart {
    pub time: Time,
    /// How many outages came before the turn. Their times cannot tell, since the system clock may
    /// go back.
    pub outages_before: usize,
}

/// An outage with running totals, which let one binary search skip many outages in a long turn.
#[derive(Clone, Copy, Debug)]
struct OutageWithTotals {
    outage: Outage,
    /// The sum of the gaps between all outages up to this one.
    uptime: Duration,
    /// The number of the run that this outage is in. Within a run, the outages are sorted by their
    /// ends, and can be searched by them. A new run begins when the system clock has gone back.
    sorted_run: u32,
}

/// Where a turn's clock stopped, and how much it had charged by then.
struct ClockReading {
    time: Time,
    charged: Duration,
}

impl Outage {
    /// The outage of a service that was down from `last_alive` to `now`, with its grace period.
    pub fn for_downtime(last_alive: Time, now: Time) -> Self {
        Self { start: last_alive.min(now), end: now.plus(RECONNECT_DELAY) }
    }
}

impl Outages {
    pub const NONE: Self = Self::after_forgotten(0);

    /// An empty list that goes on after this many forgotten outages.
    pub const fn after_forgotten(forgotten: usize) -> Self {
        Self { forgotten, chunks: Vec::new() }
    }

    /// The number of all outages so far, including the forgotten ones.
    pub fn len(&self) -> usize {
        self.forgotten + self.kept_len()
    }

    /// The number of outages that are still in memory.
    pub fn kept_len(&self) -> usize {
        let Some((last, full)) = self.chunks.split_last() else { return 0 };
        full.len() * MAX_OUTAGES_PER_CHUNK + last.len()
    }

    /// The outage with this index among all, unless it is forgotten.
    pub fn get(&self, index: usize) -> Option<Outage> {
        let is_kept = (self.forgotten..self.len()).contains(&index);
        if is_kept { Some(self.at(index).outage) } else { None }
    }

    pub fn last(&self) -> Option<Outage> {
        self.last_with_totals().map(|last| last.outage)
    }

    pub fn push(&mut self, outage: Outage) {
        let mut with_totals = OutageWithTotals { outage, uptime: Duration::ZERO, sorted_run: 0 };
        if let Some(last) = self.last_with_totals() {
            with_totals.uptime = last.uptime.saturating_add(last.outage.end.until(outage.start));
            with_totals.sorted_run = last.sorted_run + u32::from(outage.end < last.outage.end);
        }
        match self.chunks.last_mut().filter(|chunk| chunk.len() < MAX_OUTAGES_PER_CHUNK) {
            Some(chunk) => Arc::make_mut(chunk).push(with_totals),
            None => self.chunks.push(Arc::new(vec![with_totals])),
        }
    }

    /// Frees up to `count` of the oldest outages, in whole chunks. The last outage always stays.
    pub fn forget(&mut self, count: usize) {
        let count = count.min(self.len().saturating_sub(1));
        let chunks = count.saturating_sub(self.forgotten) / MAX_OUTAGES_PER_CHUNK;
        self.chunks.drain(..chunks);
        self.forgotten += chunks * MAX_OUTAGES_PER_CHUNK;
    }

    /// The outage for a stall, in which the service was up but took no moves. It adds no grace
    /// period, and does not shorten one that is running.
    pub fn outage_for_stall(&self, start: Time, now: Time) -> Outage {
        Outage { start: start.min(now), end: self.start_turn(now).time }
    }

    /// The start of a turn that begins now. Within the last outage's grace period, its clock starts
    /// at the end of that period.
    pub(in crate::engine) fn start_turn(&self, now: Time) -> TurnStart {
        let time = match self.last() {
            Some(last) if now.until(last.end) <= RECONNECT_DELAY => last.end.max(now),
            _ => now,
        };
        TurnStart { time, outages_before: self.len() }
    }

    /// The time from the start of a turn to `now`, less the outages.
    pub(super) fn charged_time(&self, start: TurnStart, now: Time) -> Duration {
        self.run_clock(start, now, Duration::MAX).charged
    }

    /// When a turn will have been charged `allowance`, unless another outage comes first.
    pub(super) fn deadline(&self, start: TurnStart, allowance: Duration) -> Time {
        self.run_clock(start, Time(i64::MAX), allowance).time
    }

    /// Runs a turn's clock until `stop`, or until it has charged `max_charge`.
    fn run_clock(&self, start: TurnStart, stop: Time, max_charge: Duration) -> ClockReading {
        let mut ahead = start.outages_before.max(self.forgotten)..self.len();
        let mut from = start.time;
        // A turn is never charged for a time whose outages are forgotten.
        if start.outages_before < self.forgotten
            && let Some(first) = self.get(self.forgotten)
        {
            from = from.max(first.start);
        }
        let mut remaining = max_charge;
        loop {
            // Charge the uptime before the next outage.
            let next = if ahead.is_empty() { None } else { Some(self.at(ahead.start)) };
            let to = next.map_or(stop, |next| next.outage.start.min(stop));
            if from.until(to) >= remaining {
                return ClockReading { time: from.plus(remaining), charged: max_charge };
            }
            remaining -= from.until(to);
            let next = match next {
                Some(next) if from < stop => next,
                _ => return ClockReading { time: stop, charged: max_charge - remaining },
            };

            // Drop the outages of this sorted run that were over before `from`.
            let run_end =
                self.partition_point(ahead.clone(), |later| later.sorted_run == next.sorted_run);
            let run = ahead.start..run_end;
            ahead.start = self.partition_point(run.clone(), |later| later.outage.end <= from);
            if ahead.start > run.start {
                continue;
            }

            // Skip `next`, and all later outages of the run that the clock outlasts.
            let is_outlasted = |later: &OutageWithTotals| {
                later.outage.end <= stop && later.uptime_since(next) < remaining
            };
            ahead.start = self.partition_point(run.clone(), is_outlasted).max(run.start + 1);
            let last_skipped = self.at(ahead.start - 1);
            remaining -= last_skipped.uptime_since(next);
            from = last_skipped.outage.end;
        }
    }

    /// A binary search for the first index in `range` whose outage fails `predicate`.
    fn partition_point(
        &self,
        mut range: Range<usize>,
        predicate: impl Fn(&OutageWithTotals) -> bool,
    ) -> usize {
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            if predicate(self.at(middle)) {
                range.start = middle + 1;
            } else {
                range.end = middle;
            }
        }
        range.start
    }

    /// The outage with this index, which must not be forgotten.
    fn at(&self, index: usize) -> &OutageWithTotals {
        let index = index - self.forgotten;
        &self.chunks[index / MAX_OUTAGES_PER_CHUNK][index % MAX_OUTAGES_PER_CHUNK]
    }

    fn last_with_totals(&self) -> Option<&OutageWithTotals> {
        self.chunks.last()?.last()
    }
}

impl Extend<Outage> for Outages {
    fn extend<I: IntoIterator<Item = Outage>>(&mut self, outages: I) {
        for outage in outages {
            self.push(outage);
        }
    }
}

impl OutageWithTotals {
    /// The uptime between an earlier outage of the same sorted run and this one.
    fn uptime_since(&self, earlier: &Self) -> Duration {
        self.uptime.saturating_sub(earlier.uptime)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The microseconds that a clock charges, found one by one.
    fn charged_micros(outages: &[Outage], start: i64) -> impl Iterator<Item = i64> {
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

            let turn =
                TurnStart { time: Time(random.i64(-20..80)), outages_before: random.usize(..=24) };
            let charged = || charged_micros(&list[turn.outages_before..], turn.time.0);
            let now = random.i64(-20..160);
            let expected = charged().take_while(|&time| time < now).count() as u64;
            assert_eq!(outages.charged_time(turn, Time(now)), Duration::from_micros(expected));
            let allowance = random.u64(1..100);
            let deadline = charged().nth(allowance as usize - 1).unwrap() + 1;
            assert_eq!(outages.deadline(turn, Duration::from_micros(allowance)), Time(deadline));
        }
    }

    /// Outages that take up every second microsecond.
    fn alternating_outages(count: i64) -> Outages {
        let mut outages = Outages::default();
        outages.extend((0..count).map(|n| Outage { start: Time(2 * n), end: Time(2 * n + 1) }));
        outages
    }

    #[test]
    fn a_new_outage_copies_no_more_of_a_long_list_than_of_a_short_one() {
        let bytes_to_add_one = |count| {
            let outages = alternating_outages(count);
            let add = || outages.clone().push(Outage { start: Time(0), end: Time(0) });
            allocation_counter::measure(add).bytes_total
        };
        assert!(bytes_to_add_one(100 * 1024 + 500) < 2 * bytes_to_add_one(500));
    }

    #[test]
    fn forgetting_changes_no_later_turn_and_never_charges_an_earlier_one_more() {
        let all = alternating_outages(5000);
        let mut recent = all.clone();
        recent.forget(3000);
        assert_eq!((recent.len(), recent.kept_len()), (5000, 5000 - 2048));
        let turn = |outages| TurnStart { time: Time(2 * outages as i64), outages_before: outages };
        let allowance = Duration::from_micros(1500);
        assert_eq!(recent.deadline(turn(3000), allowance), Time(9000));
        assert_eq!(all.deadline(turn(1000), allowance), Time(5000));
        assert_eq!(recent.deadline(turn(1000), allowance), Time(2 * 2048 + 3000));
        recent.forget(usize::MAX);
        assert_eq!((recent.kept_len(), recent.last()), (5000 - 4096, all.last()));
    }
}
