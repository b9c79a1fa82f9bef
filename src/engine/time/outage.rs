//! Time in which no move could have been taken, and which no thinking clock counts.

use std::{ops::Range, sync::Arc, time::Duration};

use super::Time;

/// An outage lasts this much longer than the service was away, so that players can reconnect.
const RECONNECT_DELAY: Duration = Duration::from_secs(5);
/// Copies of the list share its chunks, so a new outage copies at most this many.
const MAX_OUTAGES_PER_CHUNK: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Outage {
    pub start: Time,
    pub end: Time,
}

/// The outages so far, in the order in which they were recorded. The oldest may be forgotten.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outages {
    /// How many came before the first that is kept.
    forgotten: usize,
    /// All but the last are full.
    chunks: Vec<Arc<Vec<OutageWithTotals>>>,
}

/// An outage with running totals, by which a long turn passes over many in one search.
#[derive(Clone, Copy, Debug)]
struct OutageWithTotals {
    outage: Outage,
    /// The sum of the gaps between all outages up to this one.
    uptime: Duration,
    /// How often so far an outage has ended before the one before it, as when the system clock went
    /// back. Only outages of one era can be searched by their ends.
    sorted_run: u32,
}

/// When a turn's clock began to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TurnStart {
    pub time: Time,
    /// How many outages came before. Their times cannot say, since the system clock may go back.
    pub outages_before: usize,
}

impl Outage {
    pub fn between(last_alive: Time, now: Time) -> Self {
        Self { start: last_alive.min(now), end: now.plus(RECONNECT_DELAY) }
    }
}

impl Outages {
    pub const NONE: Self = Self::after(0);

    /// A list that is still to get all outages but this many first ones.
    pub const fn after(forgotten: usize) -> Self {
        Self { forgotten, chunks: Vec::new() }
    }

    /// With those that are forgotten.
    pub fn len(&self) -> usize {
        self.forgotten + self.kept()
    }

    pub fn kept(&self) -> usize {
        let Some((last, full)) = self.chunks.split_last() else { return 0 };
        full.len() * MAX_OUTAGES_PER_CHUNK + last.len()
    }

    pub fn get(&self, index: usize) -> Option<Outage> {
        (self.forgotten..self.len()).contains(&index).then(|| self.at(index).outage)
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

    /// Frees the memory of up to this many first outages, but never of the last.
    pub fn forget(&mut self, count: usize) {
        let count = count.min(self.len().saturating_sub(1));
        let chunks = count.saturating_sub(self.forgotten) / MAX_OUTAGES_PER_CHUNK;
        self.chunks.drain(..chunks);
        self.forgotten += chunks * MAX_OUTAGES_PER_CHUNK;
    }

    /// An outage that earns no time to reconnect, and takes none away.
    pub fn stall(&self, start: Time, now: Time) -> Outage {
        Outage { start: start.min(now), end: self.start_turn(now).time }
    }

    /// A turn that begins within the last outage's grace is counted from its end.
    pub(in crate::engine) fn start_turn(&self, now: Time) -> TurnStart {
        let grace = self.last().filter(|last| now.until(last.end) <= RECONNECT_DELAY);
        TurnStart { time: grace.map_or(now, |last| last.end.max(now)), outages_before: self.len() }
    }

    /// The time that counts between the start of a turn and now.
    pub(in crate::engine) fn charged_time(&self, start: TurnStart, now: Time) -> Duration {
        let (_, counted) = self.run_clock(start, now, Duration::MAX);
        counted
    }

    /// When this much time will have counted, unless another outage comes first.
    pub(in crate::engine) fn deadline(&self, start: TurnStart, allowance: Duration) -> Time {
        let (deadline, _) = self.run_clock(start, Time(i64::MAX), allowance);
        deadline
    }

    /// Runs a turn's clock until `stop`, or until it has counted `most`. Returns when it stopped,
    /// and what it counted.
    fn run_clock(&self, start: TurnStart, stop: Time, most: Duration) -> (Time, Duration) {
        let mut later = start.outages_before.max(self.forgotten)..self.len();
        let mut from = start.time;
        // A turn is never charged for a time whose outages are forgotten.
        if start.outages_before < self.forgotten
            && let Some(first) = self.get(self.forgotten)
        {
            from = from.max(first.start);
        }
        let mut left = most;
        loop {
            let next = (!later.is_empty()).then(|| self.at(later.start));
            let to = next.map_or(stop, |next| next.outage.start.min(stop));
            if from.until(to) >= left {
                return (from.plus(left), most);
            }
            left -= from.until(to);
            let Some(next) = next.filter(|_| from < stop) else {
                return (stop, most - left);
            };
            let sorted_run = later.start
                ..self.partition_point(later.clone(), |it| it.sorted_run == next.sorted_run);
            later.start = self.partition_point(sorted_run.clone(), |it| it.outage.end <= from);
            if later.start == sorted_run.start {
                let is_passed =
                    |it: &OutageWithTotals| it.outage.end <= stop && it.uptime_since(next) < left;
                later.start =
                    self.partition_point(sorted_run.clone(), is_passed).max(sorted_run.start + 1);
                let last_passed = self.at(later.start - 1);
                left -= last_passed.uptime_since(next);
                from = last_passed.outage.end;
            }
        }
    }

    /// A binary search for the first index in `range` whose outage fails `holds`.
    fn partition_point(
        &self,
        mut range: Range<usize>,
        holds: impl Fn(&OutageWithTotals) -> bool,
    ) -> usize {
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            if holds(self.at(middle)) {
                range.start = middle + 1;
            } else {
                range.end = middle;
            }
        }
        range.start
    }

    /// The outage must be kept.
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
        outages.into_iter().for_each(|outage| self.push(outage));
    }
}

impl OutageWithTotals {
    /// The time that counts between an earlier outage of its era and this one.
    fn uptime_since(&self, earlier: &Self) -> Duration {
        self.uptime.saturating_sub(earlier.uptime)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The microseconds that count, found one by one.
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
            let counting = || charged_micros(&list[turn.outages_before..], turn.time.0);
            let now = random.i64(-20..160);
            let counted = counting().take_while(|&time| time < now).count() as u64;
            assert_eq!(outages.charged_time(turn, Time(now)), Duration::from_micros(counted));
            let allowance = random.u64(1..100);
            let deadline = counting().nth(allowance as usize - 1).unwrap() + 1;
            assert_eq!(outages.deadline(turn, Duration::from_micros(allowance)), Time(deadline));
        }
    }

    /// Every second microsecond is an outage.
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
        assert_eq!((recent.len(), recent.kept()), (5000, 5000 - 2048));
        let turn = |outages| TurnStart { time: Time(2 * outages as i64), outages_before: outages };
        let allowance = Duration::from_micros(1500);
        assert_eq!(recent.deadline(turn(3000), allowance), Time(9000));
        assert_eq!(all.deadline(turn(1000), allowance), Time(5000));
        assert_eq!(recent.deadline(turn(1000), allowance), Time(2 * 2048 + 3000));
        recent.forget(usize::MAX);
        assert_eq!((recent.kept(), recent.last()), (5000 - 4096, all.last()));
    }
}
