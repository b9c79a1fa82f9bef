//! Hands durable events to watchers. It never waits for one: a watcher that lags rereads the store.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, SemaphorePermit, broadcast},
    time::sleep,
};

use super::rounds::{Round, RoundIndex};
use crate::{
    log::{GameId, LoggedEvent, Position},
    service::queue::Class,
};

/// While a filter skips events, the reader hears this often how far the log has come.
pub(in crate::service) const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// Together these bound the feed of all games to about 32 MiB, however many read it.
const CHUNKS_KEPT: usize = 512;
const CHUNK_BYTES: usize = 64 << 10;
const TOPIC_UPDATES_KEPT: usize = 16;

#[derive(Clone)]
pub(in crate::service) enum Update {
    Events(Arc<[LoggedEvent]>),
    /// Events may have gone by unannounced.
    Reread,
    /// The last deadline that a stream sent may not be the true one any more.
    Outage,
    /// The topic has no more events up to here.
    Progress(Position),
}

/// A part of the log. Whoever watches one is not woken by the rest.
#[derive(Clone)]
pub(in crate::service) enum Topic {
    Game(GameId),
    Round(Round),
}

pub(in crate::service) struct Feed {
    all: broadcast::Sender<Update>,
    audiences: Mutex<Audiences>,
}

pub(in crate::service) struct Subscription {
    feed: Arc<Feed>,
    topic: Option<(Topic, Arc<Audience>)>,
    updates: broadcast::Receiver<Update>,
}

#[derive(Default)]
struct Audiences {
    games: HashMap<GameId, Arc<Audience>>,
    rounds: RoundIndex<Arc<Audience>>,
    /// The last event that was published, until the readers of rounds have heard of it.
    unreported: Option<Position>,
}

/// The watchers of one topic.
struct Audience {
    updates: broadcast::Sender<Update>,
    /// The turns at the store of those who are behind. Onlookers cannot hold up the players.
    seats: Semaphore,
    onlookers: Semaphore,
}

impl Feed {
    pub fn new() -> Self {
        Self { all: broadcast::Sender::new(CHUNKS_KEPT), audiences: Mutex::default() }
    }

    /// Subscribe first and read the store second, so that no event falls between the two.
    pub fn subscribe(self: &Arc<Self>, topic: Option<Topic>) -> Subscription {
        let Some(topic) = topic else {
            return Subscription { feed: self.clone(), topic: None, updates: self.all.subscribe() };
        };
        let Audiences { games, rounds, .. } = &mut *self.audiences.lock();
        let audience = match &topic {
            Topic::Game(id) => games.entry(id.clone()).or_insert_with(Audience::new).clone(),
            Topic::Round(round) => rounds.get(round).cloned().unwrap_or_else(|| {
                let audience = Audience::new();
                rounds.insert(round.clone(), audience.clone());
                audience
            }),
        };
        let updates = audience.updates.subscribe();
        Subscription { feed: self.clone(), topic: Some((topic, audience)), updates }
    }

    /// A send fails only when nobody listens, so failures are ignored.
    pub fn publish(&self, notices: Vec<LoggedEvent>) {
        let Some(last) = notices.last() else { return };
        let mut audiences = self.audiences.lock();
        audiences.unreported = Some(last.record.position);
        if !audiences.games.is_empty() {
            for notice in &notices {
                if let Some(audience) = audiences.games.get(&notice.game_id) {
                    let _ = audience.updates.send(Update::Events(Arc::new([notice.clone()])));
                }
            }
        }
        for (audience, own) in audiences.rounds.distribute(&notices) {
            send_in_chunks(own, &audience.updates);
        }
        drop(audiences);
        send_in_chunks(notices, &self.all);
    }

    /// The readers of a round see no other events, and would else keep an ever older cursor.
    pub async fn keep_reporting_progress(&self) {
        loop {
            sleep(PROGRESS_INTERVAL).await;
            let mut audiences = self.audiences.lock();
            let Some(position) = audiences.unreported.take() else { continue };
            for (_, audience) in audiences.rounds.iter().filter(|(round, _)| round.is_for_key) {
                let _ = audience.updates.send(Update::Progress(position));
            }
        }
    }

    pub fn reread(&self) {
        let _ = self.all.send(Update::Reread);
        let mut audiences = self.audiences.lock();
        // The log may have gone back.
        audiences.unreported = None;
        for (_, audience) in audiences.rounds.iter() {
            let _ = audience.updates.send(Update::Reread);
        }
        drop(audiences);
        self.tell_all_games(&Update::Reread);
    }

    pub fn tell_all_games(&self, update: &Update) {
        for audience in self.audiences.lock().games.values() {
            let _ = audience.updates.send(update.clone());
        }
    }
}

impl Audience {
    fn new() -> Arc<Self> {
        let updates = broadcast::Sender::new(TOPIC_UPDATES_KEPT);
        Arc::new(Self { updates, seats: Semaphore::new(1), onlookers: Semaphore::new(1) })
    }
}

impl Subscription {
    pub async fn next(&mut self) -> Update {
        self.updates.recv().await.unwrap_or(Update::Reread)
    }

    /// Waits until no other watcher of its topic and kind reads the store.
    pub async fn turn_to_read(&self, class: Class) -> Option<SemaphorePermit<'_>> {
        let (_, audience) = self.topic.as_ref()?;
        let turns = if class == Class::Player { &audience.seats } else { &audience.onlookers };
        turns.acquire().await.ok()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let Some((topic, audience)) = self.topic.take() else { return };
        // Leaving under the lock makes exactly one watcher the last.
        let mut audiences = self.feed.audiences.lock();
        let has_others = Arc::strong_count(&audience) > 2;
        drop(audience);
        match topic {
            _ if has_others => {}
            Topic::Game(id) => _ = audiences.games.remove(&id),
            Topic::Round(round) => audiences.rounds.remove(&round),
        }
    }
}

fn send_in_chunks(notices: Vec<LoggedEvent>, updates: &broadcast::Sender<Update>) {
    let mut rest = notices.into_iter();
    while updates.receiver_count() > 0 && rest.len() > 0 {
        let count = fitting(rest.as_slice(), CHUNK_BYTES);
        let _ = updates.send(Update::Events(rest.by_ref().take(count).collect()));
    }
}

/// How many of the first notices fit in `bytes`. A single one always does.
pub(in crate::service) fn fitting(notices: &[LoggedEvent], bytes: usize) -> usize {
    let mut total = 0;
    let fits = |notice: &&LoggedEvent| {
        total += notice.max_bytes();
        total <= bytes
    };
    notices.iter().take_while(fits).count().max(1).min(notices.len())
}
