//! Acts on the passing of time: timeouts, `--abort-idle` and `--retention`.
//!
//! A sweep goes by the times in the table `games`, so it finds games that are not in memory, and
//! any replica can run it. A stored time is never later than the true one, so a sweep may come
//! early but misses nothing. The writer checks each game before it acts.

use std::time::Duration;

use tokio::time::sleep;

use super::chunk_by_events;
use crate::{
    engine::{Status, Time},
    service::{
        Service, ServiceOptions,
        error::Result,
        queue::{JobClass, Request, Sweep, WriterMessage},
    },
    store::{DueTime, MIN_OUTAGES_TO_EXPIRE, ReaderPool},
    telemetry::BACKGROUND_LOG,
};

const DEADLINE_INTERVAL: Duration = Duration::from_millis(100);
const CLEAN_UP_INTERVAL: Duration = Duration::from_millis(500);
const OUTAGE_EXPIRY_INTERVAL: Duration = Duration::from_secs(60);
const PAGE_GAMES: usize = 256;

impl Service {
    /// Each sweep has its own loop, so that a long clean-up delays no timeout. Whatever fails is
    /// still due the next time round.
    pub(super) async fn keep_sweeping(&self) {
        let deadlines = async {
            loop {
                self.until_healthy().await;
                let result = self.sweep_deadlines().await;
                tracing::debug!(target: BACKGROUND_LOG, "swept deadlines: {result:?}");
                sleep(DEADLINE_INTERVAL).await;
            }
        };
        let clean_ups = async {
            loop {
                self.until_healthy().await;
                let result = self.clean_up().await;
                tracing::debug!(target: BACKGROUND_LOG, "cleaned up: {result:?}");
                sleep(CLEAN_UP_INTERVAL).await;
            }
        };
        let outages = async {
            loop {
                sleep(OUTAGE_EXPIRY_INTERVAL).await;
                let result = self.expire_outages().await;
                tracing::debug!(target: BACKGROUND_LOG, "forgot outages: {result:?}");
            }
        };
        tokio::join!(deadlines, clean_ups, outages);
    }

    /// Times out every player whose deadline has passed.
    pub(crate) async fn sweep_deadlines(&self) -> Result<()> {
        self.sweep(Sweep::TimeOut, DueTime::Deadline, self.now(), &mut 0).await
    }

    /// Applies `--abort-idle` and `--retention`.
    pub(crate) async fn clean_up(&self) -> Result<()> {
        let ServiceOptions { abort_idle, retention, .. } = self.shared.options;
        if let Some(age) = abort_idle {
            let in_progress = [Status::InProgress];
            self.sweep_inactive(Sweep::AbortIdle, &in_progress, age, "--abort-idle aborted")
                .await?;
        }
        if let Some(age) = retention {
            let finished = [Status::Won, Status::Draw, Status::Aborted];
            self.sweep_inactive(Sweep::DeleteExpired, &finished, age, "--retention deleted")
                .await?;
        }
        Ok(())
    }

    /// Sweeps the games that have had no event for `age`. It logs how many were due, even if it
    /// fails on the way.
    async fn sweep_inactive(
        &self,
        sweep: Sweep,
        statuses: &[Status],
        age: Duration,
        log_prefix: &str,
    ) -> Result<()> {
        let cutoff = self.now().minus(age);
        let mut count = 0;
        let mut result = Ok(());
        for &status in statuses {
            let swept = self.sweep(sweep, DueTime::LastEvent(status), cutoff, &mut count).await;
            result = result.and(swept);
        }
        if count > 0 {
            tracing::info!("{log_prefix} {count} {}", if count == 1 { "game" } else { "games" });
        }
        result
    }

    /// Sends the writer every game whose stored time is at most `cutoff`. Adds the number of those
    /// that really were due to `count`.
    async fn sweep(
        &self,
        sweep: Sweep,
        due: DueTime,
        cutoff: Time,
        count: &mut usize,
    ) -> Result<()> {
        let mut after = None;
        loop {
            let mut reader = self.shared.store.reader(ReaderPool::Service).await?;
            let mut page = reader.due_games(due, cutoff, after.as_ref(), PAGE_GAMES).await?;
            drop(reader);
            for ids in chunk_by_events(page.iter().map(|game| (game.id.as_str(), game.version))) {
                let permit = self.shared.queue.admit(JobClass::Chore, ids.len())?;
                let request = |reply| Request::Sweep { sweep, cutoff, ids, reply };
                *count += self.ask_writer(permit, request).await?;
            }
            let Some(last) = page.pop() else { return Ok(()) };
            after = Some(last);
        }
    }

    /// Lets the writer free the outages that are older than every running clock.
    async fn expire_outages(&self) -> Result<()> {
        if self.shared.published.outages().kept_len() > MIN_OUTAGES_TO_EXPIRE {
            let mut reader = self.shared.store.reader(ReaderPool::Service).await?;
            self.shared
                .queue
                .send(WriterMessage::OutagesExpired(reader.expired_outage_count().await?));
        }
        Ok(())
    }
}
