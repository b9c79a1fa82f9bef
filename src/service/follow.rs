//! Both watches: read the store up to its tail, join the live feed, and go back on any lag.

use std::time::Duration;

use tokio::{
    sync::OwnedSemaphorePermit,
    time::{Instant, timeout_at},
};

use super::{
    Service,
    error::{Cause, Error, Result},
    feed::{self, Subscription, Update},
    reads::{Snapshot, check_version},
};
use crate::{
    engine::{Labels, Time, Version},
    log::{Fact, GameId, Notice, Position, Record},
    store::{Found, Lane},
};

/// What a stalled reader holds at most.
const GAME_PAGE_EVENTS: usize = 256;
const LOG_PAGE_EVENTS: usize = 1024;
const LOG_PAGE_BYTES: usize = 512 << 10;

/// While a filter skips events, the reader hears this often how far the log has come.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) enum News {
    /// With the position to resume after. There are no events only if a filter skipped them.
    Events(Vec<Notice>, Position),
    /// An outage has moved the deadline.
    Game(Box<Snapshot>),
}

#[derive(Default)]
pub(crate) struct FeedFilter {
    pub labels: Labels,
    pub endings_only: bool,
}

pub(crate) struct Follower {
    service: Service,
    cursor: Cursor,
    live: Subscription,
    is_behind: bool,
    filter: FeedFilter,
    /// For a game under a time control: whether its deadline needs a look, and the last one sent.
    clock: Option<(bool, Option<Time>)>,
    _room: OwnedSemaphorePermit,
}

enum Cursor {
    Log(Position),
    Game(GameId, Version),
    Ended,
}

impl Service {
    /// Follows one game from after a version, or else from the snapshot that comes with it.
    pub async fn watch_game(
        &self,
        id: GameId,
        after: Option<Version>,
        is_by_token: bool,
    ) -> Result<(Snapshot, Follower)> {
        let mut follower = self.follower(Some(id.clone()))?;
        // One game's tokens get half the slots at most, and a tenth is kept for the key.
        let (slots, free) =
            (self.shared.options.max_watchers, self.shared.watchers.available_permits());
        if is_by_token
            && (self.shared.feed.watchers_of(&id) > slots.div_ceil(2) || free < slots / 10)
        {
            return Err(Cause::Overloaded("tokens have all the watchers that they may").into());
        }
        let snapshot = self.read(id.clone()).await?;
        let latest = snapshot.game.version();
        let shown = snapshot.game.standing().deadline.filter(|_| after.is_none());
        follower.clock = snapshot.game.has_running_clock().then_some((snapshot.is_extended, shown));
        let after = after.unwrap_or(latest);
        check_version(&snapshot.game, after).map_err(|error| error.about(&id))?;
        follower.is_behind = after < latest;
        if follower.is_behind || !snapshot.game.standing().is_over() {
            follower.cursor = Cursor::Game(id, after);
        }
        Ok((snapshot, follower))
    }

    /// Follows all games from after a position, or else from now. Also returns where it starts.
    pub async fn watch_log(
        &self,
        after: Option<Position>,
        filter: FeedFilter,
    ) -> Result<(Position, Follower)> {
        let mut follower = self.follower(None)?;
        let mut reader = self.shared.store.reader(Lane::Callers).await?;
        let head = reader.head().await?;
        let asked = after.unwrap_or(head);
        if asked > head {
            return Err(Cause::PositionAhead { asked, head }.into());
        }
        // The end of a gap is where the log stood right after the restore, so it is a fair cursor.
        let gaps = reader.lost_positions().await?;
        if let Some((first, _)) =
            gaps.iter().find(|&&(first, last)| (first..last).contains(&asked.0))
        {
            return Err(Cause::PositionLost { asked, intact: Position(first - 1) }.into());
        }
        (follower.cursor, follower.filter) = (Cursor::Log(asked), filter);
        Ok((asked, follower))
    }

    fn follower(&self, game: Option<GameId>) -> Result<Follower> {
        let room = self.shared.watchers.clone().try_acquire_owned();
        Ok(Follower {
            _room: room.map_err(|_| Cause::Overloaded("the server has all the watchers it may"))?,
            service: self.clone(),
            cursor: Cursor::Ended,
            live: self.shared.feed.subscribe(game),
            is_behind: true,
            filter: FeedFilter::default(),
            clock: None,
        })
    }
}

impl Follower {
    /// `None` once the game has ended.
    pub async fn next(&mut self) -> Result<Option<News>> {
        let draining = self.service.shared.draining.clone();
        draining.run_until_cancelled(self.wait()).await.ok_or(Cause::ShuttingDown)?
    }

