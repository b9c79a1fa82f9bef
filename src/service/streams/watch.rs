//! Both watches: read the store up to its end, join the live feed, and go back on any lag.

use std::{mem, slice, time::Duration};

use futures_util::{FutureExt, Stream, future::BoxFuture, stream::try_unfold};
use tokio::{
    sync::{OwnedSemaphorePermit, SemaphorePermit},
    time::{Instant, sleep, timeout_at},
};

use super::{
    feed::{FeedMessage, PROGRESS_INTERVAL, Subscription, Topic, count_that_fit},
    rounds::RoundFilter,
};
use crate::{
    auth::Principal,
    engine::{Action, Labels, Ruling, Time, Version},
    log::{GameId, LoggedEvent, LoggedGame, Payload, Position},
    service::{
        RETRY_DELAY, Service,
        calls::reads::{EventPage, Snapshot, check_version},
        error::{Cause, Error, Result},
        replication::follows,
    },
    store::GameLookup,
};

/// What a stalled reader holds at most.
const GAME_PAGE_EVENTS: usize = 256;
const LOG_PAGE_EVENTS: usize = 1024;
const LOG_PAGE_BYTES: usize = 512 << 10;

/// After an outage, the watchers of games look at their deadlines this far apart on average.
const LOOK_SPACING: Duration = Duration::from_micros(200);

pub(crate) enum GameNews {
    Events(Vec<LoggedEvent>),
    /// An outage has moved the deadline.
    Game(Box<Snapshot>),
}

pub(crate) struct LogNews {
    /// There are none only if a filter skipped them.
    pub events: Vec<LoggedEvent>,
    /// Where to resume after.
    pub position: Position,
}

pub(crate) struct FeedFilter {
    pub labels: Labels,
    pub endings_only: bool,
}

/// Gives events from the store while a stream is behind, and else from the live feed. Some come twice.
struct EventSource {
    service: Service,
    live: Subscription,
    is_behind: bool,
    has_heard_of_outage: bool,
    /// The live feed has no more events for this stream up to here.
    progress: Position,
    _permit: OwnedSemaphorePermit,
}

struct GameWatch {
    source: EventSource,
    id: GameId,
    /// The last version that was sent, or `None` once the game's end was.
    version: Option<Version>,
    /// Where that version is in the log. After a restore, a version can stand for another event.
    position: Position,
    /// The game's version when the stream began. An ending before it has been overruled.
    opened_at: Version,
    has_clock: bool,
    /// When to look at the deadline, if an outage may have moved it since the last look.
    next_look: Option<Instant>,
    /// The last deadline that was sent with a whole game.
    shown_deadline: Option<Time>,
}

struct LogWatch {
    source: EventSource,
    position: Position,
    filter: FeedFilter,
}

impl Service {
    /// Follows one game from after a version, or else from the snapshot that comes with it.
    pub async fn watch_game(
        &self,
        id: GameId,
        after: Option<Version>,
    ) -> Result<(Snapshot, impl Stream<Item = Result<GameNews>> + use<>)> {
        let mut source = self.source(Some(Topic::Game(id.clone())))?;
        let look = move |logged_game: &LoggedGame| {
            let version = after.unwrap_or(logged_game.game().version());
            check_version(logged_game.game(), version)?;
            Ok((logged_game.game().clone(), version, logged_game.position_of(version)))
        };
        let (game, version, position) = self.look(id.clone(), look).await?;
        let snapshot = Snapshot::new(id.clone(), game, &self.shared.published.outages());
        let game = &snapshot.game;
        source.is_behind = version < game.version();
        let has_more = source.is_behind || !game.state().is_over();
        let watch = GameWatch {
            source,
            id,
            version: has_more.then_some(version),
            position,
            opened_at: game.version(),
            has_clock: game.has_running_clock(),
            next_look: snapshot.is_deadline_extended.then(Instant::now),
            shown_deadline: game.state().deadline().filter(|_| after.is_none()),
        };
        Ok((snapshot, try_unfold(watch, GameWatch::next)))
    }

    /// Follows all games from after a position, or else from now. Also returns where it starts.
    pub async fn watch_log(
        &self,
        after: Option<Position>,
        filter: FeedFilter,
    ) -> Result<(Position, impl Stream<Item = Result<LogNews>> + use<>)> {
        let round = match &self.principal {
            Principal::Round(labels) => {
                Some(RoundFilter { labels: labels.clone(), is_for_key: false })
            }
            _ if filter.labels.is_empty() => None,
            _ => Some(RoundFilter { labels: filter.labels.clone().into(), is_for_key: true }),
        };
        let source = self.source(round.map(Topic::Round))?;
        let asked = match after {
            Some(cursor) => self.check_cursor(cursor).await.map(|()| cursor)?,
            None => self.reader().await?.head().await?,
        };
        Ok((asked, try_unfold(LogWatch { source, position: asked, filter }, LogWatch::next)))
    }

