//! What the writer publishes to the rest of the program. Publishing never waits for a reader.

use std::sync::Arc;

use tokio::sync::{mpsc, watch};

use super::streams::{Feed, FeedMessage};
use crate::{
    engine::{Action, EndReason, GameState, Outages},
    log::{GameId, LoggedEvent, Position, StoredEnum},
    metrics::{Metrics, ReasonLabel},
    store::{StoreError, Watermark},
};

/// The bots' turns that are held in memory at once. The rest wait in the database, oldest first.
pub(super) const MAX_BOT_TURNS: usize = 4096;

/// What health checks report.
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
    /// Also returns the receiver of the games in which a bot comes on turn.
    pub fn new() -> (Self, mpsc::Receiver<GameId>) {
        let (bot_turns, bot_turn_receiver) = mpsc::channel(MAX_BOT_TURNS);
        let published = Self {
            feed: Arc::new(Feed::new()),
            metrics: Metrics::new(),
            health: watch::Sender::new(Health::Starting),
            durable: watch::Sender::default(),
            bot_turns,
        };
        // A counter that begins at 1 would hide its first rise from Prometheus.
        for &(_, reason) in EndReason::ALL {
            published.metrics.games_ended.get_or_create(&ReasonLabel { reason }).inc_by(0);
        }
        (published, bot_turn_receiver)
    }

    pub fn health(&self) -> watch::Receiver<Health> {
        self.health.subscribe()
    }

    /// Returns whether the health changed. `Draining` is final.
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

    /// Fails health checks and counts the failure. Of a run of failures, only the first is logged.
    pub fn report_failure(&self, error: &StoreError) {
        if self.set_health(Health::StorageFailed) {
            tracing::error!(%error, "the database failed; writes are refused until it works again");
        }
        self.metrics.storage_failures.inc();
    }

    /// Counts the games that these events end. An overrule only changes how a game ended.
    pub fn count_endings(&self, events: &[LoggedEvent]) {
        for LoggedEvent { record, .. } in events {
            if let Some(reason) = record.state().and_then(GameState::end_reason)
                && !record.action().is_some_and(Action::is_overrule)
            {
                let label = ReasonLabel { reason: reason.word() };
                self.metrics.games_ended.get_or_create(&label).inc();
            }
        }
    }

    /// How much of the log is known to be durable.
    pub fn durable(&self) -> Watermark {
        let (position, outages) = &*self.durable.borrow();
        Watermark::new(*position, outages)
    }

    /// The durable outages.
    pub fn outages(&self) -> Arc<Outages> {
        self.durable.borrow().1.clone()
    }

    pub fn set_durable(&self, position: Position, outages: &Arc<Outages>) {
        let (_, earlier_outages) = self.durable.send_replace((position, outages.clone()));
        self.metrics.log_position.set(position.0);
        if earlier_outages.len() != outages.len() {
            self.feed.send_to_all_game_streams(&FeedMessage::Outage);
        }
    }

    /// Says that a bot is on turn in a game. If the channel is full, the bots' poll finds the game.
    pub fn announce_bot_turn(&self, id: GameId) {
        let _ = self.bot_turns.try_send(id);
    }
}
