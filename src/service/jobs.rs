//! The jobs that the writer has in hand.

use std::collections::VecDeque;

use super::job::Job;

/// Each list is named for what its jobs wait for.
#[derive(Default)]
pub(super) struct Jobs {
    /// A look at whether its games are in memory.
    pub arrived: Vec<Job>,
    pub load: Vec<Job>,
    /// Single writes, and behind them callers' batches.
    claim: [VecDeque<Job>; 2],
    /// Reads need a `latest` that began after they came.
    pub next_latest: Vec<Job>,
    pub latest: Vec<Job>,
    pub open_batch: Vec<Job>,
    pub commit: Vec<Job>,
    /// Nothing but the courier.
    pub done: Vec<Job>,
}

impl Jobs {
    pub fn await_claim(&mut self, job: Job) {
        self.claim[usize::from(job.is_bulk())].push_back(job);
    }

    pub fn wants_claim(&self) -> bool {
        self.claim.iter().any(|queue| !queue.is_empty())
    }

    pub fn next_claimed(&mut self) -> Option<Job> {
        self.claim.iter_mut().find_map(VecDeque::pop_front)
    }

    pub fn waiting_to_run(&self) -> impl Iterator<Item = &Job> {
        let reads = self.next_latest.iter().chain(&self.latest);
        self.arrived.iter().chain(&self.load).chain(self.claim.iter().flatten()).chain(reads)
    }

    pub fn take_undecided(&mut self) -> Vec<Job> {
        let writes = self.claim.iter_mut().flat_map(|queue| queue.drain(..));
        let reads = self.latest.drain(..).chain(self.next_latest.drain(..));
        self.load.drain(..).chain(writes).chain(reads).chain(self.arrived.drain(..)).collect()
    }

    /// For when the games that they were waiting with have left memory.
    pub fn start_over(&mut self) {
        self.arrived = self.take_undecided();
    }

    /// Returns the writes that a failure has caught. A read has changed nothing, so it runs again.
    pub fn take_failed(&mut self) -> Vec<Job> {
        let decided = self.commit.drain(..).chain(self.open_batch.drain(..));
        let claiming = self.claim.iter_mut().flat_map(|queue| queue.drain(..));
        let (writes, mut reads) =
            decided.chain(claiming).chain(self.latest.drain(..)).partition(|job| job.writes());
        self.arrived.append(&mut reads);
        writes
    }
}