    pub fn max_watchers(&self) -> usize {
        self.shared.options.max_watchers
    }

    pub fn free_watchers(&self) -> usize {
        self.shared.watchers.available_permits()
    }

    /// A cursor past the end of the log was lost with it, unless no log can have come so far yet.
    async fn check_cursor(&self, asked: Position) -> Result<()> {
        let mut reader = self.reader().await?;
        let Some(intact) = reader.intact_end_if_lost(asked).await? else { return Ok(()) };
        if asked > Position::at(self.now()) && intact == reader.head().await? {
            return Err(Cause::PositionAhead { asked, head: intact }.into());
        }
        Err(Cause::PositionLost { asked, intact }.into())
    }

    fn source(&self, topic: Option<Topic>) -> Result<EventSource> {
        let permit = self.shared.watchers.clone().try_acquire_owned();
        let permit =
            permit.map_err(|_| Cause::Overloaded("the server has all the watchers it may"))?;
        Ok(EventSource {
            _permit: permit,
            service: self.clone(),
            live: self.shared.published.feed.subscribe(topic),
            is_behind: true,
            has_heard_of_outage: false,
            progress: Position(0),
        })
    }

    /// A random moment, so that an outage does not bring a flood of reads.
    fn time_to_look(&self) -> Instant {
        let watchers = self.max_watchers() - self.free_watchers();
        Instant::now() + LOOK_SPACING.mul_f64(watchers as f64 * fastrand::f64())
    }
}

impl EventSource {
    /// The next events, which may be none. `read` is boxed, so that an idle watcher is small.
    async fn next(
        &mut self,
        read: impl FnOnce(&Self) -> BoxFuture<'_, Result<EventPage>>,
    ) -> Result<Vec<LoggedEvent>> {
        let draining = &self.service.shared.draining;
        if !self.is_behind {
            match draining.run_until_cancelled(self.live.next()).await.ok_or(Cause::ShuttingDown)? {
                FeedMessage::Events(events) if !self.revokes_own_seat(&events) => {
                    return Ok(events.to_vec());
                }
                // A read checks the token again.
                FeedMessage::Events(_) | FeedMessage::Reread => self.is_behind = true,
                FeedMessage::Outage => self.has_heard_of_outage = true,
                FeedMessage::Progress(position) => self.progress = position,
            }
            return Ok(Vec::new());
        }
        match draining.run_until_cancelled(read(self)).await.ok_or(Cause::ShuttingDown)? {
            Ok(page) => {
                self.is_behind = page.has_more;
                Ok(page.events)
            }
            // An open stream waits its turn.
            Err(Error { cause: Cause::Overloaded(_), .. }) => {
                sleep(RETRY_DELAY).await;
                Ok(Vec::new())
            }
            Err(error) => Err(error),
        }
    }

    fn revokes_own_seat(&self, events: &[LoggedEvent]) -> bool {
        let Some(player) = self.service.principal.player() else { return false };
        let revocation = Action::Ruled(Ruling::RevokeTokens { player });
        events.iter().any(|event| event.record.action() == Some(revocation))
    }

    async fn read_game(&self, id: GameId, after: Version, seen: Position) -> Result<EventPage> {
        let service = &self.service;
        let page = async {
            let plan = service.plan_page(id, after, Some(seen), GAME_PAGE_EVENTS).await?;
            if plan.positions.is_empty() {
                return service.read_page(plan).await;
            }
            let _turn = self.turn_to_read().await;
            service.read_page(plan).await
        };
        match page.await {
            Err(Error { cause: Cause::Deleted(id), .. }) => self.read_deletion(id).await,
            page => page,
        }
    }

    /// A topic's watchers take turns first, so that they hold one place among all topics.
    async fn turn_to_read(&self) -> Option<[SemaphorePermit<'_>; 2]> {
        let among_its_own = self.live.turn_to_read(self.service.class).await?;
        let among_all = self.service.shared.stream_reads.acquire().await.ok()?;
        Some([among_its_own, among_all])
    }

    async fn read_deletion(&self, id: GameId) -> Result<EventPage> {
        let mut reader = self.service.reader().await?;
        if let Some(loaded) = reader.load(slice::from_ref(&id)).await?.pop()
            && let GameLookup::Deleted(_, position) = loaded.lookup
            && let Some(record) = reader.records_at(&[position]).await??.pop()
        {
            return Ok(EventPage {
                events: vec![LoggedEvent::without_rules(id, record)],
                has_more: false,
            });
        }
        Err(Error::from(Cause::Deleted(id.clone())).about(&id))
    }

