//! The time, as something that a test can set and that replicas agree on.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::{Instant, SystemTime, UNIX_EPOCH},
};

use crate::engine::Time;

pub(crate) trait Clock: Send + Sync {
    fn now(&self) -> Time;
    fn instant(&self) -> Instant;
}

#[derive(Clone, Copy)]
pub(super) struct Now {
    /// What games are judged by. It can jump.
    pub time: Time,
    /// What waits are measured by.
    pub instant: Instant,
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

    fn instant(&self) -> Instant {
        Instant::now()
    }
}

impl SharedClock {
    pub fn new(own: Arc<dyn Clock>) -> Self {
        Self { own, skew: AtomicI64::new(0) }
    }

    pub fn now(&self) -> Time {
        Time(self.own.now().0.saturating_add(self.skew.load(Relaxed)))
    }

    pub fn instant(&self) -> Instant {
        self.own.instant()
    }

    /// Takes what the database said at some moment since it was `asked`. An answer that was held
    /// up therefore does not put the clock back.
    pub fn correct(&self, said: Time, asked: Instant) {
        let own = self.own.now();
        let latest = said.plus(self.instant() - asked);
        let now = self.now().clamp(said, latest);
        self.skew.store(now.0.saturating_sub(own.0), Relaxed);
    }
}
