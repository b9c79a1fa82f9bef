//! Bounds the threads that search for moves, and shares their time among the waiting bots.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::engine::BotLevel;

/// How long a bot thinks when no other bot is waiting.
const MAX_THINK_TIME: Duration = Duration::from_millis(300);
/// Less than this is not worth starting a search for.
const MIN_THINK_TIME: Duration = Duration::from_millis(1);
const QUICK_MOVE_THREADS: usize = 4;

/// Permits to use a blocking thread.
pub(in crate::service) struct SearchPool {
    thread_count: u32,
    /// For the searches of bots that have a seat.
    pub(super) bot_threads: Arc<Semaphore>,
    /// As many again for `SuggestMove`. These pause while every thread for bots is busy.
    pub(super) suggestion_threads: Arc<Semaphore>,
    /// For moves with no search, which take microseconds on a usual board.
    quick_move_threads: Arc<Semaphore>,
    waiting_bots: AtomicU32,
}

/// A thread for one search, and how long the search may take.
pub(super) struct SearchSlot {
    pub thread: OwnedSemaphorePermit,
    pub think_time: Duration,
}

impl SearchPool {
    pub fn new(thread_count: usize) -> Self {
        Self {
            thread_count: thread_count as u32,
            bot_threads: Arc::new(Semaphore::new(thread_count)),
            suggestion_threads: Arc::new(Semaphore::new(thread_count)),
            quick_move_threads: Arc::new(Semaphore::new(QUICK_MOVE_THREADS)),
            waiting_bots: AtomicU32::new(0),
        }
    }

    /// Waits for a slot for a bot that must move within `time_limit`. The more bots wait behind it,
    /// the less it may think, down to no search at all.
    pub(super) async fn slot_for(
        &self,
        level: BotLevel,
        time_limit: Duration,
    ) -> Option<SearchSlot> {
        if level != BotLevel::Easy {
            self.waiting_bots.fetch_add(1, Relaxed);
            let thread = timeout(time_limit / 2, self.bot_threads.clone().acquire_owned()).await;
            let bots_behind = self.waiting_bots.fetch_sub(1, Relaxed) - 1;
            let fair_time = MAX_THINK_TIME / (1 + bots_behind / self.thread_count);
            let think_time = fair_time.min(time_limit / 2);
            if let Ok(thread) = thread
                && think_time >= MIN_THINK_TIME
            {
                return Some(SearchSlot { thread: thread.ok()?, think_time });
            }
        }
        let thread = self.quick_move_threads.clone().acquire_owned().await.ok()?;
        Some(SearchSlot { thread, think_time: Duration::ZERO })
    }
}
