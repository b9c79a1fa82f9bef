//! Acts on the passing of time: move timeouts, idle games and retention.
//!
//! Sweeps read only stored times, so they find games that are not in memory, and any replica can
//! run them. A stored time is never later than the true one; the writer has the last word.

use std::time::Duration;

use tokio::time::sleep;

use super::{
    Health, Service,
    batch::{Batch, Desk},
    cache::Entry,
    error::Result,
    job::Games,
    queue::Class,
};
use crate::{
    engine::{Status, Time, Wish},
    log::{GameId, Position},
    store::{Access, Due, Extent, GameFilter, Lane},
};

const DEADLINE_INTERVAL: Duration = Duration::from_millis(100);
const CLEAN_UP_INTERVAL: Duration = Duration::from_millis(500);
const PAGE: usize = 256;
/// A sweep handles about this many events at a time, because one game can hold 10,000.
const CHUNK_EVENTS: i64 = 4096;
/// The most recent games in progress that are brought into memory after a start.
const WARM_GAMES: usize = 10_000;
const WARM_BYTES: usize = 16 << 20;

/// What a sweep does to a game whose stored time is at or before the given one.
type Visit = fn(&mut Entry, &mut Batch, Time) -> Result<()>;

impl Service {
    /// Two loops, so that a long clean-up delays no timeout. Whatever fails is still due next time.
    pub(super) async fn keep_sweeping(&self) {
        let deadlines = async {
            loop {
                self.until_healthy().await;
                let outcome = self.sweep_deadlines().await;
                tracing::trace!("swept deadlines: {outcome:?}");
                sleep(DEADLINE_INTERVAL).await;
            }
        };
        let clean_ups = async {
            loop {
                self.until_healthy().await;
                let outcome = self.clean_up().await;
                tracing::trace!("cleaned up: {outcome:?}");
                sleep(CLEAN_UP_INTERVAL).await;
            }
        };
        tokio::join!(deadlines, clean_ups);
    }

    pub(crate) async fn sweep_deadlines(&self) -> Result<()> {
        self.sweep(Due::Deadline, self.now(), |entry, batch, _| time_out(entry, batch)).await
    }

    pub(crate) async fn clean_up(&self) -> Result<()> {
        let now = self.now();
        if let Some(span) = self.shared.options.abort_idle {
            self.sweep(Due::Quiet(Status::InProgress), now.minus(span), abort_if_idle).await?;
        }
        if let Some(span) = self.shared.options.retention {
            for status in [Status::Won, Status::Draw, Status::Aborted] {
                self.sweep(Due::Quiet(status), now.minus(span), delete_if_ended).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn until_healthy(&self) {
        let is_healthy = |health: &Health| matches!(health, Health::Serving | Health::Draining);
        let _ = self.health().wait_for(is_healthy).await;
    }

    /// Loads recent games, so that their first moves after a restart need not wait.
    pub(super) async fn warm_up(&self) -> Result<()> {
        self.until_healthy().await;
        let filter = GameFilter { status: Some(Status::InProgress), tags: Vec::new() };
        let mut reader = self.shared.store.reader(Lane::Service).await?;
        let rows = reader.list(&filter, Position::LIMIT, WARM_GAMES).await?;
        drop(reader);
        let budget = WARM_BYTES.min(self.shared.options.cache_bytes);
        let mut loaded_bytes = 0;
        let unmarked = rows.iter().filter(|row| !row.is_mark());
        for ids in chunks(unmarked.map(|row| (row.game_id.as_str(), row.version))) {
            let room = self.shared.queue.admit(Class::Chore, ids.len())?;
            let games = ids.clone();
            let weigh = move |desk: &mut Desk| {
                let bytes = |id| desk.with(id, |entry, _| Ok(entry.bytes()));
                ids.iter().map(bytes).sum::<Result<usize>>()
            };
            loaded_bytes += self.shared.queue.run(room, Access::Read, games, weigh).await?;
            if loaded_bytes >= budget {
                break;
            }
        }
        tracing::debug!(loaded_bytes, "warmed up");
        Ok(())
    }

    async fn sweep(&self, due: Due, until: Time, visit: Visit) -> Result<()> {
        let mut after = None;
        loop {
            let mut reader = self.shared.store.reader(Lane::Service).await?;
            let mut page = reader.due(due, until, after.as_ref(), PAGE).await?;
            drop(reader);
            for ids in chunks(page.iter().map(|game| (game.id.as_str(), game.version))) {
                let room = self.shared.queue.admit(Class::Chore, ids.len())?;
                let games = ids.clone();
                let visit_all = move |desk: &mut Desk| {
                    for id in &ids {
                        // A game that is gone or damaged holds up no other.
                        let _ = desk.with(id, |entry, batch| visit(entry, batch, until));
                    }
                    Ok(())
                };
                self.shared.queue.run(room, Access::Write, games, visit_all).await?;
            }
            let Some(last) = page.pop() else { return Ok(()) };
            after = Some(last);
        }
    }
}

fn time_out(entry: &mut Entry, batch: &mut Batch) -> Result<()> {
    batch.enforce_deadline(entry)?;
    // Moves leave the stored times behind, so a sweep can come early. This sets them right.
    entry.mark(Extent::Whole);
    Ok(())
}

fn abort_if_idle(entry: &mut Entry, batch: &mut Batch, since: Time) -> Result<()> {
    time_out(entry, batch)?;
    let game = entry.chain()?.game();
    if !game.standing().is_over() && game.idle_since().is_some_and(|idle| idle <= since) {
        batch.carry_out(entry, Wish::Abort.into())?;
    }
    Ok(())
}

/// Goes by the game's own events, and not just by its row.
fn delete_if_ended(entry: &mut Entry, batch: &mut Batch, by: Time) -> Result<()> {
    let game = entry.chain()?.game();
    if game.standing().is_over() && game.update_time() <= by {
        batch.delete(entry, Default::default());
    }
    entry.mark(Extent::Whole);
    Ok(())
}

/// Groups ids, each given with its game's number of events.
fn chunks<'a>(games: impl Iterator<Item = (&'a str, i64)>) -> Vec<Games> {
    let mut chunks = Vec::new();
    let mut chunk = Games::new();
    let mut events = 0;
    for (id, version) in games {
        chunk.extend(GameId::parse(id));
        // Looking a game up costs about as much as a few of its events.
        events += version.clamp(8, CHUNK_EVENTS);
        if events >= CHUNK_EVENTS {
            chunks.push(std::mem::take(&mut chunk));
            events = 0;
        }
    }
    chunks.extend((!chunk.is_empty()).then_some(chunk));
    chunks
}
