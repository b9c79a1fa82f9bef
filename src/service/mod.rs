//! Referees games on top of the store. Knows nothing of gRPC or HTTP.
//!
//! Callers only queue work and wait. Once the writer has taken a job, it finishes it even if the
//! caller has left, so a cancelled call cannot leave memory and log apart.

mod batch;
mod bots;
mod cache;
mod checkpoint;
mod clock;
mod commands;
mod error;
mod feed;
mod follow;
mod job;
mod jobs;
mod memory;
mod pool;
mod queue;
mod reads;
mod shared;
mod sweeps;
mod uptime;
mod writer;

use std::{sync::Arc, time::Duration};

pub(crate) use clock::{Clock, SystemClock};
pub(crate) use commands::{NewGame, Played};
pub(crate) use error::{Cause, Error, Result};
pub(crate) use follow::{FeedFilter, Follower, News};
pub(crate) use reads::Snapshot;
pub(crate) use shared::{Health, Options};
use tokio::{
    runtime::Handle,
    sync::{oneshot, watch},
};

use self::{queue::Message, shared::Shared, writer::Writer};
use crate::{
    engine::Time,
    metrics::{self, Metrics},
    store::Store,
};

/// How long an overloaded server asks callers to wait.
pub(crate) const RETRY_DELAY: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(crate) struct Service {
    shared: Arc<Shared>,
}

/// Resolves when the writer has ended: after `stop`, or with an error if it panicked.
pub(crate) type WriterEnd = oneshot::Receiver<()>;

impl Service {
    /// Starts the writer on a thread of its own. It recovers from the log and then serves.
    pub fn start(
        store: Arc<dyn Store>,
        options: Options,
        clock: Arc<dyn Clock>,
    ) -> std::io::Result<(Self, WriterEnd)> {
        let (shared, post) = Shared::new(store, options, clock);
        let (shared, runtime, (ended, end)) =
            (Arc::new(shared), Handle::current(), oneshot::channel());
        let for_writer = shared.clone();
        std::thread::Builder::new().name("writer".into()).spawn(move || {
            runtime.block_on(async { Writer::new(for_writer, post).run().await });
            let _ = ended.send(());
        })?;
        Ok((Self { shared }, end))
    }

    /// Does what no caller asks for, until `drain`: sweeps, bots, and following replicas.
    pub async fn run_chores(self) {
        let shared = &self.shared;
        let wake = || shared.queue.wake.notify_one();
        let chores = async {
            let listen = shared.store.listen(&wake);
            tokio::join!(self.keep_sweeping(), self.keep_playing_bots(), self.warm_up(), listen)
        };
        shared.draining.run_until_cancelled(chores).await;
    }

    /// Fails health checks, and serves on.
    pub fn announce_drain(&self) {
        self.shared.set_health(Health::Draining);
    }

    pub async fn until_drained(&self, work: impl Future<Output = ()>) {
        self.shared.draining.run_until_cancelled(work).await;
    }

    /// Ends streams and chores, and refuses new calls. Those already queued still finish.
    pub fn drain(&self) {
        self.announce_drain();
        self.shared.queue.close();
        self.shared.draining.cancel();
    }

    /// Lets the writer finish what it has, save a checkpoint and end.
    pub fn stop(&self) {
        self.drain();
        self.shared.queue.send(Message::Stop);
    }

    pub fn health(&self) -> watch::Receiver<Health> {
        self.shared.health.subscribe()
    }

    pub fn now(&self) -> Time {
        self.shared.now()
    }

    pub fn metrics(&self) -> &Metrics {
        &self.shared.metrics
    }

    pub fn render_metrics(&self) -> String {
        let Shared { metrics, options, queue, watchers, .. } = &*self.shared;
        metrics::set(&metrics.queue_depth, queue.depth());
        metrics::set(&metrics.watchers, options.max_watchers - watchers.available_permits());
        metrics.render()
    }
}
