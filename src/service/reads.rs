//! Reads that need the store: earlier versions, a game's events, and lists.

use super::{
    Service,
    error::{Cause, Error, Result},
    job::{Op, Reply, Snapshot},
};
use crate::{
    engine::{Game, Version},
    store::{GameFilter, GameId, Notice, Position, Record},
};

/// Games copied out of memory at a time while a page is filled.
const LIST_CHUNK: usize = 100;

impl Service {
    /// The game as it is now.
    pub async fn read(&self, id: GameId) -> Result<Snapshot> {
        self.run_one(id, Op::Read).await?.snapshot()
    }

    pub async fn read_at(&self, id: GameId, version: Version) -> Result<Snapshot> {
        let mut snapshot = self.read(id).await?;
        check_version(&snapshot, version)?;
        if version < snapshot.game.version() {
            let records = self.history(&snapshot, Version(0), version).await?;
            let game = Game::from_records(&records);
            snapshot.game = game.map_err(|damage| Error::from(damage).about(&snapshot.id))?;
        }
        Ok(snapshot)
    }

    /// Up to `limit` events after a version, and whether more follow.
    pub async fn events(
        &self,
        id: GameId,
        after: Version,
        limit: i32,
    ) -> Result<(Vec<Notice>, bool)> {
        let snapshot = self.read(id).await?;
        check_version(&snapshot, after)?;
        let latest = snapshot.game.version();
        let until = latest.min(Version(after.0 + limit));
        let records =
            if after < until { self.history(&snapshot, after, until).await? } else { Vec::new() };
        let notice = |record| Notice { game_id: snapshot.id.clone(), record };
        Ok((records.into_iter().map(notice).collect(), until < latest))
    }

    /// Offers games to `take`, newest first, until it declines one or `limit` is reached.
    /// Returns the `before` of the next page, if there is one.
    pub async fn list(
        &self,
        filter: &GameFilter,
        mut before: Position,
        limit: usize,
        mut take: impl FnMut(&Snapshot) -> bool,
    ) -> Result<Option<Position>> {
        let _room = self.shared.room_to_read()?;
        let mut games =
            self.shared.store.reader().await?.list_games(filter, before, limit + 1).await?;
        let has_more = games.len() > limit;
        games.truncate(limit);
        for chunk in games.chunks(LIST_CHUNK) {
            let replies =
                self.run(chunk.iter().map(|(id, _)| (id.clone(), Op::Read)).collect()).await?;
            for ((_, head), reply) in chunk.iter().zip(replies) {
                // Left out: a damaged game, and one that was deleted or ended since the query.
                let snapshot = reply.and_then(Reply::snapshot).ok();
                let matches =
                    |found: &Snapshot| filter.status.is_none_or(|it| it == found.game.status());
                if snapshot.filter(matches).is_some_and(|snapshot| !take(&snapshot)) {
                    return Ok(Some(before));
                }
                before = head.key;
            }
        }
        Ok(has_more.then_some(before))
    }

    async fn history(
        &self,
        snapshot: &Snapshot,
        after: Version,
        until: Version,
    ) -> Result<Vec<Record>> {
        let _room = self.shared.room_to_read()?;
        let records =
            self.shared.store.reader().await?.history(snapshot.head, after, until).await?;
        if records.is_err() {
            // A deletion since the snapshot looks like damage. This reports it as what it is.
            self.read(snapshot.id.clone()).await?;
        }
        records.map_err(|damage| Error::from(damage).about(&snapshot.id))
    }
}

pub(super) fn check_version(Snapshot { id, game, .. }: &Snapshot, asked: Version) -> Result<()> {
    let latest = game.version();
    if asked > latest {
        return Err(Error::from(Cause::VersionAhead { asked, latest }).about(id).at(game));
    }
    Ok(())
}
