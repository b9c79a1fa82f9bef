//! The source of time. A test can set it by hand, and replicas agree on it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::{Instant, SystemTime, UNIX_EPOCH},
};

use crate::engine::Time;

pub(crate) trait Clock: Send + Sync {
    /// The time of day, which can jump.
    fn now(&self) -> Time;
    /// A monotonic time.
    fn instant(&self) -> Instant;
}

/// One reading of a clock.
#[derive(Clone, Copy)]
pub(super) struct Now {
    /// The time of day, by which games are judged. It can jump.
    pub time: Time,
    /// The monotonic time, by which waits are measured.
    pub instant: Instant,
}

pub(crate) struct SystemClock;

/// This machine's clock, corrected to that of a shared database so that all replicas agree.
pub(super) struct DatabaseClock {
    local: Arc<dyn Clock>,
    /// How far the database's clock is ahead, in microseconds.
    skew_micros: AtomicI64,
}

impl Clock for SystemClock {
    fn now(&self) -> Time {
        Time::default().plus(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
    }

    fn instant(&self) -> Instant {
        Instant::now()
    }
}

impl DatabaseClock {
    pub fn new(local: Arc<dyn Clock>) -> Self {
        Self { local, skew_micros: AtomicI64::new(0) }
    }

    pub fn now(&self) -> Time {
        Time(self.local.now().0.saturating_add(self.skew_micros.load(Relaxed)))
    }

    pub fn instant(&self) -> Instant {
        self.local.instant()
    }

    /// Takes a time that the database read at some moment since `asked_at`. The clock moves only if
    /// it is outside that range, so a delayed answer does not put it back.
    pub fn correct(&self, database_time: Time, asked_at: Instant) {
        let local = self.local.now();
        let latest = database_time.plus(self.instant() - asked_at);
        let now = self.now().clamp(database_time, latest);
        self.skew_micros.store(now.0.saturating_sub(local.0), Relaxed);
    }
}
