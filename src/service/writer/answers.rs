//! Answers the jobs of a durable batch a few at a time.
//!
//! A connection sends its replies only after every call that was woken before it has run. If a
//! whole batch were answered at once, its callers would all wait for the last, and then all come
//! back together while the server sat idle.

use std::collections::VecDeque;

use crate::service::queue::Job;

/// Fewer would spend more on system calls than they gain.
const MIN_ANSWERS_AT_ONCE: usize = 16;

/// The jobs whose results are durable, oldest first.
#[derive(Default)]
pub(super) struct PendingAnswers(VecDeque<Job>);

impl PendingAnswers {
    pub fn extend(&mut self, jobs: Vec<Job>) {
        self.0.extend(jobs);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Answers the oldest jobs: at least a quarter of all, so that no backlog builds up.
    pub fn send_some(&mut self) {
        let count = MIN_ANSWERS_AT_ONCE.max(self.0.len() / 4).min(self.0.len());
        self.0.drain(..count).for_each(Job::answer);
    }
}

/// A durable write is acknowledged even if the writer exits first.
impl Drop for PendingAnswers {
    fn drop(&mut self) {
        self.0.drain(..).for_each(Job::answer);
    }
}
