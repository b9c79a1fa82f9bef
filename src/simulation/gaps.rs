//! Translates between the model's event numbers and the log's positions.
//!
//! The model numbers its events 1, 2, 3. The log skips positions where the server chooses, so the
//! simulation reads those gaps from the database.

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
        let mut number = position;
        for &(first, last) in &self.0 {
            if first <= position {
                assert!(last < position, "position {position} is in a gap");
                number -= last - first + 1;
            }
        }
        number
    }

    pub fn position_of(&self, number: i64) -> i64 {
        let mut position = number;
        for &(first, last) in &self.0 {
            if first <= position {
                position += last - first + 1;
            }
        }
        position
    }

    /// The events with the model's numbers in place of their positions.
    pub fn numbered(&self, events: Vec<Event>) -> Vec<Event> {
        let number = |event: Event| Event { position: self.number_at(event.position), ..event };
        events.into_iter().map(number).collect()
    }
}
