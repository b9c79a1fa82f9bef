//! Times an engine, without charging it for a stall of this process, such as after Ctrl-Z.

use std::{pin::pin, time::Duration};

use tokio::time::{Instant, timeout};

/// How often the time is counted.
const TICK_INTERVAL: Duration = Duration::from_millis(100);
/// A tick that takes this long shows a stall. The engine may have answered at any time in it, so it
/// is not counted.
const STALLED_TICK: Duration = Duration::from_millis(300);

/// The time that an engine has used, out of a limit.
pub(crate) struct Stopwatch {
    pub used: Duration,
    limit: Duration,
}

impl Stopwatch {
    pub fn new(limit: Duration) -> Self {
        Self { used: Duration::ZERO, limit }
    }

    pub fn has_time(&self) -> bool {
        self.used < self.limit
    }

    /// Waits for a future for one tick at most, and counts the wait.
    pub async fn tick<T>(&mut self, future: impl Future<Output = T>) -> Option<T> {
        let start = Instant::now();
        let output = timeout(TICK_INTERVAL.min(self.limit.saturating_sub(self.used)), future).await;
        let elapsed = start.elapsed();
        if elapsed < STALLED_TICK {
            self.used += elapsed;
        }
        output.ok()
    }

    /// Waits for a future until the limit is used up.
    pub(super) async fn timeout<T>(mut self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = pin!(future);
        while self.has_time() {
            if let Some(output) = self.tick(&mut future).await {
                return Some(output);
            }
        }
        None
    }
}
