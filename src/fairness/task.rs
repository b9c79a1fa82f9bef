//! The tasks that callers' queues hold, and the flag that cancels all of a connection's at once.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

/// The handle of a task. Dropping it cancels the task, unless it was detached.
pub(crate) type Task<T> = async_task::Task<T, ClosedFlag>;

/// A task that has been woken, and waits to be polled.
pub(super) type Runnable = async_task::Runnable<ClosedFlag>;

/// Says that a connection was evicted. Each of its tasks has this flag as its metadata, so that a
/// caller's queue can drop the task instead of running it.
#[derive(Clone, Default)]
pub(crate) struct ClosedFlag(Arc<AtomicBool>);

impl ClosedFlag {
    pub(super) fn set(&self) {
        self.0.store(true, Relaxed);
    }

    pub(super) fn is_connection_closed(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// Makes a task that is passed to `schedule` whenever it is woken. It starts when the returned
/// `Runnable` is scheduled.
pub(super) fn new<F: Future<Output: Send> + Send + 'static>(
    closed: ClosedFlag,
    work: F,
    schedule: impl Fn(Runnable) + Send + Sync + 'static,
) -> (Runnable, Task<F::Output>) {
    async_task::Builder::new().metadata(closed).propagate_panic(true).spawn(|_| work, schedule)
}
