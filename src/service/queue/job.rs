//! A request on its way through the queue and the writer.

use std::time::{Duration, Instant};

use super::{
    admission::{JobClass, Permit},
    request::{GameIds, Request},
};
use crate::{auth::GameToken, log::GameId, service::error::Error, store::AccessMode};

/// A request, with what the writer needs to schedule it.
pub(in crate::service) struct Job {
    pub request: Box<Request>,
    pub permit: Permit,
    /// The caller's token, if it is for one game. The writer checks it against that game.
    pub token: Option<GameToken>,
    /// Whether the request may change a game. A job that only reads can be run again.
    pub access: AccessMode,
    /// The games that must be in memory when the job runs.
    pub games: GameIds,
    /// When the writer received the job.
    pub arrived_at: Option<Instant>,
}

impl Job {
    pub fn new(request: Request, permit: Permit, token: Option<GameToken>) -> Self {
        let access = request.access();
        let games = request.games_to_load();
        Self { request: Box::new(request), permit, token, access, games, arrived_at: None }
    }

    pub fn waited(&self, now: Instant) -> Duration {
        self.arrived_at.map_or(Duration::ZERO, |arrived_at| now - arrived_at)
    }

    /// Whether this is a single move, or another write by a seat.
    pub fn is_move(&self) -> bool {
        self.access == AccessMode::Write && self.permit.class() == JobClass::Player
    }

    pub fn may_change(&self, id: &GameId) -> bool {
        self.access == AccessMode::Write && self.games.contains(id)
    }

    /// Whether the caller has stopped waiting for the reply.
    pub fn is_abandoned(&mut self) -> bool {
        self.request.reply().is_abandoned()
    }

    /// Sends the result that running the job has left in its reply.
    pub fn answer(self) {
        let Self { mut request, permit, .. } = self;
        // First, so that the caller's next job finds the space free.
        drop(permit);
        request.reply().send();
    }

    /// Sends an error in place of any result.
    pub fn refuse(mut self, error: impl Into<Error>) {
        self.request.reply().set_error(error.into());
        self.answer();
    }
}
