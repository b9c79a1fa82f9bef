//! Does the writer's I/O.

use std::{sync::Arc, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Fuse, try_join_all},
};
use tokio::{
    runtime::Handle,
    task::{JoinSet, spawn_blocking},
    time::{MissedTickBehavior, interval},
};

use super::{
    Claim, Recovery, WriterAction, WriterInput, batch::Watermark, loader::IdsToLoad,
    memory::Memory, state::Writer,
};
use crate::{
    log::Position,
    service::{Shared, clock::Now, queue::Inbox, replication, uptime::Uptime},
    store::{
        Appender, Changes, HeadRow, LoadedGame, ReaderPool, Result, SMALL_COMMIT_ROWS, StoreError,
    },
};

/// With nothing else to wake it, the writer is asked this often whether something is due.
const TICK: Duration = Duration::from_millis(250);
const LOAD_PART_IDS: usize = 512;

/// Runs until the writer has stopped, or one of its tasks has panicked.
pub(in crate::service) async fn drive(shared: Arc<Shared>, mut inbox: Inbox) {
    let Shared { store, options, published, clock, .. } = &*shared;
    let now = || Now { time: clock.now(), instant: clock.instant() };
    let uptime = Uptime::new(store.sharing());
    let memory = Memory::new(
        options.cache_bytes,
        store.sharing().max_lag_events(),
        uptime,
        published.clone(),
    );
    let mut writer = Writer::new(memory, options.max_queue, store.sharing(), now());
    let mut appender = store.appender();
    // The claim or the commit. Every write waits for these, so they do not queue behind other tasks.
    let mut step: Fuse<BoxFuture<WriterInput>> = Fuse::terminated();
    let mut tasks = JoinSet::new();
    tasks.spawn(replication::follow(shared.clone(), inbox.reads));
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut events = Vec::new();
    loop {
        while let Some(action) = writer.poll(now()) {
            match action {
                WriterAction::Recover => {
                    appender = store.appender();
                    tasks.spawn(
                        recover(shared.clone(), appender.clone()).map(WriterInput::Recovered),
                    );
                }
                WriterAction::Claim { known, counts_clocks } => {
                    let claiming = claim(&shared, appender.clone(), known, counts_clocks);
                    step = claiming.map(WriterInput::Claimed).boxed().fuse();
                }
                WriterAction::Commit(changes) => {
                    step = commit(appender.clone(), changes)
                        .map(WriterInput::Committed)
                        .boxed()
                        .fuse();
                }
                WriterAction::Load(wanted) => {
                    tasks.spawn(load(shared.clone(), wanted).map(WriterInput::Loaded));
                }
                WriterAction::Exit => return,
            }
        }
        tokio::select! {
            event = &mut step => events.push(event),
            Some(ended) = tasks.join_next() => match ended {
                Ok(event) => events.push(event),
                Err(_) => return,
            },
            _ = inbox.events.recv_many(&mut events, usize::MAX) => {}
            _ = ticks.tick() => {}
        }
        let now = now();
        events.drain(..).for_each(|event| writer.handle(event, now));
    }
}

/// It only reads, so it works on a full disk.
async fn recover(shared: Arc<Shared>, appender: Arc<dyn Appender>) -> Result<Box<Recovery>> {
    // First, so that a failover during or after the reads breaks this connection.
    appender.connect().await?;
    let mut reader = shared.store.reader(ReaderPool::Service).await?;
    let (head, last) = reader.ends().await?;
    let Some(head) = head.filter(HeadRow::is_intact) else {
        return Err(StoreError::Unfit(
            "the row of `head` is wrong; restart, which mends it".into(),
        ));
    };
    let checkpoint = Position(head.position);
    let end = last.max(checkpoint);
    let outages = reader.recent_outages().await?;
    let lagging = reader.lagging(checkpoint, end).await?;
    Ok(Box::new(Recovery { head, end, outages, lagging }))
}

async fn claim(
    shared: &Shared,
    appender: Arc<dyn Appender>,
    known: Watermark,
    counts_clocks: bool,
) -> Result<Claim> {
    let asked = shared.clock.instant();
    let mut tail = None;
    if let Some(log_end) = appender.claim().await? {
        shared.clock.correct(log_end.now, asked);
        replication::check_holds(log_end, known)?;
        tail = Some(Box::new(replication::read_up_to(log_end, known, shared).await?));
    }
    let mut has_clocks = true;
    if counts_clocks {
        has_clocks = shared.store.reader(ReaderPool::Service).await?.has_clocks().await?;
    }
    Ok(Claim { tail, has_clocks })
}

/// A large one has a thread to itself. Its rows take a while to encode, and between its several
/// statements the database would wait for this one, which serves calls too.
async fn commit(appender: Arc<dyn Appender>, changes: Box<Changes>) -> Result<Box<Changes>> {
    let is_small = changes.len() <= SMALL_COMMIT_ROWS;
    let committing = async move { appender.commit(&changes).await.map(|()| changes) };
    if is_small {
        return committing.await;
    }
    let ended = spawn_blocking(|| Handle::current().block_on(committing)).await;
    ended.map_err(|error| StoreError::Unfit(format!("a commit was cut short: {error}")))?
}

/// In parts, so that one is replayed while the database reads the next.
async fn load(shared: Arc<Shared>, wanted: IdsToLoad) -> Result<Vec<LoadedGame>> {
    let mut parts = Vec::new();
    for ids in wanted.iter().flat_map(|ids| ids.chunks(LOAD_PART_IDS)) {
        parts.push(async { shared.store.reader(ReaderPool::Service).await?.load(ids).await });
    }
    Ok(try_join_all(parts).await?.into_iter().flatten().collect())
}
