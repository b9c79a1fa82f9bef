//! Reads of one game: as it is now or at an earlier version, and its events.

use crate::{
    engine::Version,
    log::{EventRecord, GameId, LoggedEvent, Position},
    service::{
        Service,
        error::{Error, Result},
        queue::{GameCopy, PagePlan, Request, Snapshot},
    },
};

pub(crate) struct EventPage {
    pub events: Vec<LoggedEvent>,
    pub has_more: bool,
}

impl Service {
    /// The game as it is now.
    pub async fn get_game(&self, id: GameId) -> Result<Snapshot> {
        let (snapshot, _) = self.snapshot_and_position(id, None).await?;
        Ok(snapshot)
    }

    /// The game at a version, or else as it is now.
    pub async fn get_game_at(&self, id: GameId, version: Option<Version>) -> Result<Snapshot> {
        let (mut snapshot, position) = self.snapshot_and_position(id, version).await?;
        // Memory has a game's moves, but only the log has the time and the state after each.
        if let Some(version) = version
            && version < snapshot.game.version()
            && let Some(record) = self.read_records(&snapshot.id, &[position]).await?.pop()
            && let Some(state) = record.state()
        {
            snapshot.game = snapshot.game.at_version(version, record.time, state.clone());
        }
        Ok(snapshot)
    }

    /// Up to `limit` of a game's events after a version.
    pub async fn list_events(&self, id: GameId, after: Version, limit: usize) -> Result<EventPage> {
        let plan = self.plan_page(id, after, None, limit).await?;
        self.read_page(plan).await
    }

    /// The game as it is now, and the position of the event that made `version`, or else its
    /// latest.
    pub(in crate::service) async fn snapshot_and_position(
        &self,
        id: GameId,
        version: Option<Version>,
    ) -> Result<(Snapshot, Position)> {
        let permit = self.shared.queue.admit(self.class, 1)?;
        let request = |reply| Request::CopyGame { id: id.clone(), version, reply };
        let GameCopy { game, position } = self.ask_writer(permit, request).await?;
        Ok((Snapshot::new(id, game, &self.shared.published.outages()), position))
    }

    /// Asks the writer where a page of a game's events is. See [`Request::PlanPage`].
    pub(in crate::service) async fn plan_page(
        &self,
        id: GameId,
        after: Version,
        seen: Option<Position>,
        limit: usize,
    ) -> Result<PagePlan> {
        let permit = self.shared.queue.admit(self.class, 1)?;
        self.ask_writer(permit, |reply| Request::PlanPage { id, after, seen, limit, reply }).await
    }

    pub(in crate::service) async fn read_page(&self, plan: PagePlan) -> Result<EventPage> {
        let records = self.read_records(&plan.id, &plan.positions).await?;
        let with_game = |record| LoggedEvent::new(plan.id.clone(), record, &plan.rules);
        let events = records.into_iter().map(with_game).collect();
        Ok(EventPage { events, has_more: plan.has_more })
    }

    async fn read_records(&self, id: &GameId, positions: &[Position]) -> Result<Vec<EventRecord>> {
        if positions.is_empty() {
            return Ok(Vec::new());
        }
        let _permit = self.read_permit()?;
        let records = self.reader().await?.records_at(positions).await?;
        if records.is_err() {
            // Events that were deleted meanwhile look like damage. This reports the deletion
            // instead.
            self.get_game(id.clone()).await?;
        }
        records.map_err(|damage| Error::from(damage).with_game_id(id))
    }
}
