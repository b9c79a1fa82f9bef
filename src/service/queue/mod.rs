//! Says which jobs get in, and which go next.
//!
//! Every job has a class, and each class has a share of the queue, of every turn of the writer and
//! of every load. No class has priority, and within one the oldest job goes first. So a flood can
//! slow its own class, but starves nobody.

pub(super) mod job;

use std::{collections::VecDeque, mem, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use self::job::{GameIds, Job};
use super::{
    error::{Cause, Result},
    writer::{WriterInput, batch::JobContext},
};
use crate::store::{AccessMode, Sharing};

pub(super) const CLASS_COUNT: usize = 4;
/// The games that one load may fetch for each class.
pub(super) const LOAD_SHARE: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum JobClass {
    /// A single move, and any call with a seat's token.
    Player,
    /// Every other single call.
    Caller,
    Batch,
    /// The server's own work, which its loops keep bounded. It is never refused.
    Chore,
}

/// The callers' end.
pub(super) struct Queue {
    ledger: Arc<Mutex<QueueUsage>>,
    /// Both channels are bounded by the room that each job holds.
    events: UnboundedSender<WriterInput>,
    /// Where other replicas append, a read goes by way of a look at the log.
    reads: Option<UnboundedSender<Job>>,
}

/// The other end.
pub(super) struct Inbox {
    pub events: UnboundedReceiver<WriterInput>,
    pub reads: UnboundedReceiver<Job>,
}

/// A job's place in the queue, from its admission until its answer. Clones share one place.
#[derive(Clone)]
pub(super) struct Permit(Arc<Place>);

/// The jobs whose games are in memory, and that wait to be run.
pub(super) struct ReadyJobs {
    reads: VecDeque<Job>,
    writes: [Line; CLASS_COUNT],
    /// A line gives a turn no more jobs once they weigh this much, which bounds a commit's time.
    share: usize,
}

#[derive(Default)]
struct QueueUsage {
    size: usize,
    /// The weight that each class has in the queue.
    held: [usize; CLASS_COUNT],
    is_closed: bool,
    has_refused_player: bool,
}

struct Place {
    ledger: Arc<Mutex<QueueUsage>>,
    class: JobClass,
    weight: usize,
}

#[derive(Default)]
struct Line {
    jobs: VecDeque<Job>,
    /// The weight that it has given to this turn.
    given: usize,
}

impl Queue {
    pub fn new(size: usize, sharing: Sharing) -> (Self, Inbox) {
        let ledger = Arc::new(Mutex::new(QueueUsage { size, ..QueueUsage::default() }));
        let (events, event_inbox) = unbounded_channel();
        let (reads, read_inbox) = unbounded_channel();
        let queue = Self { ledger, events, reads: sharing.reads_wait_for_poll().then_some(reads) };
        (queue, Inbox { events: event_inbox, reads: read_inbox })
    }

    /// Takes room for a job of about `weight` commands, or refuses at once.
    pub fn admit(&self, class: JobClass, weight: usize) -> Result<Permit> {
        let weight = weight.max(1);
        let mut ledger = self.ledger.lock();
        if ledger.is_closed {
            return Err(Cause::ShuttingDown.into());
        }
        if !ledger.has_room(class, weight) {
            ledger.has_refused_player |= class == JobClass::Player;
            return Err(Cause::Overloaded("the server's queue is full").into());
        }
        ledger.held[class as usize] += weight;
        Ok(Permit(Arc::new(Place { ledger: self.ledger.clone(), class, weight })))
    }

    /// Has the writer run `work` with these games in memory. The answer comes once it is durable.
    pub fn run<T: Send + 'static, F: FnMut(&mut JobContext) -> Result<T> + Send + 'static>(
        &self,
        permit: Permit,
        access: AccessMode,
        games: GameIds,
        work: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let (job, answer) = Job::new(permit, access, games, work);
        match &self.reads {
            Some(reads) if access == AccessMode::Read => drop(reads.send(job)),
            _ => self.send(WriterInput::Job(job)),
        }
        // Once the writer has ended, jobs are dropped.
        async { answer.await.map_err(|_| Cause::ShuttingDown)? }
    }

    pub fn send(&self, event: WriterInput) {
        let _ = self.events.send(event);
    }

    pub fn note_refused_player(&self) {
        self.ledger.lock().has_refused_player = true;
    }

    pub fn pulse(&self) {
        let has_refused = mem::take(&mut self.ledger.lock().has_refused_player);
        self.send(WriterInput::Pulse { has_refused });
    }

    /// Refuses new jobs. Those already admitted still finish.
    pub fn close(&self) {
        self.ledger.lock().is_closed = true;
    }

    pub fn depth(&self) -> usize {
        self.ledger.lock().held.iter().sum()
    }
}

impl QueueUsage {
    /// Whatever the others hold, a class that has less than a sixteenth of the queue gets in.
    fn has_room(&self, class: JobClass, weight: usize) -> bool {
        let own = self.held[class as usize];
        let fits = self.held.iter().sum::<usize>() + weight <= self.size;
        match class {
            JobClass::Chore => true,
            _ if own < self.size.div_ceil(16) => true,
            JobClass::Batch => fits && own + weight <= self.size - self.size / 4,
            JobClass::Player | JobClass::Caller => fits,
        }
    }
}

impl Permit {
    pub fn class(&self) -> JobClass {
        self.0.class
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.ledger.lock().held[self.class as usize] -= self.weight;
    }
}

impl ReadyJobs {
    /// A class that fills a small queue is through it in about eight turns.
    pub fn new(queue_size: usize, sharing: Sharing) -> Self {
        let share = (queue_size / 8).clamp(16, sharing.max_batch_share());
        Self { reads: VecDeque::new(), writes: Default::default(), share }
    }

    pub fn push(&mut self, job: Job) {
        match job.access {
            AccessMode::Read => self.reads.push_back(job),
            AccessMode::Write => self.writes[job.permit.class() as usize].jobs.push_back(job),
        }
    }

    /// A read needs no turn.
    pub fn next_read(&mut self) -> Option<Job> {
        self.reads.pop_front()
    }

    /// `None` once each class has had its share of this turn, or has no more jobs.
    pub fn next_write(&mut self) -> Option<Job> {
        let may_give = |line: &&mut Line| line.given < self.share && !line.jobs.is_empty();
        let line = self.writes.iter_mut().find(may_give)?;
        let job = line.jobs.pop_front()?;
        line.given += job.permit.0.weight;
        Some(job)
    }

    pub fn end_turn(&mut self) {
        self.writes.iter_mut().for_each(|line| line.given = 0);
    }

    pub fn first_move(&self) -> Option<&Job> {
        self.writes[JobClass::Player as usize].jobs.front()
    }

    pub fn has_writes(&self) -> bool {
        self.writes.iter().any(|line| !line.jobs.is_empty())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Job> {
        self.reads.iter().chain(self.writes.iter().flat_map(|line| &line.jobs))
    }

    pub fn take_writes(&mut self) -> Vec<Job> {
        self.writes.iter_mut().flat_map(|line| line.jobs.drain(..)).collect()
    }

    pub fn take_all(&mut self) -> Vec<Job> {
        let mut jobs = self.take_writes();
        jobs.extend(self.reads.drain(..));
        jobs
    }
}
