//! Reads of one game: now or at an earlier version, and its events.

use smallvec::smallvec;
use tokio::sync::SemaphorePermit;

use super::tokens::check_token;
use crate::{
    engine::{Game, Outages, Rules, Version},
    log::{EventRecord, GameId, LoggedEvent, LoggedGame, Position},
    service::{
        Service,
        error::{Cause, Error, Result},
        writer::batch::JobContext,
    },
    store::{AccessMode, Reader, ReaderPool},
};

/// A copy of a game, all of it durable.
pub(crate) struct Snapshot {
    pub id: GameId,
    pub game: Game,
    /// An outage has moved its deadline since its last event.
    pub is_deadline_extended: bool,
}

pub(crate) struct EventPage {
    pub events: Vec<LoggedEvent>,
    pub has_more: bool,
}

/// Where in the log a page of a game's events lies.
pub(in crate::service) struct PagePlan {
    id: GameId,
    pub positions: Vec<Position>,
    has_more: bool,
    rules: Rules,
}

impl Service {
    /// The game as it is now.
    pub async fn read(&self, id: GameId) -> Result<Snapshot> {
        let game = self.look(id.clone(), |logged_game| Ok(logged_game.game().clone())).await?;
        Ok(Snapshot::new(id, game, &self.shared.published.outages()))
    }

    /// The game at a version, or else as it is now.
    pub async fn read_at(&self, id: GameId, version: Option<Version>) -> Result<Snapshot> {
        let Some(version) = version else { return self.read(id).await };
        let look = move |logged_game: &LoggedGame| {
            check_version(logged_game.game(), version)?;
            Ok((logged_game.game().clone(), logged_game.position_of(version)))
        };
        let (game, position) = self.look(id.clone(), look).await?;
        let mut snapshot = Snapshot::new(id.clone(), game, &self.shared.published.outages());
        if version < snapshot.game.version()
            && let Some(record) = self.history(&id, &[position]).await?.pop()
            && let Some(state) = record.state()
        {
            snapshot.game = snapshot.game.rewound(version, record.time, state.clone());
        }
        Ok(snapshot)
    }

    /// Up to `limit` events after a version.
    pub async fn events(&self, id: GameId, after: Version, limit: usize) -> Result<EventPage> {
        self.read_page(self.plan_page(id, after, None, limit).await?).await
    }

    /// `seen` is the position of an event that the reader has, and that the game must still have.
    pub(in crate::service) async fn plan_page(
        &self,
        id: GameId,
        after: Version,
        seen: Option<Position>,
        limit: usize,
    ) -> Result<PagePlan> {
        let plan = move |logged_game: &LoggedGame| {
            seen.map_or(Ok(()), |seen| check_not_lost(logged_game, seen))?;
            check_version(logged_game.game(), after)?;
            let later = &logged_game.positions()[after.count()..];
            Ok(PagePlan {
                id: logged_game.id().clone(),
                positions: later.iter().copied().take(limit).collect(),
                has_more: later.len() > limit,
                rules: logged_game.game().rules().clone(),
            })
        };
        self.look(id, plan).await
    }

    pub(in crate::service) async fn read_page(&self, plan: PagePlan) -> Result<EventPage> {
        let records = self.history(&plan.id, &plan.positions).await?;
        let event = |record| LoggedEvent::new(plan.id.clone(), record, &plan.rules);
        Ok(EventPage { events: records.into_iter().map(event).collect(), has_more: plan.has_more })
    }

    pub(in crate::service) fn read_permit(&self) -> Result<SemaphorePermit<'_>> {
        let permit = self.shared.store_reads.try_acquire();
        Ok(permit.map_err(|_| Cause::Overloaded("too many reads wait for the database"))?)
    }

    pub(in crate::service) async fn reader(&self) -> Result<Reader> {
        Ok(self.shared.store.reader(ReaderPool::Callers).await?)
    }

    /// Has the writer take from one game what a read needs.
    pub(in crate::service) async fn look<T: Send + 'static>(
        &self,
        id: GameId,
        look: impl Fn(&LoggedGame) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.shared.queue.admit(self.class, 1)?;
        let games = smallvec![id.clone()];
        let principal = self.principal.clone();
        let work = move |context: &mut JobContext| {
            context.with_game(&id, |entry, _| {
                check_token(&principal, entry)?;
                look(entry.logged_game()?)
            })
        };
        self.shared.queue.run(permit, AccessMode::Read, games, work).await
    }

    async fn history(&self, id: &GameId, positions: &[Position]) -> Result<Vec<EventRecord>> {
        if positions.is_empty() {
            return Ok(Vec::new());
        }
        let _permit = self.read_permit()?;
        let records = self.reader().await?.records_at(positions).await?;
        if records.is_err() {
            // A deletion since the look seems like damage. This reports it as what it is.
            self.read(id.clone()).await?;
        }
        records.map_err(|damage| Error::from(damage).about(id))
    }
}

impl Snapshot {
    pub(in crate::service) fn of(logged_game: &LoggedGame, outages: &Outages) -> Self {
        Self::new(logged_game.id().clone(), logged_game.game().clone(), outages)
    }

    pub(in crate::service) fn new(id: GameId, game: Game, outages: &Outages) -> Self {
        let deadline = game.deadline(outages);
        let is_extended = deadline != game.state().deadline();
        Self { id, game: game.with_deadline(deadline), is_deadline_extended: is_extended }
    }
}

pub(in crate::service) fn check_version(game: &Game, asked: Version) -> Result<()> {
    let latest = game.version();
    if asked > latest {
        return Err(Error::from(Cause::VersionAhead { asked, latest }).at(game));
    }
    Ok(())
}

fn check_not_lost(logged_game: &LoggedGame, asked: Position) -> Result<()> {
    let Err(index) = logged_game.positions().binary_search(&asked) else { return Ok(()) };
    let intact = logged_game.positions()[..index].last().copied().unwrap_or_default();
    Err(Cause::PositionLost { asked, intact }.into())
}
