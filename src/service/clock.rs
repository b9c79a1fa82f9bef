//! The time, as something that a test can set.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::engine::Time;

pub(crate) trait Clock: Send + Sync {
    fn now(&self) -> Time;
}

pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Time {
        Time::default().plus(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
    }
}
