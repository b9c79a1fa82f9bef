//! The jobs that the writer has received and not yet run, and the order in which it runs them.

use std::collections::VecDeque;

use super::{
    admission::{CLASS_COUNT, JobClass},
    job::Job,
};
use crate::store::{AccessMode, Sharing};

/// A waiting job is *ready* if its games are in memory, and else *parked* until they are loaded.
pub(in crate::service) struct WaitingJobs {
    /// Oldest first.
    pub parked: Vec<Job>,
    ready_reads: VecDeque<Job>,
    ready_writes: [ClassQueue; CLASS_COUNT],
    /// A class adds no more jobs to a batch once they weigh this much, which bounds a commit's
    /// time.
    batch_share: usize,
}

/// The ready writes of one class.
#[derive(Default)]
struct ClassQueue {
    jobs: VecDeque<Job>,
    /// The weight of the jobs that the class has in the open batch.
    weight_in_batch: usize,
}

impl WaitingJobs {
    pub fn new(queue_capacity: usize, sharing: Sharing) -> Self {
        // A class that fills a small queue gets through it in about eight batches.
        let batch_share = (queue_capacity / 8).clamp(16, sharing.max_batch_share());
        Self {
            parked: Vec::new(),
            ready_reads: VecDeque::new(),
            ready_writes: Default::default(),
            batch_share,
        }
    }

    pub fn push_ready(&mut self, job: Job) {
        match job.access {
            AccessMode::Read => self.ready_reads.push_back(job),
            AccessMode::Write => self.ready_writes[job.permit.class() as usize].jobs.push_back(job),
        }
    }

    /// Reads have no share to keep to, because they add nothing to a batch.
    pub fn next_read(&mut self) -> Option<Job> {
        self.ready_reads.pop_front()
    }

    /// The next write for the open batch. `None` once each class has had its share, or has no more.
    pub fn next_write(&mut self) -> Option<Job> {
        for class in &mut self.ready_writes {
            if class.weight_in_batch < self.batch_share
                && let Some(job) = class.jobs.pop_front()
            {
                class.weight_in_batch += job.permit.weight();
                return Some(job);
            }
        }
        None
    }

    /// Gives each class its whole share again, for the next batch.
    pub fn reset_shares(&mut self) {
        for class in &mut self.ready_writes {
            class.weight_in_batch = 0;
        }
    }

    pub fn oldest_ready_move(&self) -> Option<&Job> {
        self.ready_writes[JobClass::Player as usize].jobs.front()
    }

    pub fn ready_write_count(&self) -> usize {
        self.ready_writes.iter().map(|class| class.jobs.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Job> {
        let writes = self.ready_writes.iter().flat_map(|class| &class.jobs);
        self.ready_reads.iter().chain(writes).chain(&self.parked)
    }

    pub fn take_ready_writes(&mut self) -> Vec<Job> {
        self.ready_writes.iter_mut().flat_map(|class| class.jobs.drain(..)).collect()
    }

    pub fn take_all(&mut self) -> Vec<Job> {
        let mut jobs = self.take_ready_writes();
        jobs.extend(self.ready_reads.drain(..));
        jobs.append(&mut self.parked);
        jobs
    }
}
