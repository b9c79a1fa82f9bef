//! The work that no caller asks for: sweeps, bots' moves, warming the cache and reading metrics.

mod bots;
mod database_metrics;
mod search_pool;
mod sweeps;
mod warm_up;

use std::mem;

pub(super) use database_metrics::MetricsCache;
pub(super) use search_pool::SearchPool;

use super::{
    Service,
    published::Health,
    queue::{GameIds, JobClass},
};
use crate::log::GameId;

/// A chore's job covers games with about this many events in all, because one game can have 50,000.
const CHUNK_EVENTS: i64 = 4096;
/// Looking a game up costs about as much as replaying this many of its events.
const MIN_EVENTS_PER_GAME: i64 = 8;

impl Service {
    /// Runs the chores and the store's own upkeep, until the service drains.
    pub async fn run_chores(mut self) {
        self.class = JobClass::Chore;
        let on_append = || self.shared.log_may_have_grown.notify_one();
        let chores = async {
            tokio::join!(
                self.keep_sweeping(),
                self.keep_playing_bots(),
                self.warm_up(),
                self.keep_reading_metrics(),
                self.shared.store.run_in_background(&on_append),
                self.shared.published.feed.keep_reporting_progress(),
            )
        };
        self.shared.draining.run_until_cancelled(chores).await;
    }

    async fn until_healthy(&self) {
        let is_healthy = |health: &Health| matches!(health, Health::Serving | Health::Draining);
        let _ = self.health().wait_for(is_healthy).await;
    }
}

/// Groups games into jobs. Each game is given as its id and its number of events.
fn chunk_by_events<'a>(games: impl Iterator<Item = (&'a str, i64)>) -> Vec<GameIds> {
    let mut chunks = Vec::new();
    let mut chunk = GameIds::new();
    let mut chunk_events = 0;
    for (id, events) in games {
        chunk.extend(GameId::parse(id));
        chunk_events += events.clamp(MIN_EVENTS_PER_GAME, CHUNK_EVENTS);
        if chunk_events >= CHUNK_EVENTS {
            chunks.push(mem::take(&mut chunk));
            chunk_events = 0;
        }
    }
    if !chunk.is_empty() {
        chunks.push(chunk);
    }
    chunks
}
