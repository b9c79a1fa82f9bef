//! A real store that holds up, fails or panics on command.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
};

use async_trait::async_trait;
use tokio::sync::oneshot;

use crate::{
    service::Clock,
    store::{
        AccessMode, Appender, Changes, LogEnd, Reader, ReaderPool, Result, Sharing, Store,
        StoreError, Transaction,
    },
};

/// How a commit that was held up ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitFate {
    Succeeds,
    FailsBeforeLanding,
    FailsAfterLanding,
}

#[derive(Default)]
pub struct Faults {
    /// Holds up the next commit that has events. The test is sent a channel for its fate.
    hold: std::sync::Mutex<Option<oneshot::Sender<oneshot::Sender<CommitFate>>>>,
    /// Holds up the next load. The test is sent a sender, and drops that to let the load go on.
    load_hold: std::sync::Mutex<Option<oneshot::Sender<oneshot::Sender<()>>>>,
    /// The commits that have begun.
    pub commits_begun: AtomicU64,
    pub fails_next_load: AtomicBool,
    pub panics_on_load: AtomicBool,
    /// No commit lands any more, as after a crash.
    pub fails_all_commits: AtomicBool,
}

pub struct FaultyStore {
    pub store: Arc<dyn Store>,
    pub faults: Arc<Faults>,
    pub clock: Arc<dyn Clock>,
}

struct FaultyAppender {
    appender: Arc<dyn Appender>,
    faults: Arc<Faults>,
    clock: Arc<dyn Clock>,
}

impl Faults {
    pub fn hold_next_commit(&self) -> oneshot::Receiver<oneshot::Sender<CommitFate>> {
        let (sender, held) = oneshot::channel();
        *self.hold.lock().unwrap() = Some(sender);
        held
    }

    pub fn hold_next_load(&self) -> oneshot::Receiver<oneshot::Sender<()>> {
        let (sender, held) = oneshot::channel();
        *self.load_hold.lock().unwrap() = Some(sender);
        held
    }
}

fn on_own_clock(log_end: Option<LogEnd>, clock: &dyn Clock) -> Option<LogEnd> {
    log_end.map(|log_end| LogEnd { now: clock.now(), ..log_end })
}

fn injected_error() -> StoreError {
    StoreError::Unusable("a planted fault".into())
}

#[async_trait]
impl Store for FaultyStore {
    fn appender(&self) -> Arc<dyn Appender> {
        Arc::new(FaultyAppender {
            appender: self.store.appender(),
            faults: self.faults.clone(),
            clock: self.clock.clone(),
        })
    }

    async fn reader(&self, pool: ReaderPool) -> Result<Reader> {
        if pool == ReaderPool::Service {
            let hold = self.faults.load_hold.lock().unwrap().take();
            if let Some(hold) = hold {
                let (release, released) = oneshot::channel();
                drop(hold.send(release));
                drop(released.await);
            }
            assert!(!self.faults.panics_on_load.load(SeqCst), "a planted panic");
            if self.faults.fails_next_load.swap(false, SeqCst) {
                return Err(injected_error());
            }
        }
        self.store.reader(pool).await
    }

    async fn begin(&self, access: AccessMode) -> Result<Transaction> {
        self.store.begin(access).await
    }

    async fn log_end(&self) -> Result<Option<LogEnd>> {
        Ok(on_own_clock(self.store.log_end().await?, &*self.clock))
    }

    fn sharing(&self) -> Sharing {
        match self.store.sharing() {
            // Few, so that checkpoints run all the time.
            Sharing::Exclusive { .. } => Sharing::Exclusive { max_lag_events: 40 },
            // These replicas seldom run the chore that tells them of each other.
            Sharing::Shared { .. } => Sharing::Shared { is_first_replica: false },
        }
    }

    async fn run_in_background(&self, wake: &(dyn Fn() + Sync)) {
        self.store.run_in_background(wake).await;
    }

    async fn close(&self) {
        self.store.close().await;
    }
}

#[async_trait]
impl Appender for FaultyAppender {
    async fn connect(&self) -> Result<()> {
        self.appender.connect().await
    }

    async fn lock(&self) -> Result<Option<LogEnd>> {
        Ok(on_own_clock(self.appender.lock().await?, &*self.clock))
    }

    async fn commit(&self, changes: &Changes) -> Result<()> {
        self.faults.commits_begun.fetch_add(1, SeqCst);
        // Callers who have been answered get to run before the next batch.
        tokio::task::yield_now().await;
        let hold = self.faults.hold.lock().unwrap().take_if(|_| !changes.events.is_empty());
        let (sender, fate) = oneshot::channel();
        let fate = match hold.map(|hold| hold.send(sender)) {
            _ if self.faults.fails_all_commits.load(SeqCst) => CommitFate::FailsBeforeLanding,
            Some(Ok(())) => fate.await.unwrap(),
            _ => CommitFate::Succeeds,
        };
        if fate != CommitFate::FailsBeforeLanding {
            self.appender.commit(changes).await?;
        }
        if fate == CommitFate::Succeeds { Ok(()) } else { Err(injected_error()) }
    }
}
