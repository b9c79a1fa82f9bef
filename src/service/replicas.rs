//! Finds out what other replicas have appended, and tells the writer.

use std::{sync::Arc, time::Duration};

use tokio::{sync::mpsc::UnboundedReceiver, time::sleep};

use super::{Shared, batch::Mark, error::Cause, job::Job, writer::Event};
use crate::{
    log::{Notice, OutageRow, Position},
    store::{Lane, Reader, Result, Tip},
};

/// Notifications can get lost. And with no replica, this is how an idle server finds a lost file.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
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
    loop {
        let mut reads = Vec::new();
        tokio::select! {
            1.. = arrivals.recv_many(&mut reads, usize::MAX) => {}
            () = shared.appended.notified() => {}
            () = sleep(POLL_INTERVAL) => {}
        }
        match look(&shared).await {
            Ok(None) => {}
            Ok(Some(stretch)) => shared.queue.tell(Event::Followed(Ok(Box::new(stretch)))),
            Err(error) => {
                shared.queue.tell(Event::Followed(Err(error)));
                reads.drain(..).for_each(|read| read.refuse(Cause::StorageUnavailable));
            }
        }
        reads.into_iter().for_each(|read| shared.queue.tell(Event::Job(read)));
    }
}

async fn look(shared: &Shared) -> Result<Option<Stretch>> {
    let asked = shared.clock.instant();
    let Some(tip) = shared.store.tip().await? else { return Ok(None) };
    shared.clock.correct(tip.now, asked);
    read_up_to(tip, shared.bulletin.durable(), shared).await.map(Some)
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
