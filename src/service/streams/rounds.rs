//! Finds the watched rounds that an event belongs to, without going through all of them.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use crate::{
    engine::Labels,
    log::{LoggedEvent, Payload},
};

/// Selects a round: the games that have all of these labels. There is at least one label.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct RoundFilter {
    pub labels: Arc<Labels>,
    /// The round's streams have the API key, so they also get every deletion and the log's
    /// progress.
    pub is_for_key: bool,
}

/// A map from rounds to values. Each round is indexed by the hash of one of its labels.
pub(super) struct RoundIndex<T> {
    by_label: HashMap<u64, Vec<(RoundFilter, T)>>,
    hasher: RandomState,
}

impl<T> Default for RoundIndex<T> {
    fn default() -> Self {
        Self { by_label: HashMap::new(), hasher: RandomState::new() }
    }
}

impl<T> RoundIndex<T> {
    pub fn get(&self, round: &RoundFilter) -> Option<&T> {
        let mut candidates = self.hashes(&round.labels).flat_map(|hash| self.rounds_with(hash));
        candidates.find(|(indexed, _)| indexed == round).map(|(_, value)| value)
    }

    /// Indexes a round by its rarest label, since all rounds of a tournament may share another.
    pub fn insert(&mut self, round: RoundFilter, value: T) {
        let rarest = self.hashes(&round.labels).min_by_key(|&hash| self.rounds_with(hash).len());
        self.by_label.entry(rarest.unwrap_or_default()).or_default().push((round, value));
    }

    pub fn remove(&mut self, round: &RoundFilter) {
        for hash in Vec::from_iter(self.hashes(&round.labels)) {
            let Some(rounds) = self.by_label.get_mut(&hash) else { continue };
            rounds.retain(|(indexed, _)| indexed != round);
            if rounds.is_empty() {
                self.by_label.remove(&hash);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &(RoundFilter, T)> {
        self.by_label.values().flatten()
    }

    /// Each round that some of the events belong to, with those events in order.
    pub fn distribute(
        &self,
        events: &[LoggedEvent],
    ) -> impl Iterator<Item = (&T, Vec<LoggedEvent>)> {
        // Keyed by the address of the round's value, which is cheaper to hash than its labels.
        let mut events_by_round: HashMap<*const T, (&T, Vec<LoggedEvent>)> = HashMap::new();
        if self.by_label.is_empty() {
            return events_by_round.into_values();
        }
        for event in events {
            for (_, value) in self.rounds_of(event) {
                let (_, round_events) = events_by_round.entry(value).or_insert((value, Vec::new()));
                round_events.push(event.clone());
            }
        }
        events_by_round.into_values()
    }

    fn rounds_of(&self, event: &LoggedEvent) -> Vec<&(RoundFilter, T)> {
        // A deletion has no labels, so it goes to every round that may see it.
        if matches!(event.record.payload, Payload::Deleted(..)) {
            return self.iter().filter(|(round, _)| round.is_for_key).collect();
        }
        let hashes = event.rules.iter().flat_map(|rules| self.hashes(rules.labels()));
        let candidates = hashes.flat_map(|hash| self.rounds_with(hash));
        candidates.filter(|(round, _)| event.has_labels(&round.labels)).collect()
    }

    fn hashes(&self, labels: &Labels) -> impl Iterator<Item = u64> {
        labels.iter().map(|label| self.hasher.hash_one(label))
    }

    fn rounds_with(&self, hash: u64) -> &[(RoundFilter, T)] {
        self.by_label.get(&hash).map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rounds_of_one_event_are_indexed_apart_and_leave_nothing_behind() {
        let round = |number: usize| {
            let labels = [("event".into(), "open".into()), ("round".into(), number.to_string())];
            RoundFilter { labels: Arc::new(labels.into()), is_for_key: false }
        };
        let mut index = RoundIndex::default();
        (0..1000).for_each(|number| index.insert(round(number), number));
        assert_eq!(index.by_label.values().map(Vec::len).max(), Some(1));
        for number in 0..1000 {
            assert_eq!(index.get(&round(number)), Some(&number));
            index.remove(&round(number));
        }
        assert!(index.by_label.is_empty());
    }
}
