//! Counts the memory that callers make the server hold.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use tokio::sync::Notify;

/// The memory that all connections of a port may hold together.
pub(super) struct MemoryBudget {
    pub max_bytes: usize,
    bytes: AtomicUsize,
    exceeded: Notify,
}

/// One connection's part of the budget.
pub(super) struct ConnectionMemory {
    bytes: AtomicUsize,
    budget: Arc<MemoryBudget>,
}

/// Bytes that count against a connection until this is dropped.
pub(super) struct Reservation {
    memory: Arc<ConnectionMemory>,
    bytes: AtomicUsize,
}

impl MemoryBudget {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, bytes: AtomicUsize::new(0), exceeded: Notify::new() }
    }

    pub fn free_bytes(&self) -> usize {
        self.max_bytes.saturating_sub(self.bytes.load(Relaxed))
    }

    /// Waits until a reservation finds the budget exceeded.
    pub async fn exceeded(&self) {
        self.exceeded.notified().await;
    }
}

impl ConnectionMemory {
    pub fn new(budget: Arc<MemoryBudget>) -> Arc<Self> {
        Arc::new(Self { bytes: AtomicUsize::new(0), budget })
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Charges bytes to the connection. It never fails, since the connection to evict may be
    /// another.
    pub fn reserve(self: &Arc<Self>, bytes: usize) -> Reservation {
        let reservation = Reservation { memory: self.clone(), bytes: AtomicUsize::new(0) };
        reservation.resize(bytes);
        reservation
    }

    fn add(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
        if self.budget.bytes.fetch_add(bytes, Relaxed) + bytes > self.budget.max_bytes {
            self.budget.exceeded.notify_one();
        }
    }

    fn subtract(&self, bytes: usize) {
        self.bytes.fetch_sub(bytes, Relaxed);
        self.budget.bytes.fetch_sub(bytes, Relaxed);
    }
}

impl Reservation {
    pub fn resize(&self, bytes: usize) {
        let before = self.bytes.swap(bytes, Relaxed);
        if bytes > before {
            self.memory.add(bytes - before);
        } else if bytes < before {
            self.memory.subtract(before - bytes);
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}
