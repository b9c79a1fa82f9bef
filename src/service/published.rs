//! What the writer makes known to the rest of the program. Nothing here waits.

use std::sync::Arc;

use tokio::sync::{mpsc, watch};

use super::{
    chores::search_pool::MAX_TURNS,
    streams::feed::{Feed, FeedMessage},
    writer::batch::Watermark,
};
use crate::{
    engine::Outages,
    log::{GameId, Position},
    metrics::Metrics,
    store::StoreError,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Health {
    Starting,
    Serving,
    StorageFailed,
    Draining,
}

pub(super) struct Published {
    pub feed: Arc<Feed>,
    pub metrics: Metrics,
    health: watch::Sender<Health>,
    /// The last position and the outages that are known to be durable.
    durable: watch::Sender<(Position, Arc<Outages>)>,
    bot_turns: mpsc::Sender<GameId>,
}

impl Published {
    /// Also returns the games in which a bot comes on turn.
    pub fn new() -> (Self, mpsc::Receiver<GameId>) {
        let (bot_turns, offered) = mpsc::channel(MAX_TURNS);
        let published = Self {
            feed: Arc::new(Feed::new()),
            metrics: Metrics::new(),
            health: watch::Sender::new(Health::Starting),
            durable: watch::Sender::default(),
            bot_turns,
        };
        (published, offered)
    }

    pub fn health(&self) -> watch::Receiver<Health> {
        self.health.subscribe()
    }

    /// Returns whether that is a change. Nothing follows `Draining`.
    pub fn set_health(&self, new: Health) -> bool {
        self.health.send_if_modified(|health| {
            if *health == new || *health == Health::Draining {
                return false;
            }
            if *health == Health::StorageFailed && new == Health::Serving {
                tracing::info!("the database works again");
            }
            *health = new;
            true
        })
    }

    pub fn report_failure(&self, error: &StoreError) {
        if self.set_health(Health::StorageFailed) {
            tracing::error!(%error, "the database failed; writes are refused until it works again");
        }
        self.metrics.storage_failures.inc();
    }

    pub fn durable(&self) -> Watermark {
        let (position, outages) = &*self.durable.borrow();
        Watermark::new(*position, outages)
    }

    pub fn outages(&self) -> Arc<Outages> {
        self.durable.borrow().1.clone()
    }

    pub fn set_durable(&self, position: Position, outages: &Arc<Outages>) {
        let (_, earlier) = self.durable.send_replace((position, outages.clone()));
        self.metrics.log_position.set(position.0);
        if earlier.len() != outages.len() {
            self.feed.send_to_game_watchers(&FeedMessage::Outage);
        }
    }

    /// If there is no room to say so, the bots' poll finds the game.
    pub fn offer_bot_turn(&self, id: GameId) {
        let _ = self.bot_turns.try_send(id);
    }
}
