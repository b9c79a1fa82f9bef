//! `WatchGame`: one game's events, and the game again whenever an outage moves its deadline.

use std::{mem, slice, time::Duration};

use futures_util::{FutureExt, Stream, stream::try_unfold};
use tokio::time::{Instant, timeout_at};

use super::{feed::Topic, source::EventSource};
use crate::{
    engine::{Time, Version},
    log::{EventRecord, GameId, LoggedEvent, Payload, Position},
    service::{
        RETRY_DELAY, Service,
        calls::EventPage,
        error::{Error, ErrorKind, Result},
        queue::Snapshot,
    },
    store::GameLookup,
};

/// The most events that a stream holds for a client that has stopped reading.
const PAGE_EVENTS: usize = 256;
/// After an outage, the streams check their deadlines this far apart on average.
const DEADLINE_CHECK_SPACING: Duration = Duration::from_micros(200);

/// One item of the stream.
pub(crate) enum GameStreamItem {
    Events(Vec<LoggedEvent>),
    /// The whole game, because an outage has moved its deadline.
    Game(Box<Snapshot>),
}

struct GameStream {
    source: EventSource,
    id: GameId,
    /// The last version that was sent, or `None` once the game's ending was.
    sent_version: Option<Version>,
    /// Where that version is in the log. After a restore, a version can stand for another event.
    sent_position: Position,
    /// The game's version when the stream began. An ending before that has been overruled.
    version_at_start: Version,
    has_clock: bool,
    /// When to check the deadline, if an outage may have moved it since the last check.
    next_deadline_check: Option<Instant>,
    /// The last deadline that was sent with a whole game.
    sent_deadline: Option<Time>,
}

impl Service {
    /// Follows one game from after a version, or else from the snapshot that this also returns.
    pub async fn watch_game(
        &self,
        id: GameId,
        after: Option<Version>,
    ) -> Result<(Snapshot, impl Stream<Item = Result<GameStreamItem>> + use<>)> {
        let mut source = EventSource::open(self, Some(Topic::Game(id.clone())))?;
        let (snapshot, position) = self.snapshot_and_position(id.clone(), after).await?;
        let game = &snapshot.game;
        let version = after.unwrap_or(game.version());
        source.is_behind = version < game.version();
        let has_more = source.is_behind || !game.state().is_over();
        let stream = GameStream {
            source,
            id,
            sent_version: has_more.then_some(version),
            sent_position: position,
            version_at_start: game.version(),
            has_clock: game.is_timed_and_in_progress(),
            next_deadline_check: snapshot.is_deadline_extended.then(Instant::now),
            sent_deadline: if after.is_none() { game.state().deadline() } else { None },
        };
        Ok((snapshot, try_unfold(stream, GameStream::next)))
    }
}

impl GameStream {
    /// Rare branches are boxed, so that an idle stream does not hold the memory for them.
    async fn next(mut self) -> Result<Option<(GameStreamItem, Self)>> {
        while let Some(version) = self.sent_version {
            self.schedule_deadline_check();
            let check_at = if self.source.is_behind { None } else { self.next_deadline_check };
            if check_at.is_some_and(|time| time <= Instant::now()) {
                match Box::pin(self.check_deadline()).await {
                    Some(snapshot) => {
                        return Ok(Some((GameStreamItem::Game(Box::new(snapshot)), self)));
                    }
                    None => continue,
                }
            }
            let id = &self.id;
            let seen = self.sent_position;
            let page =
                self.source.next(|source| read_page(source, id.clone(), version, seen).boxed());
            let mut events = match check_at {
                Some(time) => Box::pin(timeout_at(time, page)).await.unwrap_or(Ok(Vec::new()))?,
                None => page.await?,
            };
            events.retain(|event| self.advance_past(&event.record));
            if !events.is_empty() {
                return Ok(Some((GameStreamItem::Events(events), self)));
            }
        }
        Ok(None)
    }

    /// Moves the cursor past an event. Returns false if the event has been sent already.
    fn advance_past(&mut self, record: &EventRecord) -> bool {
        let is_deletion = matches!(record.payload, Payload::Deleted(..));
        let is_new = self.sent_version.is_some_and(|sent| is_deletion || record.version > sent);
        if is_new {
            let is_final_ending = record.ends_game() && record.version >= self.version_at_start;
            let is_last = is_deletion || is_final_ending;
            self.sent_version = (!is_last).then_some(record.version);
            self.sent_position = record.position;
        }
        is_new
    }

    /// A stream that is behind may have missed the news of an outage, so it checks too.
    fn schedule_deadline_check(&mut self) {
        let has_new_outage = mem::take(&mut self.source.has_new_outage);
        if self.has_clock && (has_new_outage || self.source.is_behind) {
            self.next_deadline_check.get_or_insert_with(|| spread_out_time(&self.source.service));
        }
    }

    /// Returns the game, if the client has all its events and none of them has the true deadline.
    async fn check_deadline(&mut self) -> Option<Snapshot> {
        self.next_deadline_check = None;
        let service = &self.source.service;
        let snapshot = match service.get_game(self.id.clone()).await {
            Ok(snapshot) => snapshot,
            Err(Error { kind: ErrorKind::Overloaded(_), .. }) => {
                self.next_deadline_check = Some(spread_out_time(service) + RETRY_DELAY);
                return None;
            }
            // The next read of the game's events reports the failure.
            Err(_) => {
                self.source.is_behind = true;
                return None;
            }
        };
        let deadline = snapshot.game.state().deadline();
        let has_all_events = Some(snapshot.game.version()) == self.sent_version;
        if !snapshot.is_deadline_extended || !has_all_events || deadline == self.sent_deadline {
            return None;
        }
        self.sent_deadline = deadline;
        Some(snapshot)
    }
}

/// A random time in the near future, so that an outage does not bring a flood of reads.
fn spread_out_time(service: &Service) -> Instant {
    let watchers = service.max_watchers() - service.free_watchers();
    Instant::now() + DEADLINE_CHECK_SPACING.mul_f64(watchers as f64 * fastrand::f64())
}

async fn read_page(
    source: &EventSource,
    id: GameId,
    after: Version,
    seen: Position,
) -> Result<EventPage> {
    let service = &source.service;
    let page = async {
        let plan = service.plan_page(id, after, Some(seen), PAGE_EVENTS).await?;
        if plan.positions.is_empty() {
            return service.read_page(plan).await;
        }
        let _permits = source.catch_up_permits().await;
        service.read_page(plan).await
    };
    match page.await {
        Err(Error { kind: ErrorKind::Deleted(id), .. }) => read_deletion(service, id).await,
        page => page,
    }
}

/// A page with just the `deleted` event, which is all that is left of a deleted game.
async fn read_deletion(service: &Service, id: GameId) -> Result<EventPage> {
    let mut reader = service.reader().await?;
    if let Some(loaded) = reader.load(slice::from_ref(&id)).await?.pop()
        && let GameLookup::Deleted(_, position) = loaded.lookup
        && let Some(record) = reader.records_at(&[position]).await??.pop()
    {
        let events = vec![LoggedEvent::without_rules(id, record)];
        return Ok(EventPage { events, has_more: false });
    }
    Err(Error::from(ErrorKind::Deleted(id.clone())).with_game_id(&id))
}
