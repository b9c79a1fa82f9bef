//! Hands durable events to watchers. It never waits for one: a watcher that lags rereads the store.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, SemaphorePermit, broadcast},
    time::sleep,
};

use super::rounds::{RoundFilter, RoundIndex};
use crate::{
    log::{GameId, LoggedEvent, Position},
    service::queue::JobClass,
};

/// While a filter skips events, the reader hears this often how far the log has come.
pub(in crate::service) const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// Together these bound the feed of all games to about 32 MiB, however many read it.
const CHUNKS_KEPT: usize = 512;
const CHUNK_BYTES: usize = 64 << 10;
const TOPIC_UPDATES_KEPT: usize = 16;

#[derive(Clone)]
pub(in crate::service) enum FeedMessage {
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
    Round(RoundFilter),
}

pub(in crate::service) struct Feed {
    all: broadcast::Sender<FeedMessage>,
    channels: Mutex<TopicChannels>,
}

pub(in crate::service) struct Subscription {
    feed: Arc<Feed>,
    topic: Option<(Topic, Arc<TopicChannel>)>,
    updates: broadcast::Receiver<FeedMessage>,
}

#[derive(Default)]
struct TopicChannels {
    games: HashMap<GameId, Arc<TopicChannel>>,
    rounds: RoundIndex<Arc<TopicChannel>>,
    /// The last event that was published, until the readers of rounds have heard of it.
    unreported: Option<Position>,
}

/// The watchers of one topic.
struct TopicChannel {
    updates: broadcast::Sender<FeedMessage>,
    /// The turns at the store of those who are behind. Onlookers cannot hold up the players.
    seats: Semaphore,
    onlookers: Semaphore,
}

impl Feed {
    pub fn new() -> Self {
        Self { all: broadcast::Sender::new(CHUNKS_KEPT), channels: Mutex::default() }
    }

    /// Subscribe first and read the store second, so that no event falls between the two.
    pub fn subscribe(self: &Arc<Self>, topic: Option<Topic>) -> Subscription {
        let Some(topic) = topic else {
            return Subscription { feed: self.clone(), topic: None, updates: self.all.subscribe() };
        };
        let TopicChannels { games, rounds, .. } = &mut *self.channels.lock();
        let channel = match &topic {
            Topic::Game(id) => games.entry(id.clone()).or_insert_with(TopicChannel::new).clone(),
            Topic::Round(round) => rounds.get(round).cloned().unwrap_or_else(|| {
                let channel = TopicChannel::new();
                rounds.insert(round.clone(), channel.clone());
                channel
            }),
        };
        let updates = channel.updates.subscribe();
        Subscription { feed: self.clone(), topic: Some((topic, channel)), updates }
    }

    /// A send fails only when nobody listens, so failures are ignored.
    pub fn publish(&self, events: Vec<LoggedEvent>) {
        let Some(last) = events.last() else { return };
        let mut channels = self.channels.lock();
        channels.unreported = Some(last.record.position);
        if !channels.games.is_empty() {
            for event in &events {
                if let Some(channel) = channels.games.get(&event.game_id) {
                    let _ = channel.updates.send(FeedMessage::Events(Arc::new([event.clone()])));
                }
            }
        }
        for (channel, own) in channels.rounds.distribute(&events) {
            send_in_chunks(own, &channel.updates);
        }
        drop(channels);
        send_in_chunks(events, &self.all);
    }

    /// The readers of a round see no other events, and would else keep an ever older cursor.
    pub async fn keep_reporting_progress(&self) {
        loop {
            sleep(PROGRESS_INTERVAL).await;
            let mut channels = self.channels.lock();
            let Some(position) = channels.unreported.take() else { continue };
            for (_, channel) in channels.rounds.iter().filter(|(round, _)| round.is_for_key) {
                let _ = channel.updates.send(FeedMessage::Progress(position));
            }
        }
    }

    pub fn request_reread(&self) {
        let _ = self.all.send(FeedMessage::Reread);
        let mut channels = self.channels.lock();
        // The log may have gone back.
        channels.unreported = None;
        for (_, channel) in channels.rounds.iter() {
            let _ = channel.updates.send(FeedMessage::Reread);
        }
        drop(channels);
        self.send_to_game_watchers(&FeedMessage::Reread);
    }

    pub fn send_to_game_watchers(&self, update: &FeedMessage) {
        for channel in self.channels.lock().games.values() {
            let _ = channel.updates.send(update.clone());
        }
    }
}

impl TopicChannel {
    fn new() -> Arc<Self> {
        let updates = broadcast::Sender::new(TOPIC_UPDATES_KEPT);
        Arc::new(Self { updates, seats: Semaphore::new(1), onlookers: Semaphore::new(1) })
    }
}

impl Subscription {
    pub async fn next(&mut self) -> FeedMessage {
        self.updates.recv().await.unwrap_or(FeedMessage::Reread)
    }

    /// Waits until no other watcher of its topic and kind reads the store.
    pub async fn turn_to_read(&self, class: JobClass) -> Option<SemaphorePermit<'_>> {
        let (_, channel) = self.topic.as_ref()?;
        let turns = if class == JobClass::Player { &channel.seats } else { &channel.onlookers };
        turns.acquire().await.ok()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let Some((topic, channel)) = self.topic.take() else { return };
        // Leaving under the lock makes exactly one watcher the last.
        let mut channels = self.feed.channels.lock();
        let has_others = Arc::strong_count(&channel) > 2;
        drop(channel);
        match topic {
            _ if has_others => {}
            Topic::Game(id) => _ = channels.games.remove(&id),
            Topic::Round(round) => channels.rounds.remove(&round),
        }
    }
}

fn send_in_chunks(events: Vec<LoggedEvent>, updates: &broadcast::Sender<FeedMessage>) {
    let mut rest = events.into_iter();
    while updates.receiver_count() > 0 && rest.len() > 0 {
        let count = count_that_fit(rest.as_slice(), CHUNK_BYTES);
        let _ = updates.send(FeedMessage::Events(rest.by_ref().take(count).collect()));
    }
}

/// How many of the first notices fit in `bytes`. A single one always does.
pub(in crate::service) fn count_that_fit(events: &[LoggedEvent], bytes: usize) -> usize {
    let mut total = 0;
    let fits = |event: &&LoggedEvent| {
        total += event.max_bytes();
        total <= bytes
    };
    events.iter().take_while(fits).count().max(1).min(events.len())
}
