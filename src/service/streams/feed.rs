//! The live feed, which hands durable events to streams. It never waits for a slow stream: that one
//! is told to read the store instead.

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

/// While its filter skips events, a stream reports this often how far the log has come.
pub(super) const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// With `CHUNK_BYTES`, this bounds the feed of all games to about 32 MiB, however many read it.
const MAX_BUFFERED_CHUNKS: usize = 512;
const CHUNK_BYTES: usize = 64 << 10;
/// A stream of one topic that falls further behind than this goes back to the store.
const MAX_BUFFERED_TOPIC_MESSAGES: usize = 16;

#[derive(Clone)]
pub(in crate::service) enum FeedMessage {
    Events(Arc<[LoggedEvent]>),
    /// The stream may have missed events, and must read the store.
    Reread,
    /// An outage was recorded, so the last deadline that a stream sent may be out of date.
    Outage,
    /// The topic has no more events up to here.
    Progress(Position),
}

/// The part of the log that a stream wants. Events outside its topic do not wake it.
#[derive(Clone)]
pub(super) enum Topic {
    Game(GameId),
    /// The games that have certain labels, such as one round of a tournament.
    Round(RoundFilter),
}

pub(in crate::service) struct Feed {
    /// For the streams that have no topic.
    all: broadcast::Sender<FeedMessage>,
    channels: Mutex<TopicChannels>,
}

/// One stream's receiving end of the feed.
pub(super) struct Subscription {
    feed: Arc<Feed>,
    topic: Option<(Topic, Arc<TopicChannel>)>,
    messages: broadcast::Receiver<FeedMessage>,
}

/// The channel of each topic that has a stream.
#[derive(Default)]
struct TopicChannels {
    games: HashMap<GameId, Arc<TopicChannel>>,
    rounds: RoundIndex<Arc<TopicChannel>>,
    /// The position of the last published event, until it is reported to the rounds' streams.
    unreported: Option<Position>,
}

/// What the streams of one topic share.
struct TopicChannel {
    messages: broadcast::Sender<FeedMessage>,
    /// Lets one player's stream at a time catch up from the store.
    player_catch_up: Semaphore,
    /// The same for spectators, who thus cannot hold up the players.
    spectator_catch_up: Semaphore,
}

impl Feed {
    pub fn new() -> Self {
        Self { all: broadcast::Sender::new(MAX_BUFFERED_CHUNKS), channels: Mutex::default() }
    }

    /// Subscribes to a topic, or else to all events. Subscribe before you read the store, so that
    /// no event falls between the two.
    pub(super) fn subscribe(self: &Arc<Self>, topic: Option<Topic>) -> Subscription {
        let Some(topic) = topic else {
            return Subscription {
                feed: self.clone(),
                topic: None,
                messages: self.all.subscribe(),
            };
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
        let messages = channel.messages.subscribe();
        Subscription { feed: self.clone(), topic: Some((topic, channel)), messages }
    }

    /// Sends durable events to every stream that wants them. A send fails only when nobody listens.
    pub fn publish(&self, events: Vec<LoggedEvent>) {
        let Some(last) = events.last() else { return };
        let mut channels = self.channels.lock();
        channels.unreported = Some(last.record.position);
        if !channels.games.is_empty() {
            for event in &events {
                if let Some(channel) = channels.games.get(&event.game_id) {
                    let _ = channel.messages.send(FeedMessage::Events(Arc::new([event.clone()])));
                }
            }
        }
        for (channel, round_events) in channels.rounds.distribute(&events) {
            send_in_chunks(round_events, &channel.messages);
        }
        drop(channels);
        send_in_chunks(events, &self.all);
    }

    /// Tells the API key's streams of a round how far the log has come. They see no other events,
    /// so their cursors would otherwise fall ever further behind. A token cannot resume, so needs
    /// no cursor.
    pub async fn keep_reporting_progress(&self) {
        loop {
            sleep(PROGRESS_INTERVAL).await;
            let mut channels = self.channels.lock();
            let Some(position) = channels.unreported.take() else { continue };
            for (_, channel) in channels.rounds.iter().filter(|(round, _)| round.is_for_key) {
                let _ = channel.messages.send(FeedMessage::Progress(position));
            }
        }
    }

    /// Sends every stream back to the store.
    pub fn request_reread(&self) {
        let _ = self.all.send(FeedMessage::Reread);
        let mut channels = self.channels.lock();
        // The log may have been restored to before that position.
        channels.unreported = None;
        for (_, channel) in channels.rounds.iter() {
            let _ = channel.messages.send(FeedMessage::Reread);
        }
        drop(channels);
        self.send_to_all_game_streams(&FeedMessage::Reread);
    }

    pub fn send_to_all_game_streams(&self, message: &FeedMessage) {
        for channel in self.channels.lock().games.values() {
            let _ = channel.messages.send(message.clone());
        }
    }
}

impl TopicChannel {
    fn new() -> Arc<Self> {
        let messages = broadcast::Sender::new(MAX_BUFFERED_TOPIC_MESSAGES);
        Arc::new(Self {
            messages,
            player_catch_up: Semaphore::new(1),
            spectator_catch_up: Semaphore::new(1),
        })
    }
}

impl Subscription {
    /// A stream that has fallen out of the buffer gets `Reread`.
    pub async fn next(&mut self) -> FeedMessage {
        self.messages.recv().await.unwrap_or(FeedMessage::Reread)
    }

    /// Waits until no other of the topic's players, or else of its spectators, is reading the
    /// store.
    pub async fn catch_up_permit(&self, class: JobClass) -> Option<SemaphorePermit<'_>> {
        let (_, channel) = self.topic.as_ref()?;
        let semaphore = if class == JobClass::Player {
            &channel.player_catch_up
        } else {
            &channel.spectator_catch_up
        };
        semaphore.acquire().await.ok()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let Some((topic, channel)) = self.topic.take() else { return };
        // Under the lock, exactly one stream finds that it is the last: only it and the map hold
        // the channel.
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

fn send_in_chunks(events: Vec<LoggedEvent>, messages: &broadcast::Sender<FeedMessage>) {
    let mut rest = events.into_iter();
    while messages.receiver_count() > 0 && rest.len() > 0 {
        let count = count_that_fit(rest.as_slice(), CHUNK_BYTES);
        let _ = messages.send(FeedMessage::Events(rest.by_ref().take(count).collect()));
    }
}

/// How many of the first events fit in `bytes`. A single event always does.
pub(super) fn count_that_fit(events: &[LoggedEvent], bytes: usize) -> usize {
    let mut total = 0;
    let fits = |event: &&LoggedEvent| {
        total += event.max_bytes();
        total <= bytes
    };
    events.iter().take_while(fits).count().max(1).min(events.len())
}
