//! `WatchEvents`: the events of all games or of one round, in the order of the log.

use futures_util::{FutureExt, Stream, stream::try_unfold};
use tokio::time::{Instant, timeout_at};

use super::{
    cursors::TrackedCursor,
    feed::{PROGRESS_INTERVAL, Topic, count_that_fit},
    rounds::RoundFilter,
    source::EventSource,
};
use crate::{
    auth::Principal,
    engine::Labels,
    log::{LoggedEvent, Payload, Position},
    service::{
        Service,
        calls::EventPage,
        error::{ErrorKind, Result},
    },
    store::begin_right_after,
};

/// The most that a stream holds for a client that has stopped reading.
const PAGE_EVENTS: usize = 1024;
const PAGE_BYTES: usize = 512 << 10;

/// One item of the stream.
pub(crate) struct LogStreamItem {
    /// Empty if the item only reports progress past events that the filter skipped.
    pub events: Vec<LoggedEvent>,
    /// The cursor to resume after.
    pub position: Position,
}

/// Which events a stream wants.
pub(crate) struct FeedFilter {
    pub labels: Labels,
    pub endings_only: bool,
}

struct LogStream {
    source: EventSource,
    /// Every event up to here has been sent or skipped.
    cursor: Position,
    /// `None` for a token, whose spectators should wake no operator.
    tracked_cursor: Option<TrackedCursor>,
    filter: FeedFilter,
}

impl Service {
    /// Follows the log from after a position, or else from now. Also returns where it starts.
    pub async fn watch_events(
        &self,
        after: Option<Position>,
        filter: FeedFilter,
    ) -> Result<(Position, impl Stream<Item = Result<LogStreamItem>> + use<>)> {
        let round = match &self.principal {
            Principal::Round(labels) => {
                Some(RoundFilter { labels: labels.clone(), is_for_key: false })
            }
            _ if filter.labels.is_empty() => None,
            _ => Some(RoundFilter { labels: filter.labels.clone().into(), is_for_key: true }),
        };
        let source = EventSource::open(self, round.map(Topic::Round))?;
        let cursor = match after {
            Some(cursor) => {
                check_cursor(self, cursor).await?;
                cursor
            }
            None => self.reader().await?.last_position().await?,
        };
        let has_key = matches!(self.principal, Principal::Key);
        let tracked_cursor = has_key.then(|| self.shared.feed_cursors.track(cursor));
        let stream = LogStream { source, cursor, tracked_cursor, filter };
        Ok((cursor, try_unfold(stream, LogStream::next)))
    }
}

impl LogStream {
    /// Waits for events that pass the filter, or until it is time to report progress.
    async fn next(mut self) -> Result<Option<(LogStreamItem, Self)>> {
        let sent = self.cursor;
        let report_progress_at = Instant::now() + PROGRESS_INTERVAL;
        loop {
            let after = self.cursor;
            let page = self.source.next(|source| read_page(source, after).boxed());
            let mut events = if after > sent {
                timeout_at(report_progress_at, page).await.unwrap_or(Ok(Vec::new()))?
            } else {
                page.await?
            };
            events.retain(|event| event.record.position > after);
            let last = events.last().map_or(after, |event| event.record.position);
            self.cursor = last.max(self.source.progress);
            if let Some(tracked) = &self.tracked_cursor {
                tracked.set(self.cursor);
            }
            events.retain(|event| self.passes_filter(event));
            let is_progress_due = self.cursor > sent && Instant::now() >= report_progress_at;
            if !events.is_empty() || is_progress_due {
                return Ok(Some((LogStreamItem { events, position: self.cursor }, self)));
            }
        }
    }

    fn passes_filter(&self, event: &LoggedEvent) -> bool {
        if matches!(event.record.payload, Payload::Deleted(..)) {
            // A deletion has no labels, so it would show a round's token the ids of other games.
            return matches!(self.source.service.principal, Principal::Key);
        }
        let FeedFilter { labels, endings_only } = &self.filter;
        event.has_labels(labels) && (!endings_only || event.record.ends_game())
    }
}

async fn read_page(source: &EventSource, after: Position) -> Result<EventPage> {
    let service = &source.service;
    let has_key = matches!(service.principal, Principal::Key);
    let _catch_up_permits = if has_key { None } else { source.catch_up_permits().await };
    let _read_permit = service.read_permit()?;
    let page = service.reader().await?.events_after(after, PAGE_EVENTS).await?;
    let read_count = page.len();
    let leading_damage = page.first().and_then(|first| first.as_ref().err().copied());
    let mut events: Vec<_> = page.into_iter().map_while(Result::ok).collect();
    // The database can be restored under an open stream too.
    if !begin_right_after(&events, after) {
        check_cursor(service, after).await?;
    }
    // The events before any damage go out first. The next page then begins with the damage.
    if let Some(damage) = leading_damage {
        return Err(damage.into());
    }
    events.truncate(count_that_fit(&events, PAGE_BYTES));
    let has_more = read_count == PAGE_EVENTS || events.len() < read_count;
    Ok(EventPage { events, has_more })
}

/// Fails if the log does not hold a cursor's position. A cursor past the end of the log was lost in
/// a restore, unless it is further on than any log can have come by now.
async fn check_cursor(service: &Service, asked: Position) -> Result<()> {
    let mut reader = service.reader().await?;
    let Some(intact) = reader.last_kept_if_lost(asked).await? else { return Ok(()) };
    if asked > Position::unused_before(service.now()) && intact == reader.last_position().await? {
        return Err(ErrorKind::PositionAhead { asked, head: intact }.into());
    }
    Err(ErrorKind::PositionLost { asked, intact }.into())
}
