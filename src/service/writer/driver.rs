//! Does the I/O that the writer's state machine asks for, and feeds it the results.

use std::{sync::Arc, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Fuse, try_join_all},
};
use tokio::{
    runtime::Handle,
    sync::mpsc::UnboundedReceiver,
    task::{JoinSet, spawn_blocking, yield_now},
    time::{MissedTickBehavior, interval, sleep},
};

use super::{LogLock, Recovery, WriterAction, WriterInput, loader::IdsToLoad, state::Writer};
use crate::{
    log::Position,
    service::{
        Shared,
        clock::Now,
        queue::{Receivers, WriterMessage},
        replication::keep_polling,
        uptime::keep_sending_heartbeats,
    },
    store::{
        Appender, Changes, HeadRow, LoadedGame, LogTail, ReaderPool, Result, SMALL_COMMIT_ROWS,
        StoreError, Watermark,
    },
};

/// With nothing else to wake it, the writer is asked this often whether something is due.
const TICK_INTERVAL: Duration = Duration::from_millis(250);
/// How long writes may wait for others to share their commit. tokio's timers can add as much again.
const GATHER_TIMEOUT: Duration = Duration::from_millis(1);
const IDS_PER_LOAD_QUERY: usize = 512;

/// Runs the writer until it has stopped, or one of its tasks has panicked.
pub(in crate::service) async fn drive(shared: Arc<Shared>, receivers: Receivers) {
    let Shared { store, options, published, clock, .. } = &*shared;
    let now = || Now { time: clock.now(), instant: clock.instant() };
    let mut writer = Writer::new(options, store.sharing(), published.clone(), now());
    let mut appender = store.appender();

    // Every write waits for the lock and the commit, so these run here and not behind other tasks.
    let mut lock_or_commit: Fuse<BoxFuture<WriterInput>> = Fuse::terminated();
    let mut tasks = JoinSet::new();
    tasks.spawn(poll_and_beat(shared.clone(), receivers.poller));
    let mut ticks = interval(TICK_INTERVAL);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut inbox = receivers.writer;
    let mut messages = Vec::new();

    loop {
        while let Some(action) = writer.poll(now()) {
            match action {
                WriterAction::Recover => {
                    appender = store.appender();
                    let recovering = recover(shared.clone(), appender.clone());
                    tasks.spawn(recovering.map(WriterInput::Recovered));
                }
                WriterAction::Wait => {
                    let waiting = sleep(GATHER_TIMEOUT);
                    lock_or_commit = waiting.map(|()| WriterInput::Waited).boxed().fuse();
                }
                WriterAction::Lock { known, checks_for_timed_games } => {
                    let locking = lock(&shared, appender.clone(), known, checks_for_timed_games);
                    lock_or_commit = locking.map(WriterInput::Locked).boxed().fuse();
                }
                WriterAction::Commit(changes) => {
                    let committing = commit(appender.clone(), changes);
                    lock_or_commit = committing.map(WriterInput::Committed).boxed().fuse();
                }
                WriterAction::Load(ids) => {
                    tasks.spawn(load(shared.clone(), ids).map(WriterInput::Loaded));
                }
                WriterAction::Exit => return,
            }
        }
        tokio::select! {
            biased;
            () = yield_now(), if writer.wants_next_turn(clock.instant()) => {
                writer.handle(WriterInput::NextTurn, now());
            }
            input = &mut lock_or_commit => writer.handle(input, now()),
            Some(joined) = tasks.join_next() => match joined {
                Ok(input) => writer.handle(input, now()),
                Err(_panic) => return,
            },
            _ = inbox.recv_many(&mut messages, usize::MAX) => {
                let now = now();
                for message in messages.drain(..) {
                    writer.handle(WriterInput::Message(message), now);
                }
            }
            _ = ticks.tick() => {}
        }
    }
}

/// Never ends.
async fn poll_and_beat(
    shared: Arc<Shared>,
    inbox: UnboundedReceiver<WriterMessage>,
) -> WriterInput {
    tokio::select! {
        never = keep_polling(&shared, inbox) => match never {},
        never = keep_sending_heartbeats(&shared.queue) => match never {},
    }
}

/// A recovery only reads, so it works on a full disk.
async fn recover(shared: Arc<Shared>, appender: Arc<dyn Appender>) -> Result<Box<Recovery>> {
    // Connect before reading. A failover after this breaks the connection and forces a new
    // recovery, so the writer never appends to one log with what it has read from another.
    appender.connect().await?;
    let mut reader = shared.store.reader(ReaderPool::Service).await?;
    let (head, last_used) = reader.head_and_last_position().await?;
    let Some(head) = head.filter(HeadRow::matches_checksum) else {
        let problem = "the row of `head` is wrong; restart, which mends it";
        return Err(StoreError::Unusable(problem.into()));
    };
    let checkpoint = Position(head.position);
    let last_position = last_used.max(checkpoint);
    let outages = reader.recent_outages().await?;
    let lagging_games = reader.lagging_games(checkpoint, last_position).await?;
    Ok(Box::new(Recovery { head, last_position, outages, lagging_games }))
}

async fn lock(
    shared: &Shared,
    appender: Arc<dyn Appender>,
    known: Watermark,
    checks_for_timed_games: bool,
) -> Result<LogLock> {
    let asked_at = shared.clock.instant();
    let mut lock = LogLock { tail: None, may_have_timed_games: true };
    if let Some(log_end) = appender.lock().await? {
        shared.clock.correct(log_end.now, asked_at);
        log_end.check_reaches(known)?;
        lock.tail = Some(Box::new(LogTail::read(&*shared.store, known, log_end).await?));
    }
    if checks_for_timed_games {
        let mut reader = shared.store.reader(ReaderPool::Service).await?;
        lock.may_have_timed_games = reader.has_timed_games().await?;
    }
    Ok(lock)
}

/// Commits a batch. A large batch runs on a blocking thread, because its rows take a while to
/// encode, and because between its statements the database would wait for this thread's other work.
async fn commit(appender: Arc<dyn Appender>, changes: Box<Changes>) -> Result<Box<Changes>> {
    let is_small = changes.len() <= SMALL_COMMIT_ROWS;
    let committing = async move { appender.commit(&changes).await.map(|()| changes) };
    if is_small {
        return committing.await;
    }
    let joined = spawn_blocking(|| Handle::current().block_on(committing)).await;
    joined.map_err(|error| StoreError::Unusable(format!("a commit was cut short: {error}")))?
}

/// Loads games in parts, so that one part is replayed while the database reads the next.
async fn load(shared: Arc<Shared>, ids: IdsToLoad) -> Result<Vec<LoadedGame>> {
    let mut parts = Vec::new();
    for part in ids.iter().flat_map(|class| class.chunks(IDS_PER_LOAD_QUERY)) {
        parts.push(async { shared.store.reader(ReaderPool::Service).await?.load(part).await });
    }
    Ok(try_join_all(parts).await?.into_iter().flatten().collect())
}
