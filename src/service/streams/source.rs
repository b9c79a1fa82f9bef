//! Gives a stream its events: from the store while it is behind, and else from the live feed.

use futures_util::future::BoxFuture;
use tokio::{
    sync::{OwnedSemaphorePermit, SemaphorePermit},
    time::sleep,
};

use super::feed::{FeedMessage, Subscription, Topic};
use crate::{
    engine::{Action, Ruling},
    log::{LoggedEvent, Position},
    service::{
        RETRY_DELAY, Service,
        calls::EventPage,
        error::{Error, ErrorKind, Result},
    },
};

/// The source of one stream's events. It can give an event twice.
pub(super) struct EventSource {
    pub service: Service,
    /// The store has events that the stream has not had, and that the live feed will not bring.
    pub is_behind: bool,
    /// An outage was recorded since the stream last cleared this.
    pub has_new_outage: bool,
    /// The live feed has no more events for this stream up to here.
    pub progress: Position,
    subscription: Subscription,
    _watcher_permit: OwnedSemaphorePermit,
}

impl Service {
    pub fn max_watchers(&self) -> usize {
        self.shared.options.max_watchers
    }

    /// How many more streams may be opened.
    pub fn free_watchers(&self) -> usize {
        self.shared.watchers.available_permits()
    }
}

impl EventSource {
    /// Subscribes to a topic, or else to all events. Fails if the server has too many watchers.
    pub fn open(service: &Service, topic: Option<Topic>) -> Result<Self> {
        let permit = service.shared.watchers.clone().try_acquire_owned();
        let permit =
            permit.map_err(|_| ErrorKind::Overloaded("the server has all the watchers it may"))?;
        Ok(Self {
            service: service.clone(),
            is_behind: true,
            has_new_outage: false,
            progress: Position(0),
            subscription: service.shared.published.feed.subscribe(topic),
            _watcher_permit: permit,
        })
    }

    /// The next events, which may be none. While the stream is behind, they come from `read_store`.
    /// That future is boxed, so that an idle stream does not hold the memory for it.
    pub async fn next(
        &mut self,
        read_store: impl FnOnce(&Self) -> BoxFuture<'_, Result<EventPage>>,
    ) -> Result<Vec<LoggedEvent>> {
        let draining = &self.service.shared.draining;
        if !self.is_behind {
            let message = draining.run_until_cancelled(self.subscription.next()).await;
            match message.ok_or(ErrorKind::ShuttingDown)? {
                // A read of the store checks the token again, and so ends the stream.
                FeedMessage::Events(events) if self.revokes_own_seat(&events) => {
                    self.is_behind = true
                }
                FeedMessage::Events(events) => return Ok(events.to_vec()),
                FeedMessage::Reread => self.is_behind = true,
                FeedMessage::Outage => self.has_new_outage = true,
                FeedMessage::Progress(position) => self.progress = position,
            }
            return Ok(Vec::new());
        }
        match draining.run_until_cancelled(read_store(self)).await.ok_or(ErrorKind::ShuttingDown)? {
            Ok(page) => {
                self.is_behind = page.has_more;
                Ok(page.events)
            }
            // A stream that is already open waits, where a call would be refused.
            Err(Error { kind: ErrorKind::Overloaded(_), .. }) => {
                sleep(RETRY_DELAY).await;
                Ok(Vec::new())
            }
            Err(error) => Err(error),
        }
    }

    /// Waits until this stream may read the store. The watchers of one topic first queue among
    /// themselves, so that however many they are, they take one place in the queue of all topics.
    pub async fn catch_up_permits(&self) -> Option<[SemaphorePermit<'_>; 2]> {
        let within_topic = self.subscription.catch_up_permit(self.service.class).await?;
        let among_topics = self.service.shared.stream_reads.acquire().await.ok()?;
        Some([within_topic, among_topics])
    }

    fn revokes_own_seat(&self, events: &[LoggedEvent]) -> bool {
        let Some(player) = self.service.principal.player() else { return false };
        let revocation = Action::Ruled(Ruling::RevokeTokens { player });
        events.iter().any(|event| event.record.action() == Some(revocation))
    }
}
