//! Reads: a game now or at an earlier version, its events, and lists.

use smallvec::smallvec;
use tokio::sync::SemaphorePermit;

use super::{
    Service,
    batch::{Batch, Desk},
    cache::Entry,
    error::{Cause, Error, Result},
    job::Games,
};
use crate::{
    engine::{Game, Outages, Rules, Summary, Version},
    log::{Chain, GameId, Notice, Position, Record},
    store::{Access, Extent, GameFilter, GameRow, Lane, Reader, tags_of},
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

pub(crate) struct EventPage {
    pub events: Vec<Notice>,
    pub has_more: bool,
}

/// Where in the log a page of a game's events lies.
pub(super) struct PagePlan {
    id: GameId,
    pub positions: Vec<Position>,
    has_more: bool,
    rules: Rules,
}

/// A game on a list, with its key.
struct Listed {
    key: Position,
    id: GameId,
    summary: Summary,
}

/// The same, with a summary only if the game is in memory.
struct Glance {
    key: Position,
    id: GameId,
    summary: Option<Summary>,
}

impl Service {
    /// The game as it is now.
    pub async fn read(&self, id: GameId) -> Result<Snapshot> {
        let game = self.look(id.clone(), |chain| Ok(chain.game().clone())).await?;
        Ok(Snapshot::new(id, game, &self.shared.bulletin.outages()))
    }

    /// The game at a version, or else as it is now.
    pub async fn read_at(&self, id: GameId, version: Option<Version>) -> Result<Snapshot> {
        let Some(version) = version else { return self.read(id).await };
        let look = move |chain: &Chain| {
            check_version(chain.game(), version)?;
            Ok((chain.game().clone(), chain.position_of(version)))
        };
        let (game, position) = self.look(id.clone(), look).await?;
        let mut snapshot = Snapshot::new(id.clone(), game, &self.shared.bulletin.outages());
        if version < snapshot.game.version()
            && let Some(record) = self.history(&id, &[position]).await?.pop()
            && let Some(standing) = record.standing()
        {
            snapshot.game = snapshot.game.rewound(version, record.time, standing.clone());
        }
        Ok(snapshot)
    }

    /// Up to `limit` events after a version.
    pub async fn events(&self, id: GameId, after: Version, limit: usize) -> Result<EventPage> {
        self.read_page(self.plan_page(id, after, limit).await?).await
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
        let _room = self.room_to_read()?;
        let mut rows = self.reader().await?.list(filter, before, limit + 1).await?;
        let has_more = rows.len() > limit;
        rows.truncate(limit);
        for chunk in rows.chunks(LIST_CHUNK) {
            for Listed { key, id, mut summary } in self.summaries(chunk).await? {
                let outages = self.shared.bulletin.outages();
                summary.standing.deadline =
                    summary.standing.current_deadline(&summary.rules, &outages);
                // The game may have ended since the query, or a derived row may be wrong.
                if matches(filter, &summary) && !take(&id, &summary) {
                    return Ok(Some(before));
                }
                before = key;
            }
        }
        Ok(rows.last().filter(|_| has_more).map(|row| Position(row.game)))
    }

    pub(super) async fn plan_page(
        &self,
        id: GameId,
        after: Version,
        limit: usize,
    ) -> Result<PagePlan> {
        let plan = move |chain: &Chain| {
            check_version(chain.game(), after)?;
            let later = &chain.positions()[after.count()..];
            Ok(PagePlan {
                id: chain.id().clone(),
                positions: later.iter().copied().take(limit).collect(),
                has_more: later.len() > limit,
                rules: chain.game().rules().clone(),
            })
        };
        self.look(id, plan).await
    }

    pub(super) async fn read_page(&self, plan: PagePlan) -> Result<EventPage> {
        let records = self.history(&plan.id, &plan.positions).await?;
        let notice = |record| Notice::new(plan.id.clone(), record, &plan.rules);
        Ok(EventPage { events: records.into_iter().map(notice).collect(), has_more: plan.has_more })
    }

    pub(super) fn room_to_read(&self) -> Result<SemaphorePermit<'_>> {
        let room = self.shared.store_reads.try_acquire();
        Ok(room.map_err(|_| Cause::Overloaded("too many reads wait for the database"))?)
    }

    pub(super) async fn reader(&self) -> Result<Reader> {
        Ok(self.shared.store.reader(Lane::Callers).await?)
    }

    /// Has the writer take from one game what a read needs.
    pub(super) async fn look<T: Send + 'static>(
        &self,
        id: GameId,
        look: impl Fn(&Chain) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let room = self.shared.queue.admit(self.class, 1)?;
        let games = smallvec![id.clone()];
        let work = move |desk: &mut Desk| desk.with(&id, |entry, _| look(entry.chain()?));
        self.shared.queue.run(room, Access::Read, games, work).await
    }

    /// Leaves out a game that is known to be damaged, or was just deleted.
    async fn summaries(&self, rows: &[GameRow]) -> Result<Vec<Listed>> {
        let glances = self.glance(rows).await?;
        // Read after the glance: the row of a game that is not in memory does not lag.
        let cold = glances.iter().filter(|glance| glance.summary.is_none());
        let cold: Vec<_> = cold.map(|glance| glance.key.0).collect();
        let mut stored = Default::default();
        if !cold.is_empty() {
            stored = self.reader().await?.summaries(&cold).await?;
        }
        let listed = |Glance { key, id, summary }| {
            Some(Listed { key, id, summary: summary.or_else(|| stored.remove(&key.0))? })
        };
        Ok(glances.into_iter().filter_map(listed).collect())
    }

    /// What memory says of these rows' games. Only a game whose row is wrong is loaded, and repaired.
    async fn glance(&self, rows: &[GameRow]) -> Result<Vec<Glance>> {
        let name = |row: &GameRow| {
            let id = GameId::parse(&row.game_id).ok().filter(|_| !row.is_mark())?;
            Some((Position(row.game), id, row.is_intact()))
        };
        let named: Vec<_> = rows.iter().filter_map(name).collect();
        let wrong = named.iter().filter(|(.., is_intact)| !is_intact);
        let wrong: Games = wrong.map(|(_, id, _)| id.clone()).collect();
        let room = self.shared.queue.admit(self.class, named.len())?;
        let glance_at_all = move |desk: &mut Desk| {
            let glance = |&(key, ref id, is_intact)| Glance::take(desk, key, id, is_intact);
            Ok(named.iter().filter_map(glance).collect())
        };
        self.shared.queue.run(room, Access::Read, wrong, glance_at_all).await
    }

    async fn history(&self, id: &GameId, positions: &[Position]) -> Result<Vec<Record>> {
        if positions.is_empty() {
            return Ok(Vec::new());
        }
        let _room = self.room_to_read()?;
        let records = self.reader().await?.records_at(positions).await?;
        if records.is_err() {
            // A deletion since the look seems like damage. This reports it as what it is.
            self.read(id.clone()).await?;
        }
        records.map_err(|damage| Error::from(damage).about(id))
    }
}

