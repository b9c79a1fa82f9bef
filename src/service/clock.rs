//! The time, as something that a test can set and that replicas agree on.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::{SystemTime, UNIX_EPOCH},
};

use crate::engine::Time;

pub(crate) trait Clock: Send + Sync {
    fn now(&self) -> Time;
}

pub(crate) struct SystemClock;

/// This machine's clock, corrected by what the database last said.
pub(super) struct SharedClock {
    own: Arc<dyn Clock>,
    /// How far the database's clock is ahead, in microseconds.
    skew: AtomicI64,
}

impl Clock for SystemClock {
    fn now(&self) -> Time {
        Time::default().plus(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
    }
}

impl SharedClock {
    pub fn new(own: Arc<dyn Clock>) -> Self {
        Self { own, skew: AtomicI64::new(0) }
    }

    pub fn now(&self) -> Time {
        Time(self.own.now().0.saturating_add(self.skew.load(Relaxed)))
    }

    pub fn set(&self, now: Time) {
        self.skew.store(now.0.saturating_sub(self.own.now().0), Relaxed);
    }
}
