//! A batch: the changes that one commit makes durable, and the jobs that wait for it.

use std::{sync::Arc, time::Instant};

use crate::{
    engine::Outages,
    log::{GameId, LoggedEvent, Position},
    service::queue::Job,
    store::{Changes, Watermark},
};

/// The batch that jobs are being added to.
#[derive(Default)]
pub(super) struct OpenBatch {
    pub changes: Changes,
    /// Jobs that have run, and whose replies wait for this batch to be durable.
    pub jobs: Vec<Job>,
    /// Games in which a bot has come on turn.
    pub bot_turns: Vec<GameId>,
    /// The events that get a line in the audit trail.
    pub audited: Vec<LoggedEvent>,
    /// When the batch first began a timed turn. That player waits to be told until the commit ends.
    pub first_timed_turn: Option<Instant>,
}

/// A batch whose changes have gone to the database.
pub(super) struct SealedBatch {
    /// Tells this batch from the ones just before it.
    pub number: u32,
    pub jobs: Vec<Job>,
    pub bot_turns: Vec<GameId>,
    pub audited: Vec<LoggedEvent>,
    pub first_timed_turn: Option<Instant>,
    /// Where the log ends once the batch is durable.
    pub last_position: Position,
    pub outages: Arc<Outages>,
    pub is_part_of_checkpoint: bool,
}

impl SealedBatch {
    pub fn watermark(&self) -> Watermark {
        Watermark::new(self.last_position, &self.outages)
    }
}
