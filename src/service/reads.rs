//! Reads: a game now or at an earlier version, its events, and lists.

use futures_util::future::OptionFuture;
use tokio::sync::Semaphore;

use super::{
    Service,
    batch::Batch,
    cache::Entry,
    error::{Cause, Error, Result},
    job::{Cold, Op},
    queue::Sender,
};
use crate::{
    engine::{Game, Outages, Summary, Version},
    log::{Chain, GameId, Notice, Position, Record},
    store::{GameFilter, GameRow, Lane, tags_of},
};

/// Games fetched at a time while a page is filled.
const LIST_CHUNK: usize = 100;

/// A copy of a game, all of it durable.
pub(crate) struct Snapshot {
    pub id: GameId,
    pub game: Game,
    /// An outage has moved its deadline since its last event.
    pub is_extended: bool,
}

/// Takes from a game what a read needs.
pub(super) struct Look<F>(pub F);

/// The summary of a game, if it is in memory.
struct Glance;

impl Service {
    /// The game as it is now.
    pub async fn read(&self, id: GameId) -> Result<Snapshot> {
        self.shared.queue.run_one(id, Look(Snapshot::of)).await
    }

    /// The game at a version, or else as it is now.
    pub async fn read_at(&self, id: GameId, version: Option<Version>) -> Result<Snapshot> {
        let Some(version) = version else { return self.read(id).await };
        let look = move |chain: &Chain, outages: &Outages| {
            check_version(chain.game(), version)?;
            Ok((
                Snapshot::of(chain, outages)?,
                chain.positions()[version.count().saturating_sub(1)],
            ))
        };
        let (mut snapshot, position) = self.shared.queue.run_one(id.clone(), Look(look)).await?;
        if version < snapshot.game.version()
            && let Some(record) = self.history(&id, &[position]).await?.pop()
            && let Some(standing) = record.standing()
        {
            snapshot.game = snapshot.game.rewound(version, record.time, standing.clone());
        }
        Ok(snapshot)
    }

    /// Up to `limit` events after a version, and whether more follow. With a `turn`, the read of the
    /// store waits for it.
    pub async fn events(
        &self,
        id: GameId,
        after: Version,
        limit: usize,
        turn: Option<&Semaphore>,
    ) -> Result<(Vec<Notice>, bool)> {
        let look = move |chain: &Chain, _: &Outages| {
            check_version(chain.game(), after)?;
            let later = &chain.positions()[after.count()..];
            Ok((
                later[..limit.min(later.len())].to_vec(),
                later.len() > limit,
                chain.game().rules().clone(),
            ))
        };
        let (positions, has_more, rules) =
            self.shared.queue.run_one(id.clone(), Look(look)).await?;
        let _turn =
            OptionFuture::from(turn.filter(|_| !positions.is_empty()).map(Semaphore::acquire))
                .await;
        let notice = |record| Notice::new(id.clone(), record, &rules);
        Ok((self.history(&id, &positions).await?.into_iter().map(notice).collect(), has_more))
    }

    /// Offers games to `take`, newest first, until it declines one or `limit` is reached.
    /// Returns the `before` of the next page, if there is one.
    pub async fn list(
        &self,
        filter: &GameFilter,
        mut before: Position,
        limit: usize,
        mut take: impl FnMut(&GameId, &Summary) -> bool,
    ) -> Result<Option<Position>> {
        let _room = self.shared.room_to_read()?;
        let mut rows =
            self.shared.store.reader(Lane::Callers).await?.list(filter, before, limit + 1).await?;
        let has_more = rows.len() > limit;
        rows.truncate(limit);
        for chunk in rows.chunks(LIST_CHUNK) {
            for (key, id, mut summary) in self.summaries(chunk).await? {
                let outages = self.shared.outages.borrow().clone();
                summary.standing.deadline =
                    summary.standing.current_deadline(&summary.rules, &outages);
                // The game may have ended since the query, or a derived row may be wrong.
                let matches = filter.status.is_none_or(|it| it == summary.standing.status)
                    && filter.tags.iter().all(|tag| tags_of(&summary.rules).contains(tag));
                if matches && !take(&id, &summary) {
                    return Ok(Some(before));
                }
                before = key;
            }
        }
        Ok(rows.last().filter(|_| has_more).map(|row| Position(row.game)))
    }

    /// Replays nothing. Leaves out a game that is known to be damaged, or was just deleted.
    async fn summaries(&self, rows: &[GameRow]) -> Result<Vec<(Position, GameId, Summary)>> {
        let games: Vec<_> =
            rows.iter().filter_map(|row| Some((row.game, row.checked_id()?))).collect();
        let glances = self
            .shared
            .queue
            .run(Sender::Caller, games.iter().map(|(_, id)| (id.clone(), Glance)).collect())
            .await?;
        // Read after the glance: the row of a game that is not in memory does not lag.
        let cold = games.iter().zip(&glances).filter(|(_, glance)| matches!(glance, Ok(None)));
        let cold: Vec<_> = cold.map(|((key, _), _)| *key).collect();
        let mut stored = match cold.is_empty() {
            true => Default::default(),
            false => self.shared.store.reader(Lane::Callers).await?.summaries(&cold).await?,
        };
        let summary = |((key, id), glance): ((i64, GameId), Result<Option<Summary>>)| {
            Some((Position(key), id, glance.ok()?.or_else(|| stored.remove(&key))?))
        };
        Ok(games.into_iter().zip(glances).filter_map(summary).collect())
    }

    async fn history(&self, id: &GameId, positions: &[Position]) -> Result<Vec<Record>> {
        if positions.is_empty() {
            return Ok(Vec::new());
        }
        let _room = self.shared.room_to_read()?;
        let records = self.shared.store.reader(Lane::Callers).await?.records_at(positions).await?;
        if records.is_err() {
            // A deletion since the look seems like damage. This reports it as what it is.
            self.read(id.clone()).await?;
        }
        records.map_err(|damage| Error::from(damage).about(id))
    }
}

impl Snapshot {
    pub(super) fn of(chain: &Chain, outages: &Outages) -> Result<Self> {
        let (game, deadline) = (chain.game(), chain.game().deadline(outages));
        let is_extended = deadline != game.standing().deadline;
        Ok(Self { id: chain.id().clone(), game: game.clone().with_deadline(deadline), is_extended })
    }
}

impl<Reply: Send + 'static, F: Fn(&Chain, &Outages) -> Result<Reply> + Send + 'static> Op
    for Look<F>
{
    type Reply = Reply;
    const WRITES: bool = false;

    fn run(&self, id: &GameId, entry: &mut Entry, batch: &mut Batch) -> Result<Reply> {
        self.0(entry.open(id)?.chain, &batch.outages)
    }
}

impl Op for Glance {
    type Reply = Option<Summary>;
    const WRITES: bool = false;

    fn run(&self, id: &GameId, entry: &mut Entry, _: &mut Batch) -> Result<Self::Reply> {
        Ok(Some(entry.open(id)?.chain.game().summary()))
    }

    fn if_cold(&self) -> Cold<Self::Reply> {
        Cold::Answer(None)
    }
}

pub(super) fn check_version(game: &Game, asked: Version) -> Result<()> {
    let latest = game.version();
    if asked > latest {
        return Err(Error::from(Cause::VersionAhead { asked, latest }).at(game));
    }
    Ok(())
}
