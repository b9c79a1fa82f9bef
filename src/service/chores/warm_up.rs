//! Loads recent games after a start, so that their first moves need not wait for a load.

use super::chunk_by_events;
use crate::{
    engine::Status,
    log::Position,
    service::{Service, error::Result, queue::Request},
    store::{IndexFilter, ReaderPool},
};

const MAX_WARM_GAMES: usize = 10_000;
const MAX_WARM_BYTES: usize = 16 << 20;
/// A longer game is left out, because other loads would have to wait for it.
const MAX_WARM_GAME_EVENTS: i64 = 16_384;

impl Service {
    /// Loads the newest games in progress.
    pub(super) async fn warm_up(&self) -> Result<()> {
        self.until_healthy().await;
        let filter = IndexFilter { statuses: vec![Status::InProgress], tags: Vec::new() };
        let mut reader = self.shared.store.reader(ReaderPool::Service).await?;
        let mut rows = reader.list(&filter, Position::MAX, MAX_WARM_GAMES).await?;
        drop(reader);
        rows.retain(|row| !row.is_marked_damaged() && row.version <= MAX_WARM_GAME_EVENTS);

        let max_bytes = MAX_WARM_BYTES.min(self.shared.options.cache_bytes);
        let mut loaded_bytes = 0;
        for ids in chunk_by_events(rows.iter().map(|row| (row.game_id.as_str(), row.version))) {
            let permit = self.shared.queue.admit(self.class, ids.len())?;
            loaded_bytes +=
                self.ask_writer(permit, |reply| Request::Preload { ids, reply }).await?;
            if loaded_bytes >= max_bytes {
                break;
            }
        }
        tracing::debug!(loaded_bytes, "warmed up");
        Ok(())
    }
}