impl Glance {
    /// `None` if the game is gone or damaged, or if the row is not its own.
    fn take(desk: &mut Desk, key: Position, id: &GameId, is_row_intact: bool) -> Option<Self> {
        let mut glance = Self { key, id: id.clone(), summary: None };
        if desk.cache.contains(id) {
            let summarize = |entry: &mut Entry, _: &mut Batch| {
                if !is_row_intact {
                    entry.mark(Extent::Repair);
                }
                let chain = entry.chain()?;
                Ok((chain.key() == key).then(|| chain.game().summary()))
            };
            glance.summary = Some(desk.with(id, summarize).ok()??);
        }
        Some(glance)
    }
}

impl Snapshot {
    pub(super) fn of(chain: &Chain, outages: &Outages) -> Self {
        Self::new(chain.id().clone(), chain.game().clone(), outages)
    }

    fn new(id: GameId, game: Game, outages: &Outages) -> Self {
        let deadline = game.deadline(outages);
        let is_extended = deadline != game.standing().deadline;
        Self { id, game: game.with_deadline(deadline), is_extended }
    }
}

pub(super) fn check_version(game: &Game, asked: Version) -> Result<()> {
    let latest = game.version();
    if asked > latest {
        return Err(Error::from(Cause::VersionAhead { asked, latest }).at(game));
    }
    Ok(())
}

fn matches(filter: &GameFilter, game: &Summary) -> bool {
    let has_status = filter.status.is_none_or(|status| status == game.standing.status);
    has_status && filter.tags.iter().all(|tag| tags_of(&game.rules).contains(tag))
}
