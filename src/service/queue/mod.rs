//! The way to the writer: what a job asks for, which jobs are admitted, and which go next.
//!
//! Every job has a class, and each class has a share of the queue, of every batch and of every
//! load. No class has priority, and within a class the oldest job goes first. So a flood slows its
//! own class, and starves no other.

mod admission;
mod job;
mod request;
mod results;
mod waiting;

pub(super) use admission::{CLASS_COUNT, JobClass, Permit};
pub(super) use job::Job;
pub(crate) use request::NewGame;
pub(super) use request::{GameIds, ListedRow, Reply, Request, Sweep};
pub(super) use results::{CachedSummary, DeleteResult, GameCopy, PagePlan};
pub(crate) use results::{ListedGame, MoveResult, Snapshot};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
pub(super) use waiting::WaitingJobs;

use self::admission::Admission;
use super::error::Result;
use crate::store::{self, AccessMode, LogTail, Sharing};

/// What the rest of the service sends to the writer.
pub(super) enum WriterMessage {
    Job(Job),
    /// Shows that the process is running and can read the log.
    Heartbeat {
        /// A move or a connection was refused since the last heartbeat.
        has_refused_player: bool,
    },
    /// A poll has read what other replicas appended, or has failed.
    LogPolled(store::Result<Box<LogTail>>),
    /// No clock needs this many of the oldest outages any more.
    OutagesExpired(usize),
    /// No more jobs are admitted, so the time from here on is an outage.
    Drain,
    /// Finish the waiting jobs, save a checkpoint and exit.
    Stop,
}

/// The sending end. Its channels need no bound, because every job holds a [`Permit`].
pub(super) struct Queue {
    admission: Admission,
    to_writer: UnboundedSender<WriterMessage>,
    to_poller: UnboundedSender<WriterMessage>,
    sharing: Sharing,
}

/// The receiving ends.
pub(super) struct Receivers {
    pub writer: UnboundedReceiver<WriterMessage>,
    /// Messages that go on to the writer only after a poll of the log.
    pub poller: UnboundedReceiver<WriterMessage>,
}

impl Queue {
    /// `capacity` is counted in commands.
    pub fn new(capacity: usize, sharing: Sharing) -> (Self, Receivers) {
        let (to_writer, writer) = unbounded_channel();
        let (to_poller, poller) = unbounded_channel();
        let queue = Self { admission: Admission::new(capacity), to_writer, to_poller, sharing };
        (queue, Receivers { writer, poller })
    }

    /// Reserves space for a job of about `weight` commands, or refuses at once.
    pub fn admit(&self, class: JobClass, weight: usize) -> Result<Permit> {
        self.admission.admit(class, weight)
    }

    /// Sends a job to the writer. Once the writer has exited, the job is dropped.
    pub fn submit(&self, job: Job) {
        if job.access == AccessMode::Read && self.sharing.reads_wait_for_poll() {
            let _ = self.to_poller.send(WriterMessage::Job(job));
        } else {
            self.send(WriterMessage::Job(job));
        }
    }

    /// Sends a message straight to the writer, unless that has exited.
    pub fn send(&self, message: WriterMessage) {
        let _ = self.to_writer.send(message);
    }

    /// Sends a heartbeat, which reaches the writer only if the log can be read.
    pub fn send_heartbeat(&self) {
        let _ = self.to_poller.send(self.heartbeat());
    }

    pub fn heartbeat(&self) -> WriterMessage {
        WriterMessage::Heartbeat { has_refused_player: self.admission.take_refused_player() }
    }

    pub fn note_refused_player(&self) {
        self.admission.note_refused_player();
    }

    /// Refuses new jobs. Those already admitted still finish.
    pub fn close(&self) {
        self.admission.close();
    }

    /// The weight of all admitted jobs that have not been answered.
    pub fn depth(&self) -> usize {
        self.admission.total_weight()
    }
}
