//! Decides whether the queue has space for another job.

use std::{mem, sync::Arc};

use parking_lot::Mutex;

use crate::service::error::{ErrorKind, Result};

pub(in crate::service) const CLASS_COUNT: usize = 4;

/// The kind of work that a job is. Each class has its own share of the writer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::service) enum JobClass {
    /// A single move, and any call with a seat's token.
    Player,
    /// Every other single call.
    Caller,
    /// `BatchMove` and `BatchCreateGames`.
    Batch,
    /// The server's own sweeps and bots. These are never refused, because their loops bound them.
    Chore,
}

/// A job's space in the queue, which is freed when the last clone is dropped.
#[derive(Clone)]
pub(in crate::service) struct Permit(Arc<ReservedWeight>);

/// Hands out permits.
pub(super) struct Admission(Arc<Mutex<QueueUsage>>);

#[derive(Default)]
struct QueueUsage {
    capacity: usize,
    weight_by_class: [usize; CLASS_COUNT],
    is_closed: bool,
    has_refused_player: bool,
}

struct ReservedWeight {
    usage: Arc<Mutex<QueueUsage>>,
    class: JobClass,
    weight: usize,
}

impl Permit {
    pub fn class(&self) -> JobClass {
        self.0.class
    }

    /// About how many commands the job holds.
    pub fn weight(&self) -> usize {
        self.0.weight
    }
}

impl Admission {
    pub fn new(capacity: usize) -> Self {
        Self(Arc::new(Mutex::new(QueueUsage { capacity, ..QueueUsage::default() })))
    }

    pub fn admit(&self, class: JobClass, weight: usize) -> Result<Permit> {
        let weight = weight.max(1);
        let mut usage = self.0.lock();
        if usage.is_closed {
            return Err(ErrorKind::ShuttingDown.into());
        }
        if !usage.has_space(class, weight) {
            usage.has_refused_player |= class == JobClass::Player;
            return Err(ErrorKind::Overloaded("the server's queue is full").into());
        }
        usage.weight_by_class[class as usize] += weight;
        Ok(Permit(Arc::new(ReservedWeight { usage: self.0.clone(), class, weight })))
    }

    pub fn note_refused_player(&self) {
        self.0.lock().has_refused_player = true;
    }

    /// Whether a player was refused since this was last asked.
    pub fn take_refused_player(&self) -> bool {
        mem::take(&mut self.0.lock().has_refused_player)
    }

    pub fn close(&self) {
        self.0.lock().is_closed = true;
    }

    pub fn total_weight(&self) -> usize {
        self.0.lock().total_weight()
    }
}

impl QueueUsage {
    /// A class that holds less than a sixteenth of the queue gets in, whatever the others hold.
    /// Batches leave a quarter of the queue to single calls.
    fn has_space(&self, class: JobClass, weight: usize) -> bool {
        let own_weight = self.weight_by_class[class as usize];
        let fits = self.total_weight() + weight <= self.capacity;
        match class {
            JobClass::Chore => true,
            _ if own_weight < self.capacity.div_ceil(16) => true,
            JobClass::Batch => fits && own_weight + weight <= self.capacity - self.capacity / 4,
            JobClass::Player | JobClass::Caller => fits,
        }
    }

    fn total_weight(&self) -> usize {
        self.weight_by_class.iter().sum()
    }
}

impl Drop for ReservedWeight {
    fn drop(&mut self) {
        self.usage.lock().weight_by_class[self.class as usize] -= self.weight;
    }
}

#[cfg(test)]
mod tests {
    use super::{JobClass::*, *};

    #[test]
    fn a_full_queue_refuses_only_the_excess_and_keeps_space_for_each_other_class() {
        let admission = Admission::new(160);
        let fill = |class| Vec::from_iter((0..1000).map_while(|_| admission.admit(class, 1).ok()));
        let held = [Caller, Player, Batch, Chore].map(fill);
        assert_eq!(held.each_ref().map(Vec::len), [160, 10, 10, 1000]);
        drop(held);
        let held = [Batch, Caller].map(fill);
        assert_eq!(held.each_ref().map(Vec::len), [120, 40]);
    }
}
