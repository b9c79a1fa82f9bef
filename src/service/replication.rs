//! Keeps looking at the log, and tells the writer what other replicas have appended.
//!
//! A pulse needs a look that works. With no replica, a look only checks that the files are still there.

use std::{iter, sync::Arc, time::Duration};

use tokio::{
    sync::{Notify, mpsc::UnboundedReceiver},
    task::yield_now,
    time::sleep,
};

use super::{
    Shared,
    error::Cause,
    queue::job::Job,
    writer::{WriterInput, batch::Watermark},
};
use crate::{
    log::{LoggedEvent, OutageRow, Position},
    store::{LogEnd, Reader, ReaderPool, Result, StoreError},
};

const PULSE_INTERVAL: Duration = Duration::from_millis(50);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);
/// On a new connection, a move and its reply wait about this often for their turn on a thread.
const MOVE_HOPS: usize = 12;
/// Further behind than this, a replica forgets its games instead of following each event.
const MAX_EVENTS: usize = 20_000;

/// The log from a known place to its end.
pub(super) struct LogTail {
    pub after: Position,
    /// It can lie beyond the tip, since the events are read a moment later.
    pub end: Position,
    pub log_end: LogEnd,
    /// `None` if they are too many or damaged, or if positions were skipped. Loads know best then.
    pub events: Option<Vec<LoggedEvent>>,
    /// Those that are new.
    pub outages: Vec<OutageRow>,
}

pub(super) async fn follow(shared: Arc<Shared>, arrivals: UnboundedReceiver<Job>) -> WriterInput {
    let pulse_due = Notify::new();
    tokio::select! {
        never = keep_looking(&shared, arrivals, &pulse_due) => never,
        never = keep_time(&pulse_due) => never,
    }
}

/// Looks at the log when it may have grown. A read must see every write that was acknowledged
/// before it, so it goes on to the writer only behind a look that began after it came.
async fn keep_looking(
    shared: &Shared,
    mut arrivals: UnboundedReceiver<Job>,
    pulse_due: &Notify,
) -> WriterInput {
    loop {
        let mut reads = Vec::new();
        let is_pulse_due = tokio::select! {
            biased;
            () = pulse_due.notified() => true,
            1.. = arrivals.recv_many(&mut reads, usize::MAX) => false,
            () = shared.appended.notified() => false,
        };
        // Where looks are slow, a pulse is always due. So each look takes the waiting reads along.
        reads.extend(iter::from_fn(|| arrivals.try_recv().ok()));
        if let Err(error) = look(shared).await {
            shared.queue.send(WriterInput::Followed(Err(error)));
            reads.into_iter().for_each(|read| read.refuse(Cause::StorageUnavailable));
            sleep(PAUSE_AFTER_FAILURE).await;
            continue;
        }
        if is_pulse_due {
            shared.queue.pulse();
        }
        reads.into_iter().for_each(|read| shared.queue.send(WriterInput::Job(read)));
    }
}

async fn keep_time(pulse_due: &Notify) -> WriterInput {
    loop {
        pulse_due.notify_one();
        sleep(PULSE_INTERVAL).await;
        // Threads that are too busy for a prompt move must be too busy for a pulse.
        for _ in 0..MOVE_HOPS {
            yield_now().await;
        }
    }
}

async fn look(shared: &Shared) -> Result<()> {
    let asked = shared.clock.instant();
    let known_before = shared.published.durable();
    let Some(log_end) = shared.store.tip().await? else { return Ok(()) };
    shared.clock.correct(log_end.now, asked);
    check_holds(log_end, known_before)?;
    let tail = read_up_to(log_end, shared.published.durable(), shared).await?;
    shared.queue.send(WriterInput::Followed(Ok(Box::new(tail))));
    Ok(())
}

/// Fails if the log is shorter than it was `known` to be before the tip was read.
pub(super) fn check_holds(log_end: LogEnd, known: Watermark) -> Result<()> {
    let holds = log_end.head.position >= known.position.0 && log_end.outages >= known.outages;
    if holds { Ok(()) } else { Err(StoreError::WentBack) }
}

pub(super) async fn read_up_to(
    log_end: LogEnd,
    known: Watermark,
    shared: &Shared,
) -> Result<LogTail> {
    let after = known.position;
    let end = Position(log_end.head.position);
    let mut tail = LogTail { after, end, log_end, events: Some(Vec::new()), outages: Vec::new() };
    if known.covers(tail.mark()) {
        return Ok(tail);
    }
    let mut reader = shared.store.reader(ReaderPool::Service).await?;
    if log_end.outages > known.outages {
        tail.outages = reader.outages_after(known.outages).await?;
    }
    if end > after {
        tail.events = read_events(&mut reader, after, end).await?;
        // Another replica may have written since the log went back, which hides that it was shorter.
        let follows_on = tail.events.as_deref().is_some_and(|events| follows(events, after));
        if !follows_on && reader.intact_end_if_lost(after).await?.is_some() {
            return Err(StoreError::WentBack);
        }
    }
    if let Some(last) = tail.events.iter().flatten().next_back() {
        tail.end = last.record.position;
    }
    Ok(tail)
}

/// Reads on to the very end, or a game that was deleted since the tip would only lack its last events.
async fn read_events(
    reader: &mut Reader,
    after: Position,
    log_end: Position,
) -> Result<Option<Vec<LoggedEvent>>> {
    if log_end.0 - after.0 >= MAX_EVENTS as i64 {
        return Ok(None);
    }
    let page = reader.notices_after(after, MAX_EVENTS).await?;
    let Ok(events) = page.into_iter().collect::<Result<Vec<_>, _>>() else { return Ok(None) };
    let reaches_tip = events.last().is_some_and(|last| last.record.position >= log_end);
    Ok((reaches_tip && events.len() < MAX_EVENTS).then_some(events))
}

/// Whether the events begin at the very next position. Only then can `after` not have been lost.
pub(super) fn follows(events: &[LoggedEvent], after: Position) -> bool {
    events.first().is_some_and(|first| first.record.position == after.next())
}

impl LogTail {
    pub fn mark(&self) -> Watermark {
        Watermark { position: self.end, outages: self.log_end.outages }
    }
}