    async fn wait(&mut self) -> Result<Option<News>> {
        let (progress_time, mut skipped_to) = (Instant::now() + PROGRESS_INTERVAL, None);
        while !matches!(self.cursor, Cursor::Ended) {
            if !self.is_behind
                && matches!(self.clock, Some((true, _)))
                && let Some(snapshot) = Box::pin(self.extended()).await
            {
                return Ok(Some(News::Game(Box::new(snapshot))));
            }
            let mut notices = match skipped_to.filter(|_| !self.is_behind) {
                Some(_) => Box::pin(timeout_at(progress_time, self.fetch()))
                    .await
                    .unwrap_or(Ok(Vec::new()))?,
                None => self.fetch().await?,
            };
            notices.retain(|notice| self.cursor.pass(&notice.record));
            skipped_to = notices.last().map(|notice| notice.record.position).or(skipped_to);
            notices.retain(|notice| self.filter.passes(notice));
            if let Some(position) =
                skipped_to.filter(|_| !notices.is_empty() || Instant::now() >= progress_time)
            {
                return Ok(Some(News::Events(notices, position)));
            }
        }
        Ok(None)
    }

    /// The game, if the reader has all its events and none of them has the true deadline.
    async fn extended(&mut self) -> Option<Snapshot> {
        let (Cursor::Game(id, version), Some((is_due, shown))) = (&self.cursor, &mut self.clock)
        else {
            return None;
        };
        let read = self.service.read(id.clone()).await;
        // Reading its events again waits for room, and reports any other failure.
        (*is_due, self.is_behind) = (false, read.is_err());
        let snapshot = read.ok().filter(|it| it.is_extended && it.game.version() == *version)?;
        let deadline = snapshot.game.standing().deadline;
        (std::mem::replace(shown, deadline) != deadline).then_some(snapshot)
    }

    async fn fetch(&mut self) -> Result<Vec<Notice>> {
        if self.is_behind {
            // Boxed, so that an idle watcher does not carry the state of a read.
            let page = Box::pin(self.cursor.read(&self.service)).await;
            if page.as_ref().is_err_and(|error| matches!(error.cause, Cause::Overloaded(_))) {
                // An open stream waits its turn.
                tokio::time::sleep(super::RETRY_DELAY).await;
                return Ok(Vec::new());
            }
            let (notices, has_more) = page?;
            self.is_behind = has_more;
            self.clock = self.clock.map(|(_, shown)| (true, shown));
            return Ok(notices);
        }
        match self.live.next().await {
            Update::Events(notices) => return Ok(notices.to_vec()),
            Update::Reread => self.is_behind = true,
        }
        Ok(Vec::new())
    }
}

impl FeedFilter {
    fn passes(&self, Notice { record, rules, .. }: &Notice) -> bool {
        let has = |(key, value)| {
            rules.as_ref().is_some_and(|rules| rules.labels().get(key) == Some(value))
        };
        matches!(record.fact, Fact::Deleted(_))
            || (self.labels.iter().all(has) && (!self.endings_only || record.ends_game()))
    }
}

impl Cursor {
    /// Moves past the record, unless it has been sent already.
    fn pass(&mut self, record: &Record) -> bool {
        let ends_game = record.standing().is_none_or(|standing| standing.is_over());
        match self {
            Self::Log(position) if record.position > *position => *position = record.position,
            Self::Game(..) if ends_game => *self = Self::Ended,
            Self::Game(_, version) if record.version > *version => *version = record.version,
            _ => return false,
        }
        true
    }

    /// The next page from the store, and whether more follows.
    async fn read(&self, service: &Service) -> Result<(Vec<Notice>, bool)> {
        match self {
            Self::Log(position) => read_log(service, *position).await,
            Self::Game(id, version) => match service
                .events(id.clone(), *version, GAME_PAGE_EVENTS, Some(&service.shared.stream_reads))
                .await
            {
                Err(Error { cause: Cause::Deleted(id), .. }) => read_deletion(service, id).await,
                page => page,
            },
            Self::Ended => Ok((Vec::new(), false)),
        }
    }
}

async fn read_log(service: &Service, after: Position) -> Result<(Vec<Notice>, bool)> {
    let _room = service.shared.room_to_read()?;
    let page = service
        .shared
        .store
        .reader(Lane::Callers)
        .await?
        .notices_after(after, LOG_PAGE_EVENTS)
        .await?;
    // The sound events go out first. The damage then ends the stream, and names its position.
    if let Some(Err(damage)) = page.first() {
        return Err((*damage).into());
    }
    let read = page.len();
    let mut notices: Vec<_> = page.into_iter().map_while(Result::ok).collect();
    notices.truncate(feed::fitting(&notices, LOG_PAGE_BYTES));
    let has_more = read == LOG_PAGE_EVENTS || notices.len() < read;
    Ok((notices, has_more))
}

async fn read_deletion(service: &Service, game_id: GameId) -> Result<(Vec<Notice>, bool)> {
    let mut reader = service.shared.store.reader(Lane::Callers).await?;
    if let Some(Found::Deleted(_, position)) =
        reader.load(std::slice::from_ref(&game_id)).await?.pop()
        && let Some(record) = reader.records_at(&[position]).await??.pop()
    {
        return Ok((vec![Notice::bare(game_id, record)], false));
    }
    Err(Error::from(Cause::Deleted(game_id.clone())).about(&game_id))
}
