//! Hands durable events to watchers. It never waits for one: a watcher that lags rereads the store.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::broadcast;

use crate::log::{GameId, Notice};

/// Together these bound the feed of all games to about 32 MiB, however many read it.
const CHUNKS_KEPT: usize = 512;
const CHUNK_BYTES: usize = 64 << 10;
const GAME_EVENTS_KEPT: usize = 16;

#[derive(Clone)]
pub(super) enum Update {
    Events(Arc<[Notice]>),
    /// Events may have gone by unannounced.
    Reread,
}

pub(super) struct Feed {
    all: broadcast::Sender<Update>,
    games: Mutex<HashMap<GameId, broadcast::Sender<Update>>>,
}

pub(super) struct Subscription {
    feed: Arc<Feed>,
    game: Option<GameId>,
    /// Only `None` while it is dropped.
    updates: Option<broadcast::Receiver<Update>>,
}

impl Feed {
    pub fn new() -> Self {
        Self { all: broadcast::Sender::new(CHUNKS_KEPT), games: Mutex::default() }
    }

    /// Subscribe first and read the store second, so that no event falls between the two.
    pub fn subscribe(self: &Arc<Self>, game: Option<GameId>) -> Subscription {
        let updates = match game.clone() {
            None => self.all.subscribe(),
            Some(id) => {
                let channel = || broadcast::Sender::new(GAME_EVENTS_KEPT);
                self.games().entry(id).or_insert_with(channel).subscribe()
            }
        };
        Subscription { feed: self.clone(), game, updates: Some(updates) }
    }

    /// A send fails only when nobody listens, so failures are ignored.
    pub fn publish(&self, notices: Vec<Notice>) {
        let games = self.games();
        if !games.is_empty() {
            for notice in &notices {
                if let Some(watchers) = games.get(&notice.game_id) {
                    let _ = watchers.send(Update::Events(Arc::new([notice.clone()])));
                }
            }
        }
        drop(games);
        let mut rest = notices.into_iter();
        while self.all.receiver_count() > 0 && rest.len() > 0 {
            let count = fitting(rest.as_slice(), CHUNK_BYTES);
            let _ = self.all.send(Update::Events(rest.by_ref().take(count).collect()));
        }
    }

    pub fn watchers_of(&self, game: &GameId) -> usize {
        self.games().get(game).map_or(0, broadcast::Sender::receiver_count)
    }

    pub fn reread(&self) {
        for watchers in self.games().values().chain([&self.all]) {
            let _ = watchers.send(Update::Reread);
        }
    }

    fn games(&self) -> MutexGuard<'_, HashMap<GameId, broadcast::Sender<Update>>> {
        self.games.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Subscription {
    pub async fn next(&mut self) -> Update {
        let Some(updates) = &mut self.updates else { return Update::Reread };
        updates.recv().await.unwrap_or(Update::Reread)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let Some(id) = &self.game else { return };
        // Leaving under the lock makes exactly one watcher the last.
        let mut games = self.feed.games();
        self.updates = None;
        if games.get(id).is_some_and(|watchers| watchers.receiver_count() == 0) {
            games.remove(id);
        }
    }
}

/// How many of the first notices fit in `bytes`. A single one always does.
pub(super) fn fitting(notices: &[Notice], bytes: usize) -> usize {
    let mut total = 0;
    let fits = |notice: &&Notice| {
        total += notice.weight();
        total <= bytes
    };
    notices.iter().take_while(fits).count().max(1).min(notices.len())
}
