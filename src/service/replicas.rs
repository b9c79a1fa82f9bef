//! Keeps looking at the log, and tells the writer what other replicas have appended.
//!
//! Each look that works is a pulse. With no replica, it only checks that the files are still there.

use std::{sync::Arc, time::Duration};

use tokio::{sync::mpsc::UnboundedReceiver, task::yield_now, time::sleep};

use super::{Shared, batch::Mark, error::Cause, job::Job, writer::Event};
use crate::{
    log::{Notice, OutageRow, Position},
    store::{Lane, Reader, Result, Tip},
};

const PULSE_INTERVAL: Duration = Duration::from_millis(50);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);
/// On a new connection, a move and its reply wait about this often for their turn on a thread.
const MOVE_HOPS: usize = 12;
/// Further behind than this, a replica forgets its games instead of following each event.
const MOST_EVENTS: usize = 20_000;

/// The log from a known place to its end.
pub(super) struct Stretch {
    pub after: Position,
    /// It can lie beyond the tip, since the events are read a moment later.
    pub end: Position,
    pub tip: Tip,
    /// `None` if they are too many or damaged, or if positions were skipped. Loads know best then.
    pub events: Option<Vec<Notice>>,
    /// Those that are new.
    pub outages: Vec<OutageRow>,
}

/// Looks at the log when it may have grown. A read must see every write that was acknowledged
/// before it, so it goes on to the writer only behind a look that began after it came.
pub(super) async fn follow(shared: Arc<Shared>, mut arrivals: UnboundedReceiver<Job>) -> Event {
    let mut pause = Duration::ZERO;
    loop {
        let mut reads = Vec::new();
        tokio::select! {
            1.. = arrivals.recv_many(&mut reads, usize::MAX) => {}
            () = shared.appended.notified() => {}
            () = wait_as_a_move_would(pause) => {}
        }
        match look(&shared).await {
            Ok(()) => pause = PULSE_INTERVAL,
            Err(error) => {
                pause = PAUSE_AFTER_FAILURE;
                shared.queue.tell(Event::Followed(Err(error)));
                reads.drain(..).for_each(|read| read.refuse(Cause::StorageUnavailable));
            }
        }
        reads.into_iter().for_each(|read| shared.queue.tell(Event::Job(read)));
    }
}

/// So that threads which are too busy for a prompt move are too busy for a pulse.
async fn wait_as_a_move_would(pause: Duration) {
    sleep(pause).await;
    for _ in 0..MOVE_HOPS {
        yield_now().await;
    }
}

async fn look(shared: &Shared) -> Result<()> {
    let asked = shared.clock.instant();
    if let Some(tip) = shared.store.tip().await? {
        shared.clock.correct(tip.now, asked);
        let stretch = read_up_to(tip, shared.bulletin.durable(), shared).await?;
        shared.queue.tell(Event::Followed(Ok(Box::new(stretch))));
    }
    shared.queue.pulse();
    Ok(())
}

pub(super) async fn read_up_to(tip: Tip, known: Mark, shared: &Shared) -> Result<Stretch> {
    let after = known.position;
    let end = Position(tip.head.position);
    let mut stretch = Stretch { after, end, tip, events: Some(Vec::new()), outages: Vec::new() };
    if known.covers(stretch.mark()) {
        return Ok(stretch);
    }
    let mut reader = shared.store.reader(Lane::Service).await?;
    if tip.outages > known.outages {
        stretch.outages = reader.outages_after(known.outages).await?;
    }
    if end > after {
        stretch.events = read_events(&mut reader, after, end).await?;
    }
    if let Some(last) = stretch.events.iter().flatten().next_back() {
        stretch.end = last.record.position;
    }
    Ok(stretch)
}

/// Reads on to the very end, or a game that was deleted since the tip would only lack its last events.
async fn read_events(
    reader: &mut Reader,
    after: Position,
    tip: Position,
) -> Result<Option<Vec<Notice>>> {
    if tip.0 - after.0 >= MOST_EVENTS as i64 {
        return Ok(None);
    }
    let page = reader.notices_after(after, MOST_EVENTS).await?;
    let Ok(events) = page.into_iter().collect::<Result<Vec<_>, _>>() else { return Ok(None) };
    let reaches_tip = events.last().is_some_and(|last| last.record.position >= tip);
    Ok((reaches_tip && events.len() < MOST_EVENTS).then_some(events))
}

impl Stretch {
    pub fn mark(&self) -> Mark {
        Mark { position: self.end, outages: self.tip.outages }
    }
}
