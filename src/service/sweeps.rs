//! Acts on the passing of time: move timeouts, idle games and retention.
//!
//! Sweeps read only stored times, so they find games that are not in memory, and any replica can
//! run them. A stored time is never later than the true one; the writer has the last word.

use std::time::Duration;

use super::{Health, Service, error::Result, job::Op};
use crate::{
    engine::{Status, Time},
    store::Due,
};

const DEADLINE_INTERVAL: Duration = Duration::from_millis(100);
const CLEAN_UP_INTERVAL: Duration = Duration::from_millis(500);
const PAGE: usize = 256;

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
        self.sweep(Due::Deadline, self.shared.clock.now(), || Op::Tend { idle: None }).await
    }

    pub(crate) async fn clean_up(&self) -> Result<()> {
        let (options, now) = (&self.shared.options, self.shared.clock.now());
        if let Some(idle) = options.abort_idle.map(|span| now.minus(span)) {
            self.sweep(Due::Quiet(Status::InProgress), idle, || Op::Tend { idle: Some(idle) })
                .await?;
        }
        if let Some(expired) = options.retention.map(|span| now.minus(span)) {
            for status in [Status::Won, Status::Draw, Status::Aborted] {
                self.sweep(Due::Quiet(status), expired, || Op::Delete).await?;
            }
        }
        Ok(())
    }

    /// Waits for the interval, and then for the database to be well.
    pub(super) async fn pause(&self, interval: Duration) {
        tokio::time::sleep(interval).await;
        let _ = self.health().wait_for(|&health| health == Health::Serving).await;
    }

    async fn sweep(&self, due: Due, until: Time, op: impl Fn() -> Op) -> Result<()> {
        let mut cursor = None;
        loop {
            let ids =
                self.shared.store.reader().await?.due_games(due, until, &mut cursor, PAGE).await?;
            if cursor.is_none() {
                return Ok(());
            }
            self.run_patiently(ids.into_iter().map(|id| (id, op())).collect()).await?;
        }
    }
}
