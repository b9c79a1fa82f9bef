//! Hands durable events to watchers. It never waits for one: a watcher that lags rereads the store.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::{Semaphore, SemaphorePermit, broadcast};

use super::queue::Class;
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
    /// The last deadline that a stream sent may not be the true one any more.
    Outage,
}

pub(super) struct Feed {
    all: broadcast::Sender<Update>,
    games: Mutex<HashMap<GameId, Arc<Audience>>>,
}

pub(super) struct Subscription {
    feed: Arc<Feed>,
    game: Option<(GameId, Arc<Audience>)>,
    updates: broadcast::Receiver<Update>,
}

/// The watchers of one game.
struct Audience {
    updates: broadcast::Sender<Update>,
    /// The turns at the store of those who are behind. Onlookers cannot hold up the players.
    seats: Semaphore,
    onlookers: Semaphore,
}

impl Feed {
    pub fn new() -> Self {
        Self { all: broadcast::Sender::new(CHUNKS_KEPT), games: Mutex::default() }
    }

    /// Subscribe first and read the store second, so that no event falls between the two.
    pub fn subscribe(self: &Arc<Self>, game: Option<GameId>) -> Subscription {
        let Some(id) = game else {
            return Subscription { feed: self.clone(), game: None, updates: self.all.subscribe() };
        };
        let audience = self.games().entry(id.clone()).or_insert_with(Audience::new).clone();
        let updates = audience.updates.subscribe();
        Subscription { feed: self.clone(), game: Some((id, audience)), updates }
    }

    /// A send fails only when nobody listens, so failures are ignored.
    pub fn publish(&self, notices: Vec<Notice>) {
        let games = self.games();
        if !games.is_empty() {
            for notice in &notices {
                if let Some(audience) = games.get(&notice.game_id) {
                    let _ = audience.updates.send(Update::Events(Arc::new([notice.clone()])));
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
        self.games().get(game).map_or(0, |audience| audience.updates.receiver_count())
    }

    pub fn reread(&self) {
        let _ = self.all.send(Update::Reread);
        self.tell_all_games(&Update::Reread);
    }

    pub fn tell_all_games(&self, update: &Update) {
        for audience in self.games().values() {
            let _ = audience.updates.send(update.clone());
        }
    }

    fn games(&self) -> MutexGuard<'_, HashMap<GameId, Arc<Audience>>> {
        self.games.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Audience {
    fn new() -> Arc<Self> {
        let updates = broadcast::Sender::new(GAME_EVENTS_KEPT);
        Arc::new(Self { updates, seats: Semaphore::new(1), onlookers: Semaphore::new(1) })
    }
}

impl Subscription {
    pub async fn next(&mut self) -> Update {
        self.updates.recv().await.unwrap_or(Update::Reread)
    }

    /// Waits until no other watcher of its game and kind reads the store.
    pub async fn turn_to_read(&self, class: Class) -> Option<SemaphorePermit<'_>> {
        let (_, audience) = self.game.as_ref()?;
        let turns = if class == Class::Player { &audience.seats } else { &audience.onlookers };
        turns.acquire().await.ok()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let Some((id, audience)) = self.game.take() else { return };
        // Leaving under the lock makes exactly one watcher the last.
        let mut games = self.feed.games();
        drop(audience);
        if games.get(&id).is_some_and(|audience| Arc::strong_count(audience) == 1) {
            games.remove(&id);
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
