//! Acts on the passing of time: move timeouts, idle games and retention.
//!
//! Sweeps read only stored times, so they find games that are not in memory, and any replica can
//! run them. A stored time is never later than the true one; the writer has the last word.

use std::time::Duration;

use tokio::time::sleep;

use crate::{
    engine::{Command, Status, Time},
    log::{DeletionCause, GameId, Position},
    service::{
        Options, Service,
        error::Result,
        published::Health,
        queue::{JobClass, job::GameIds},
        writer::{
            WriterInput,
            batch::{Batch, JobContext},
            cache::CacheEntry,
        },
    },
    store::{AccessMode, Due, FEW_OUTAGES, GameFilter, ReaderPool, SaveScope},
};

const DEADLINE_INTERVAL: Duration = Duration::from_millis(100);
const CLEAN_UP_INTERVAL: Duration = Duration::from_millis(500);
const OUTAGE_INTERVAL: Duration = Duration::from_secs(60);
const PAGE: usize = 256;
/// A sweep handles about this many events at a time, because one game can hold 50,000.
const CHUNK_EVENTS: i64 = 4096;
/// The most recent games in progress that are brought into memory after a start.
const WARM_GAMES: usize = 10_000;
const WARM_BYTES: usize = 16 << 20;
/// A longer game is left out, since other loads would wait for it.
const WARM_GAME_EVENTS: i64 = 16_384;

/// What a sweep does to a game whose stored time is at or before the given one. Returns whether the
/// game really was due.
type Visit = fn(&mut CacheEntry, &mut Batch, Time) -> Result<bool>;

impl Service {
    /// Separate loops, so that a long clean-up delays no timeout. Whatever fails is still due next time.
    pub(in crate::service) async fn keep_sweeping(&self) {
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
        let outages = async {
            loop {
                sleep(OUTAGE_INTERVAL).await;
                let outcome = self.forget_needless_outages().await;
                tracing::trace!("forgot outages: {outcome:?}");
            }
        };
        tokio::join!(deadlines, clean_ups, outages);
    }

    async fn forget_needless_outages(&self) -> Result<()> {
        if self.shared.published.outages().kept() > FEW_OUTAGES {
            let count =
                self.shared.store.reader(ReaderPool::Service).await?.needless_outages().await?;
            self.shared.queue.send(WriterInput::OutagesExpired(count));
        }
        Ok(())
    }

    pub(crate) async fn sweep_deadlines(&self) -> Result<()> {
        let visit: Visit = |entry, batch, _| time_out(entry, batch);
        self.sweep(Due::Deadline, self.now(), visit, &mut 0).await
    }

    pub(crate) async fn clean_up(&self) -> Result<()> {
        let Options { abort_idle, retention, .. } = self.shared.options;
        if let Some(span) = abort_idle {
            self.sweep_quiet(&[Status::InProgress], span, abort_if_idle, "--abort-idle aborted")
                .await?;
        }
        if let Some(span) = retention {
            let finished = [Status::Won, Status::Draw, Status::Aborted];
            self.sweep_quiet(&finished, span, delete_if_ended, "--retention deleted").await?;
        }
        Ok(())
    }

    /// Visits the games that have had no event for `span`, and logs how many were due, also if it
    /// fails on the way.
    async fn sweep_quiet(
        &self,
        statuses: &[Status],
        span: Duration,
        visit: Visit,
        action: &str,
    ) -> Result<()> {
        let until = self.now().minus(span);
        let mut count = 0;
        let mut outcome = Ok(());
        for &status in statuses {
            outcome = outcome.and(self.sweep(Due::Quiet(status), until, visit, &mut count).await);
        }
        if count > 0 {
            tracing::info!("{action} {count} {}", if count == 1 { "game" } else { "games" });
        }
        outcome
    }

    pub(in crate::service) async fn until_healthy(&self) {
        let is_healthy = |health: &Health| matches!(health, Health::Serving | Health::Draining);
        let _ = self.health().wait_for(is_healthy).await;
    }