    async fn read_log(&self, after: Position) -> Result<EventPage> {
        let has_key = matches!(self.service.principal, Principal::Key);
        let _turn = if has_key { None } else { self.turn_to_read().await };
        let _permit = self.service.read_permit()?;
        let page = self.service.reader().await?.notices_after(after, LOG_PAGE_EVENTS).await?;
        let first_damage = page.first().and_then(|first| first.as_ref().err().copied());
        let read = page.len();
        let mut events: Vec<_> = page.into_iter().map_while(Result::ok).collect();
        // The log can go back under an open stream too.
        if !follows(&events, after) {
            self.service.check_cursor(after).await?;
        }
        // The sound events go out first. The damage then ends the stream, and names its position.
        if let Some(damage) = first_damage {
            return Err(damage.into());
        }
        events.truncate(count_that_fit(&events, LOG_PAGE_BYTES));
        let has_more = read == LOG_PAGE_EVENTS || events.len() < read;
        Ok(EventPage { events, has_more })
    }
}

impl GameWatch {
    async fn next(mut self) -> Result<Option<(GameNews, Self)>> {
        while let Some(version) = self.version {
            self.plan_look();
            let next_look = self.next_look.filter(|_| !self.source.is_behind);
            if next_look.is_some_and(|time| time <= Instant::now()) {
                match Box::pin(self.with_moved_deadline()).await {
                    Some(snapshot) => return Ok(Some((GameNews::Game(Box::new(snapshot)), self))),
                    None => continue,
                }
            }
            let id = &self.id;
            let seen = self.position;
            let page =
                self.source.next(|source| source.read_game(id.clone(), version, seen).boxed());
            let mut events = match next_look {
                Some(time) => Box::pin(timeout_at(time, page)).await.unwrap_or(Ok(Vec::new()))?,
                None => page.await?,
            };
            events.retain(|event| self.pass(event));
            if !events.is_empty() {
                return Ok(Some((GameNews::Events(events), self)));
            }
        }
        Ok(None)
    }

    fn plan_look(&mut self) {
        let has_heard_of_outage = mem::take(&mut self.source.has_heard_of_outage);
        if self.has_clock && (has_heard_of_outage || self.source.is_behind) {
            self.next_look.get_or_insert_with(|| self.source.service.time_to_look());
        }
    }

    /// Moves past the event, unless it has been sent already.
    fn pass(&mut self, LoggedEvent { record, .. }: &LoggedEvent) -> bool {
        let is_deletion = matches!(record.payload, Payload::Deleted(..));
        let is_end = is_deletion || (record.ends_game() && record.version >= self.opened_at);
        let is_new = self.version.is_some_and(|sent| is_deletion || record.version > sent);
        if is_new {
            self.version = (!is_end).then_some(record.version);
            self.position = record.position;
        }
        is_new
    }

    /// The game, if the reader has all its events and none of them has the true deadline.
    async fn with_moved_deadline(&mut self) -> Option<Snapshot> {
        self.next_look = None;
        let snapshot = match self.source.service.read(self.id.clone()).await {
            Ok(snapshot) => snapshot,
            Err(Error { cause: Cause::Overloaded(_), .. }) => {
                self.next_look = Some(self.source.service.time_to_look() + RETRY_DELAY);
                return None;
            }
            // Reading its events again reports the failure.
            Err(_) => {
                self.source.is_behind = true;
                return None;
            }
        };
        let deadline = snapshot.game.state().deadline();
        let is_current = Some(snapshot.game.version()) == self.version;
        if !snapshot.is_deadline_extended || !is_current || deadline == self.shown_deadline {
            return None;
        }
        self.shown_deadline = deadline;
        Some(snapshot)
    }
}

impl LogWatch {
    async fn next(mut self) -> Result<Option<(LogNews, Self)>> {
        let sent = self.position;
        let progress_time = Instant::now() + PROGRESS_INTERVAL;
        loop {
            let after = self.position;
            let page = self.source.next(|source| source.read_log(after).boxed());
            let mut events = if after > sent {
                timeout_at(progress_time, page).await.unwrap_or(Ok(Vec::new()))?
            } else {
                page.await?
            };
            events.retain(|event| event.record.position > after);
            let last = events.last().map_or(after, |event| event.record.position);
            self.position = last.max(self.source.progress);
            events.retain(|event| self.passes(event));
            let is_progress_due = self.position > sent && Instant::now() >= progress_time;
            if !events.is_empty() || is_progress_due {
                return Ok(Some((LogNews { events, position: self.position }, self)));
            }
        }
    }

    fn passes(&self, event: &LoggedEvent) -> bool {
        if matches!(event.record.payload, Payload::Deleted(..)) {
            // It has no labels left, so it would show a round's token the ids of other games.
            return matches!(self.source.service.principal, Principal::Key);
        }
        let FeedFilter { labels, endings_only } = &self.filter;
        event.has_labels(labels) && (!endings_only || event.record.ends_game())
    }
}
