//! The threads that search, and the turns that wait for them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{
    sync::{Mutex, OwnedSemaphorePermit, Semaphore, mpsc},
    time::timeout,
};

use crate::{engine::BotLevel, log::GameId};

/// Turns in hand at once. The rest wait in the database, oldest first.
pub(in crate::service) const MAX_TURNS: usize = 4096;
const THINK_TIME: Duration = Duration::from_millis(300);
/// Less than this is not worth starting a search for.
const MIN_THINK_TIME: Duration = Duration::from_millis(1);
const GLANCE_THREADS: usize = 4;

pub(in crate::service) struct SearchPool {
    threads: u32,
    pub seats: Arc<Semaphore>,
    /// As many again, but these pause while every thread for seats is busy.
    pub suggestions: Arc<Semaphore>,
    /// For moves with no search, which take microseconds on a usual board.
    glances: Arc<Semaphore>,
    waiting: AtomicU32,
    /// Games in which a bot has come on turn.
    pub offered: Mutex<mpsc::Receiver<GameId>>,
}

impl SearchPool {
    pub fn new(threads: usize, offered: mpsc::Receiver<GameId>) -> Self {
        Self {
            threads: threads as u32,
            seats: Arc::new(Semaphore::new(threads)),
            suggestions: Arc::new(Semaphore::new(threads)),
            glances: Arc::new(Semaphore::new(GLANCE_THREADS)),
            waiting: AtomicU32::new(0),
            offered: Mutex::new(offered),
        }
    }

    /// A thread for a bot that may take `slice` in all, and how long it may think. The longer the
    /// queue behind it, the less that is, down to no search.
    pub async fn thread_for(
        &self,
        level: BotLevel,
        slice: Duration,
    ) -> Option<(OwnedSemaphorePermit, Duration)> {
        if level != BotLevel::Easy {
            self.waiting.fetch_add(1, Relaxed);
            let thread = timeout(slice / 2, self.seats.clone().acquire_owned()).await;
            let behind = self.waiting.fetch_sub(1, Relaxed) - 1;
            let think_time = (THINK_TIME / (1 + behind / self.threads)).min(slice / 2);
            if let Ok(thread) = thread
                && think_time >= MIN_THINK_TIME
            {
                return Some((thread.ok()?, think_time));
            }
        }
        Some((self.glances.clone().acquire_owned().await.ok()?, Duration::ZERO))
    }
}
