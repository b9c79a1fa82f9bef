//! Acts on the passing of time: move timeouts, idle games and retention.
//!
//! Sweeps read only stored times, so they find games that are not in memory, and any replica can
//! run them. A stored time is never later than the true one; the writer has the last word.

use std::time::Duration;

use super::{
    Health, Service,
    commands::{Expire, Tend},
    error::Result,
    job::Op,
    queue::Sender,
    reads::Look,
};
use crate::{
    engine::{Status, Time},
    log::{Chain, GameId, Position},
    store::{Due, DueGame, GameFilter, Lane},
};

const DEADLINE_INTERVAL: Duration = Duration::from_millis(100);
const CLEAN_UP_INTERVAL: Duration = Duration::from_millis(500);
const PAGE: usize = 256;
/// Work is cut by events, since a game has from 1 to 10,000. No commit or load gets many more.
const CHUNK_EVENTS: i64 = 4096;
/// The most recent games in progress that are brought into memory after a start.
const WARM_GAMES: usize = 10_000;
const WARM_BYTES: usize = 16 << 20;

impl Service {
    /// Two loops, so that a long clean-up delays no timeout.
    pub(super) async fn keep_sweeping(&self) {
        let deadlines = async {
            loop {
                self.pause(DEADLINE_INTERVAL).await;
                // Whatever fails is still due next time.
                let _ = self.sweep_deadlines().await;
            }
        };
        let clean_ups = async {
            loop {
                self.pause(CLEAN_UP_INTERVAL).await;
                let _ = self.clean_up().await;
            }
        };
        tokio::join!(deadlines, clean_ups);
    }

    pub(crate) async fn sweep_deadlines(&self) -> Result<()> {
        self.sweep(Due::Deadline, self.now(), Tend { idle: None }).await
    }

    pub(crate) async fn clean_up(&self) -> Result<()> {
        let (options, now) = (&self.shared.options, self.now());
        if let Some(idle) = options.abort_idle.map(|span| now.minus(span)) {
            self.sweep(Due::Quiet(Status::InProgress), idle, Tend { idle: Some(idle) }).await?;
        }
        if let Some(expired) = options.retention.map(|span| now.minus(span)) {
            for status in [Status::Won, Status::Draw, Status::Aborted] {
                self.sweep(Due::Quiet(status), expired, Expire { ended_by: expired }).await?;
            }
        }
        Ok(())
    }

    /// Waits for the interval, and then for the database to be well.
    pub(super) async fn pause(&self, interval: Duration) {
        tokio::time::sleep(interval).await;
        let _ = self
            .health()
            .wait_for(|&health| matches!(health, Health::Serving | Health::Draining))
            .await;
    }

    /// Loads recent games, so that their first moves after a restart need not wait.
    pub(super) async fn warm_up(&self) -> Result<()> {
        self.pause(Duration::ZERO).await;
        let shared = &self.shared;
        let filter = GameFilter { status: Some(Status::InProgress), tags: Vec::new() };
        let rows = shared
            .store
            .reader(Lane::Service)
            .await?
            .list(&filter, Position::LIMIT, WARM_GAMES)
            .await?;
        let budget = WARM_BYTES.min(shared.options.cache_bytes) as i64;
        let mut loaded_bytes = 0;
        for ids in chunks(rows.iter().map(|row| (row.game_id.as_str(), row.version))) {
            // Counted here too, since eviction keeps the cache itself just under its budget.
            if shared.metrics.cache_bytes.get().max(loaded_bytes) >= budget {
                break;
            }
            let weigh = |chain: &Chain, _: &_| Ok((size_of::<Chain>() + chain.heap_bytes()) as i64);
            let sizes = shared
                .queue
                .run(Sender::Server, ids.into_iter().map(|id| (id, Look(weigh))).collect());
            loaded_bytes += sizes.await?.into_iter().flatten().sum::<i64>();
        }
        Ok(())
    }

    async fn sweep(&self, due: Due, until: Time, op: impl Op + Copy) -> Result<()> {
        let mut after = None;
        loop {
            let mut page: Vec<DueGame> = self
                .shared
                .store
                .reader(Lane::Service)
                .await?
                .due(due, until, after.as_ref(), PAGE)
                .await?;
            for ids in chunks(page.iter().map(|game| (game.id.as_str(), game.version))) {
                self.shared
                    .queue
                    .run(Sender::Server, ids.into_iter().map(|id| (id, op)).collect())
                    .await?;
            }
            let Some(last) = page.pop() else { return Ok(()) };
            after = Some(last);
        }
    }
}

/// Groups ids, each given with its game's number of events.
fn chunks<'a>(games: impl Iterator<Item = (&'a str, i64)>) -> Vec<Vec<GameId>> {
    let (mut chunks, mut events) = (Vec::<Vec<_>>::new(), CHUNK_EVENTS);
    for (id, version) in games {
        if events >= CHUNK_EVENTS {
            chunks.push(Vec::new());
            events = 0;
        }
        // Looking a game up costs about as much as a few of its events.
        events += version.clamp(8, CHUNK_EVENTS);
        chunks.last_mut().into_iter().for_each(|chunk| chunk.extend(GameId::parse(id)));
    }
    chunks
}