    /// Loads recent games, so that their first moves after a restart need not wait.
    pub(in crate::service) async fn warm_up(&self) -> Result<()> {
        self.until_healthy().await;
        let filter = GameFilter { status: Some(Status::InProgress), tags: Vec::new() };
        let mut reader = self.shared.store.reader(ReaderPool::Service).await?;
        let rows = reader.list(&filter, Position::LIMIT, WARM_GAMES).await?;
        drop(reader);
        let budget = WARM_BYTES.min(self.shared.options.cache_bytes);
        let mut loaded_bytes = 0;
        let wanted = rows.iter().filter(|row| !row.is_mark() && row.version <= WARM_GAME_EVENTS);
        for ids in chunks(wanted.map(|row| (row.game_id.as_str(), row.version))) {
            let permit = self.shared.queue.admit(JobClass::Chore, ids.len())?;
            let games = ids.clone();
            let weigh = move |context: &mut JobContext| {
                let bytes = |id| context.with_game(id, |entry, _| Ok(entry.bytes()));
                ids.iter().map(bytes).sum::<Result<usize>>()
            };
            loaded_bytes += self.shared.queue.run(permit, AccessMode::Read, games, weigh).await?;
            if loaded_bytes >= budget {
                break;
            }
        }
        tracing::debug!(loaded_bytes, "warmed up");
        Ok(())
    }

    /// Adds the games that really were due to `count`.
    async fn sweep(&self, due: Due, until: Time, visit: Visit, count: &mut usize) -> Result<()> {
        let mut after = None;
        loop {
            let mut reader = self.shared.store.reader(ReaderPool::Service).await?;
            let mut page = reader.due(due, until, after.as_ref(), PAGE).await?;
            drop(reader);
            for ids in chunks(page.iter().map(|game| (game.id.as_str(), game.version))) {
                let permit = self.shared.queue.admit(JobClass::Chore, ids.len())?;
                let games = ids.clone();
                let visit_all = move |context: &mut JobContext| {
                    // A game that is gone or damaged holds up no other.
                    let was_due =
                        |id| context.with_game(id, |entry, batch| visit(entry, batch, until)).ok();
                    Ok(ids.iter().filter_map(was_due).filter(|&was_due| was_due).count())
                };
                *count +=
                    self.shared.queue.run(permit, AccessMode::Write, games, visit_all).await?;
            }
            let Some(last) = page.pop() else { return Ok(()) };
            after = Some(last);
        }
    }
}

fn time_out(entry: &mut CacheEntry, batch: &mut Batch) -> Result<bool> {
    let last = entry.last_position();
    batch.enforce_deadline(entry)?;
    // Moves leave the stored times behind, so a sweep can come early. This sets them right.
    entry.mark_unsaved(SaveScope::Whole);
    Ok(entry.last_position() > last)
}

fn abort_if_idle(entry: &mut CacheEntry, batch: &mut Batch, since: Time) -> Result<bool> {
    let game = entry.logged_game()?.game();
    let is_due = !game.state().is_over() && game.idle_since().is_some_and(|idle| idle <= since);
    if is_due {
        batch.carry_out(entry, Command::Abort.into())?;
    }
    entry.mark_unsaved(SaveScope::Whole);
    Ok(is_due)
}

/// Goes by the game's own events, and not just by its row.
fn delete_if_ended(entry: &mut CacheEntry, batch: &mut Batch, by: Time) -> Result<bool> {
    let game = entry.logged_game()?.game();
    let is_due = game.state().is_over() && game.update_time() <= by;
    if is_due {
        batch.delete(entry, DeletionCause::Expiry, Default::default());
    }
    entry.mark_unsaved(SaveScope::Whole);
    Ok(is_due)
}

/// Groups ids, each given with its game's number of events.
fn chunks<'a>(games: impl Iterator<Item = (&'a str, i64)>) -> Vec<GameIds> {
    let mut chunks = Vec::new();
    let mut chunk = GameIds::new();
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
