//! Reads what other processes have appended to the log since a known point.

use super::{
    backend::{LogEnd, ReaderPool, Store},
    error::{Result, StoreError},
    reader::Reader,
};
use crate::{
    engine::Outages,
    log::{LoggedEvent, OutageRow, Position},
};

/// A replica that is further behind than this drops its cache instead of replaying each event.
const MAX_TAIL_EVENTS: usize = 20_000;

/// How far the log has come, in events and in outages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Watermark {
    pub position: Position,
    /// The number of outages.
    pub outages: usize,
}

/// The part of the log from a known position to its end.
pub(crate) struct LogTail {
    pub after: Position,
    /// The last position. It can be past `log_end`, because the events are read a moment later.
    pub last: Position,
    pub log_end: LogEnd,
    /// `None` if the events are too many or damaged, or if positions were skipped. The games must
    /// then be loaded again.
    pub events: Option<Vec<LoggedEvent>>,
    pub new_outages: Vec<OutageRow>,
}

impl Watermark {
    pub fn new(position: Position, outages: &Outages) -> Self {
        Self { position, outages: outages.len() }
    }

    /// Whether this is at or past `other`.
    pub fn covers(self, other: Self) -> bool {
        self.position >= other.position && self.outages >= other.outages
    }
}

impl LogEnd {
    /// Fails if the log is shorter than it was `known` to be before its end was read.
    pub fn check_reaches(self, known: Watermark) -> Result<()> {
        if self.watermark().covers(known) { Ok(()) } else { Err(StoreError::LogRewound) }
    }

    fn watermark(self) -> Watermark {
        Watermark { position: Position(self.head.position), outages: self.outages }
    }
}

impl LogTail {
    /// Reads the log from `known` to its end. It takes no connection if there is nothing new.
    pub async fn read(store: &dyn Store, known: Watermark, log_end: LogEnd) -> Result<Self> {
        let after = known.position;
        let last = log_end.watermark().position;
        let mut tail =
            Self { after, last, log_end, events: Some(Vec::new()), new_outages: Vec::new() };
        if known.covers(log_end.watermark()) {
            return Ok(tail);
        }
        let mut reader = store.reader(ReaderPool::Service).await?;
        if log_end.outages > known.outages {
            tail.new_outages = reader.outages_after(known.outages).await?;
        }
        if last > after {
            tail.events = read_events(&mut reader, after, last).await?;
            // Another replica may have written since the log went back, which hides that it did.
            let is_adjacent =
                tail.events.as_deref().is_some_and(|new| begin_right_after(new, after));
            if !is_adjacent && reader.last_kept_if_lost(after).await?.is_some() {
                return Err(StoreError::LogRewound);
            }
        }
        if let Some(event) = tail.events.iter().flatten().next_back() {
            tail.last = event.record.position;
        }
        Ok(tail)
    }

    pub fn watermark(&self) -> Watermark {
        Watermark { position: self.last, outages: self.log_end.outages }
    }
}

/// Whether the first event has the very next position. If so, a restore cannot have lost `after`.
pub(crate) fn begin_right_after(events: &[LoggedEvent], after: Position) -> bool {
    events.first().is_some_and(|first| first.record.position == after.next())
}

/// Reads on past `last`. Otherwise a game that was deleted meanwhile would lack its latest events,
/// and its deletion too.
async fn read_events(
    reader: &mut Reader,
    after: Position,
    last: Position,
) -> Result<Option<Vec<LoggedEvent>>> {
    if last.0 - after.0 >= MAX_TAIL_EVENTS as i64 {
        return Ok(None);
    }
    let page = reader.events_after(after, MAX_TAIL_EVENTS).await?;
    let Ok(events) = page.into_iter().collect::<Result<Vec<_>, _>>() else { return Ok(None) };
    let reaches_last = events.last().is_some_and(|event| event.record.position >= last);
    Ok((reaches_last && events.len() < MAX_TAIL_EVENTS).then_some(events))
}
