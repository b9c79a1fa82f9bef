//! Both watches: read the store up to its tail, join the live feed, and go back on any lag.

use tokio::sync::OwnedSemaphorePermit;

use super::{
    Service,
    error::{Cause, Error, Result},
    feed::{self, Subscription, Update},
    reads::{Snapshot, check_version},
};
use crate::{
    engine::Version,
    log::{GameId, Notice, Position, Record},
    store::{Found, Lane},
};

/// What a stalled reader holds at most.
const GAME_PAGE_EVENTS: usize = 256;
const LOG_PAGE_EVENTS: usize = 1024;
const LOG_PAGE_BYTES: usize = 512 << 10;

pub(crate) struct Follower {
    service: Service,
    cursor: Cursor,
    live: Subscription,
    is_behind: bool,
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
    ) -> Result<(Snapshot, Follower)> {
        let mut follower = self.follower(Some(id.clone()))?;
        let snapshot = self.read(id.clone()).await?;
        let latest = snapshot.game.version();
        let after = after.unwrap_or(latest);
        check_version(&snapshot.game, after).map_err(|error| error.about(&id))?;
        follower.is_behind = after < latest;
        if follower.is_behind || !snapshot.game.standing().is_over() {
            follower.cursor = Cursor::Game(id, after);
        }
        Ok((snapshot, follower))
    }

    /// Follows all games from after a position, or else from now. Also returns where it starts.
    pub async fn watch_log(&self, after: Option<Position>) -> Result<(Position, Follower)> {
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
        follower.cursor = Cursor::Log(asked);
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
        })
    }
}

impl Follower {
    /// The next events, at least one. `None` once the game has ended.
    pub async fn next(&mut self) -> Result<Option<Vec<Notice>>> {
        let draining = self.service.shared.draining.clone();
        loop {
            if matches!(self.cursor, Cursor::Ended) {
                return Ok(None);
            }
            let notices = draining.run_until_cancelled(self.fetch()).await;
            let mut notices = notices.ok_or(Cause::ShuttingDown)??;
            notices.retain(|notice| self.cursor.pass(&notice.record));
            if !notices.is_empty() {
                return Ok(Some(notices));
            }
        }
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
            return Ok(notices);
        }
        match self.live.next().await {
            Update::Events(notices) => return Ok(notices.to_vec()),
            Update::Reread => self.is_behind = true,
        }
        Ok(Vec::new())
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
                .events(id.clone(), *version, GAME_PAGE_EVENTS)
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
    if let Some((_, Found::Deleted(position))) =
        reader.load(std::slice::from_ref(&game_id)).await?.pop()
        && let Some(row) = reader.rows_at(&[position.0]).await?.pop()
    {
        return Ok((vec![Notice { game_id, record: row.decode()? }], false));
    }
    Err(Error::from(Cause::Deleted(game_id.clone())).about(&game_id))
}
