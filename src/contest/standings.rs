//! A match's table, and what it says about the entrants' strength. It does no I/O.

use std::{
    collections::{BTreeMap, HashSet},
    mem,
};

use super::{
    result::{EntrantScore, GameResult},
    schedule::{Pairing, Schedule},
    statistics::{EloEstimate, Sprt},
};

/// After this many pairs in a row that repeat earlier ones, a test can learn no more, and stops.
const MAX_REPEATED_PAIRS: usize = 10;

/// The results that count so far, and their totals.
pub(crate) struct Standings<'a> {
    schedule: &'a Schedule,
    /// The results, by their pairings' numbers.
    results: BTreeMap<usize, GameResult>,
    /// The totals, in the order of entry.
    scores: Vec<EntrantScore>,
    distinct_games: HashSet<u64>,
    sprt: Option<Sprt>,
    distinct_pairs: HashSet<[u64; 2]>,
    /// How many of the test's last pairs, in a row, repeated earlier ones.
    repeated_pairs: usize,
}

impl<'a> Standings<'a> {
    /// The standings before any game.
    pub fn new(schedule: &'a Schedule) -> Self {
        let names = schedule.entrants.iter().map(|entrant| entrant.name.clone());
        Self {
            schedule,
            results: BTreeMap::new(),
            scores: names.map(|name| EntrantScore { name, ..Default::default() }).collect(),
            distinct_games: HashSet::new(),
            sprt: schedule.sprt.map(Sprt::new),
            distinct_pairs: HashSet::new(),
            repeated_pairs: 0,
        }
    }

    /// The scores, most points first. Ties stay in the order of entry.
    pub fn ranked(&self) -> Vec<&EntrantScore> {
        let mut scores = Vec::from_iter(&self.scores);
        scores.sort_by(|one, other| other.points.total_cmp(&one.points));
        scores
    }

    /// The first entrant's score and the second's, if there are no others.
    pub fn rivals(&self) -> Option<&[EntrantScore; 2]> {
        self.scores.as_slice().try_into().ok()
    }

    pub fn games(&self) -> usize {
        self.results.len()
    }

    /// The number of games that do not repeat an earlier one, move for move.
    pub fn distinct_games(&self) -> usize {
        self.distinct_games.len()
    }

    /// The first rival's Elo over the second's. A repeated game counts toward the difference, but
    /// does not narrow the interval. `None` before the first game.
    pub fn elo(&self) -> Option<EloEstimate> {
        let [first, _] = self.rivals().filter(|_| self.games() > 0)?;
        Some(EloEstimate::new(first.points / self.games() as f64, self.distinct_games()))
    }

    pub fn sprt(&self) -> Option<&Sprt> {
        self.sprt.as_ref()
    }

    /// Whether the match has a test that is decided, or that gets only repeats.
    pub fn is_test_over(&self) -> bool {
        self.sprt().is_some_and(|sprt| sprt.accepted.is_some())
            || self.repeated_pairs >= MAX_REPEATED_PAIRS
    }

    /// The next of these pairings whose result is still needed.
    pub(super) fn next_needed<'p>(
        &self,
        pairings: &mut impl Iterator<Item = Pairing<'p>>,
    ) -> Option<Pairing<'p>> {
        if self.is_test_over() {
            return None;
        }
        pairings.find(|pairing| !self.results.contains_key(&pairing.number))
    }

    pub(super) fn results(&self) -> impl Iterator<Item = &GameResult> {
        self.results.values()
    }

    /// Adds the result of the pairing with this number. A test takes its pairs in the schedule's
    /// order, and the games after its last pair do not count. So the table is the same however many
    /// games ran at a time.
    pub(super) fn add(&mut self, number: usize, result: GameResult) {
        if self.is_test_over() {
            return;
        }
        for score in &result.scores {
            if let Some(total) = self.scores.iter_mut().find(|total| total.name == score.name) {
                total.add(score);
            }
        }
        self.distinct_games.insert(result.play_hash);
        self.results.insert(number, result);
        while !self.is_test_over() && self.test_next_pair().is_some() {}
        if self.is_test_over() && self.sprt().is_some_and(|sprt| self.games() > 2 * sprt.pairs()) {
            self.retain(|_| true);
        }
    }

    /// Counts afresh and in order, with only the results that `keep` accepts.
    pub(super) fn retain(&mut self, keep: impl Fn(&GameResult) -> bool) {
        let old = mem::replace(self, Self::new(self.schedule));
        for (number, result) in old.results {
            if keep(&result) {
                self.add(number, result);
            }
        }
    }

    /// Gives the test its next pair. `None` if there is no test, or the pair is not finished.
    fn test_next_pair(&mut self) -> Option<()> {
        let sprt = self.sprt.as_mut()?;
        let last_number = 2 * sprt.pairs();
        let first = self.results.get(&(last_number + 1))?;
        let second = self.results.get(&(last_number + 2))?;
        let is_distinct = self.distinct_pairs.insert([first.play_hash, second.play_hash]);
        self.repeated_pairs = if is_distinct { 0 } else { self.repeated_pairs + 1 };
        // The tested entrant has the first seat, and then the second.
        sprt.add_pair(first.scores[0].points + second.scores[1].points, is_distinct);
        Some(())
    }
}
