//! The model numbers its events 1, 2, 3. Where the log skips positions is the server's choice, so
//! the simulation takes that from the log, and translates.

use crate::{
    proto::Event,
    store::{ReaderPool, Store},
};

/// The first and last position of each gap, in order.
pub struct PositionGaps(Vec<(i64, i64)>);

impl PositionGaps {
    pub async fn of(store: &dyn Store) -> Self {
        Self(store.reader(ReaderPool::Callers).await.unwrap().lost_positions().await.unwrap())
    }

    pub fn number_at(&self, position: i64) -> i64 {
        let earlier = self.0.iter().filter(|&&(first, _)| first <= position);
        let length = |&(first, last): &(i64, i64)| {
            assert!(last < position, "position {position} is in a gap");
            last - first + 1
        };
        position - earlier.map(length).sum::<i64>()
    }

    pub fn position_of(&self, number: i64) -> i64 {
        let skip = |position, &(first, last): &(i64, i64)| {
            if first <= position { position + last - first + 1 } else { position }
        };
        self.0.iter().fold(number, skip)
    }

    /// The events as the model has them.
    pub fn numbered(&self, events: Vec<Event>) -> Vec<Event> {
        let number = |event: Event| Event { position: self.number_at(event.position), ..event };
        events.into_iter().map(number).collect()
    }
}
