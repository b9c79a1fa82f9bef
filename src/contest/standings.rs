//! A match's table, and what it says about the entrants' strength. It does no I/O.

use std::{
    collections::{BTreeMap, HashSet},
    mem,
};

use super::{
    result::{EntrantScore, GameResult},
    schedule::{Pairing, Schedule},
    statistics::EloEstimate,
};

/// The results that count so far, and their totals.
pub(crate) struct Standings<'a> {
    schedule: &'a Schedule,
    /// The results, by their pairings' numbers.
    results: BTreeMap<usize, GameResult>,
    /// The totals, in the order of entry.
    scores: Vec<EntrantScore>,
    distinct_games: HashSet<u64>,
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

    /// The next of these pairings whose result is still needed.
    pub(super) fn next_needed<'p>(
        &self,
        pairings: &mut impl Iterator<Item = Pairing<'p>>,
    ) -> Option<Pairing<'p>> {
        pairings.find(|pairing| !self.results.contains_key(&pairing.number))
    }

    pub(super) fn results(&self) -> impl Iterator<Item = &GameResult> {
        self.results.values()
    }

    /// Adds the result of the pairing with this number.
    pub(super) fn add(&mut self, number: usize, result: GameResult) {
        for score in &result.scores {
            if let Some(total) = self.scores.iter_mut().find(|total| total.name == score.name) {
                total.add(score);
            }
        }
        self.distinct_games.insert(result.play_hash);
        self.results.insert(number, result);
    }

    /// Counts afresh, with only the results that `keep` accepts.
    pub(super) fn retain(&mut self, keep: impl Fn(usize, &GameResult) -> bool) {
        let old = mem::replace(self, Self::new(self.schedule));
        for (number, result) in old.results {
            if keep(number, &result) {
                self.add(number, result);
            }
        }
    }
}
