//! The writer's picture of the log: how it is built at the start, and kept up with other replicas.

use super::{cache::Cache, checkpoint::Checkpoints, feed::Feed};
use crate::{
    engine::Status,
    store::{Connection, GameFilter, Position, Store, StoreError},
};

/// The most recent games in progress that start-up brings into memory.
const WARM_GAMES: usize = 10_000;
const WARM_BYTES: usize = 16 << 20;
const PAGE: usize = 1000;
/// Further behind than this, a replica forgets its games instead of following each event.
const MOST_CATCH_UP_EVENTS: i64 = 50_000;

pub(super) struct Memory {
    pub cache: Cache,
    pub checkpoints: Checkpoints,
    pub head: Position,
    /// Rises whenever the cache is dropped, which outdates the loads under way.
    pub epoch: u64,
}

impl Memory {
    pub fn new(cache_bytes: usize) -> Self {
        let (cache, checkpoints) = (Cache::new(cache_bytes), Checkpoints::default());
        Self { cache, checkpoints, head: Position::default(), epoch: 0 }
    }

    /// Replays the games whose latest position the derived tables lack. It only reads, so it works
    /// on a full disk.
    pub async fn recover(&mut self, store: &Store, feed: &Feed) -> Result<(), StoreError> {
        let mut reader = store.reader().await?;
        self.restart_at(reader.head().await?, feed);
        if !store.is_shared() {
            let checkpoint = reader.checkpoint().await?;
            self.checkpoints = Checkpoints::at(checkpoint);
            for games in reader.lagging(checkpoint).await?.chunks(PAGE) {
                for (id, found) in reader.replay(games).await? {
                    self.cache.admit(&id, found, true);
                }
            }
        }
        Ok(())
    }

    /// Loads recent games, so that their first moves after a restart need not wait.
    pub async fn warm(&mut self, store: &Store) -> Result<(), StoreError> {
        let mut reader = store.reader().await?;
        let filter = GameFilter { status: Some(Status::InProgress), user_id: None };
        let mut before = self.head.next();
        for _ in 0..WARM_GAMES / PAGE {
            let mut games = reader.list_games(&filter, before, PAGE).await?;
            let Some((_, oldest)) = games.last() else { break };
            before = oldest.key;
            games.retain(|(id, _)| !self.cache.contains(id));
            for (id, found) in reader.replay(&games).await? {
                // Another replica may have deleted it between the two reads.
                if matches!(found, crate::store::Found::Game(..)) {
                    self.cache.admit(&id, found, false);
                }
            }
            if self.cache.is_over_budget() || self.cache.bytes() > WARM_BYTES {
                break;
            }
        }
        Ok(())
    }

    /// Follows what other replicas appended, at least up to `head`.
    pub async fn catch_up(
        &mut self,
        head: Position,
        connection: &mut Connection,
        feed: &Feed,
    ) -> Result<(), StoreError> {
        if !(0..=MOST_CATCH_UP_EVENTS).contains(&(head.0 - self.head.0)) {
            self.restart_at(head, feed);
        }
        while self.head < head {
            let page = connection.notices_after(self.head, 4 * PAGE).await?;
            let notices: Vec<_> = page.into_iter().collect::<Result<_, _>>().unwrap_or_default();
            // Damage, or a jump in positions. Either way, the derived tables know best.
            let Some(last) = notices.last() else {
                self.restart_at(head, feed);
                break;
            };
            self.head = last.record.position;
            notices.iter().for_each(|notice| self.cache.follow(notice));
            feed.publish(notices);
        }
        Ok(())
    }

    fn restart_at(&mut self, head: Position, feed: &Feed) {
        self.cache.clear();
        self.checkpoints = Checkpoints::at(head);
        self.head = head;
        self.epoch += 1;
        feed.reread();
    }
}
