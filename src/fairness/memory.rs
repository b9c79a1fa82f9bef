//! Counts the memory that callers make the server hold.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use tokio::sync::Notify;

/// For all connections of a port.
pub(super) struct Budget {
    pub max_bytes: usize,
    bytes: AtomicUsize,
    exceeded: Notify,
}

/// One connection's part of the budget.
pub(super) struct Account {
    bytes: AtomicUsize,
    budget: Arc<Budget>,
}

/// Bytes that count against an account until this is dropped.
pub(super) struct Charge {
    account: Arc<Account>,
    bytes: AtomicUsize,
}

impl Budget {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, bytes: AtomicUsize::new(0), exceeded: Notify::new() }
    }

    /// Waits until a charge finds the budget exceeded.
    pub async fn exceeded(&self) {
        self.exceeded.notified().await;
    }
}

impl Account {
    pub fn new(budget: Arc<Budget>) -> Arc<Self> {
        Arc::new(Self { bytes: AtomicUsize::new(0), budget })
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// It never fails, since the connection that must give way may be another.
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        let charge = Charge { account: self.clone(), bytes: AtomicUsize::new(0) };
        charge.set(bytes);
        charge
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

impl Charge {
    pub fn set(&self, bytes: usize) {
        let before = self.bytes.swap(bytes, Relaxed);
        if bytes > before {
            self.account.add(bytes - before);
        } else if bytes < before {
            self.account.subtract(before - bytes);
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}
