//! Steps of watchers, who fall behind, read a little, are cut off, and resume where they were.

use futures_util::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use tonic::Request;

use crate::{
    proto::{event::Kind, game_service_server::GameService, watch_game_response::Update, *},
    simulation::{
        Simulation, call_result, error_reason,
        gaps::PositionGaps,
        model::{CallResult, has_labels, is_over, refuse_if},
        replica::Replica,
    },
};

const MAX_WATCHERS: usize = 6;

/// A client with an open stream.
pub struct Watcher {
    pub replica: usize,
    pub cursor: StreamCursor,
    /// The number of the model's last event when the stream began.
    opened_at: i64,
    /// The game's version when the stream began. An ending before that was overruled, and does not
    /// end the stream.
    opened_version: i32,
    messages: BoxStream<'static, CallResult<Vec<Event>>>,
}

/// How far a watcher has read, which is where it would resume.
#[derive(Clone, Debug)]
pub enum StreamCursor {
    /// A feed of all games, after the position in this request and with its filters.
    Log(WatchEventsRequest),
    /// The stream of one game, after this version.
    Game(String, i32),
}

impl Watcher {
    pub async fn next_events(&mut self) -> Vec<Event> {
        self.messages.next().await.unwrap().unwrap()
    }
}

impl Simulation {
    pub async fn start_watching(&mut self) {
        let game = self.random_game();
        let is_from_now = self.one_in(3);
        let watcher = if self.one_in(3) {
            let position = self.model.head() + 1 - self.random.i64(0..40);
            let labels = self.random_labels();
            let endings_only = self.one_in(4);
            self.record_case_if(endings_only || !labels.is_empty(), "filtered feed");
            let after_position = if is_from_now { 0 } else { position.max(0) };
            self.open_feed(WatchEventsRequest {
                after_position,
                from_now: is_from_now,
                labels,
                endings_only,
            })
            .await
        } else {
            let version = self.random_version(&game);
            let after_version = if is_from_now { None } else { Some(version) };
            self.watch_game(game.game_id, after_version).await
        };
        self.watchers.extend(watcher);
        if self.watchers.len() > MAX_WATCHERS {
            let oldest = self.watchers.remove(0);
            self.read_all(oldest).await;
        }
    }

    /// Reads a few messages of one watcher, who then sometimes reconnects.
    pub async fn read_from_a_watcher(&mut self) {
        if self.watchers.is_empty() {
            return;
        }
        let mut watcher = self.watchers.remove(self.random.usize(..self.watchers.len()));
        for _ in 0..self.random.u8(1..5) {
            self.read_message(&mut watcher).await;
        }
        if self.one_in(4) {
            self.resume(watcher.cursor).await;
        } else {
            self.watchers.push(watcher);
        }
    }

    pub async fn resume(&mut self, cursor: StreamCursor) {
        let watcher = match cursor {
            StreamCursor::Log(request) => self.open_feed(request).await,
            StreamCursor::Game(id, version) => self.watch_game(id, Some(version)).await,
        };
        self.record_case_if(watcher.is_some(), "stream resumed");
        self.watchers.extend(watcher);
    }

    pub async fn read_all(&mut self, mut watcher: Watcher) {
        while self.read_message(&mut watcher).await {}
    }

    /// Reads a draining replica's stream. Events that it has already fetched may still come, and
    /// then it must say why it ends.
    pub async fn read_until_shutdown(&mut self, watcher: &mut Watcher) {
        loop {
            match watcher.messages.next().await {
                Some(Ok(events)) => {
                    for event in events {
                        self.check_event(watcher, event);
                    }
                }
                Some(Err(reason)) => {
                    assert_eq!(reason, "SHUTTING_DOWN");
                    return self.record_case(reason);
                }
                None => return assert!(self.has_ended(watcher), "{:?}", watcher.cursor),
            }
        }
    }

    /// Compares the events after `head` with the real log's, and puts the model's in the same
    /// order. No rule orders the events of different games.
    pub async fn adopt_log_order_after(&mut self, head: i64) {
        let mut watcher = self.watch_log(Some(head)).await.unwrap();
        let mut expected = self.model.log.split_off(head as usize);
        while !expected.is_empty() {
            for actual in watcher.next_events().await {
                let next = expected.iter().position(|event| event.game_id == actual.game_id);
                let next = expected.remove(next.unwrap_or_else(|| panic!("extra {actual:?}")));
                assert_eq!(actual, Event { position: self.model.head() + 1, ..next });
                self.model.log.push(actual);
            }
        }
        // Opening a feed from now compares the ends of the two logs, which shows any extra event.
        self.watch_log(None).await;
    }

    /// Opens an unfiltered feed after an event, or else from now. Returns `None` if it is refused.
    pub async fn watch_log(&mut self, after: Option<i64>) -> Option<Watcher> {
        let after_position = after.unwrap_or(0);
        let from_now = after.is_none();
        self.open_feed(WatchEventsRequest { after_position, from_now, ..Default::default() }).await
    }

    /// Opens an unfiltered feed from now, on this replica.
    pub async fn watch_log_on(&mut self, replica: usize) -> Watcher {
        let request = WatchEventsRequest { from_now: true, ..Default::default() };
        self.open_feed_on(replica, request).await.unwrap()
    }

    async fn open_feed(&mut self, request: WatchEventsRequest) -> Option<Watcher> {
        let replica = self.random_replica();
        self.open_feed_on(replica, request).await
    }

    async fn open_feed_on(
        &mut self,
        replica: usize,
        request: WatchEventsRequest,
    ) -> Option<Watcher> {
        let opened_at = self.model.head();
        let position = if request.from_now { opened_at } else { request.after_position };
        let gaps = self.gaps().await;
        let after_position = match request.after_position {
            number if number > opened_at => i64::MAX,
            number => gaps.position_of(number),
        };
        let sent = Request::new(WatchEventsRequest { after_position, ..request.clone() });
        let reply = self.replicas[replica].handlers.watch_events(sent).await;
        let expected = refuse_if(position > opened_at, "CURSOR_AHEAD");
        let mut stream = self.compare_opening(&request, call_result(reply), expected)?;
        let first = stream.next().await.unwrap().unwrap();
        assert_eq!(
            first,
            WatchEventsResponse { events: Vec::new(), position: gaps.position_of(position) }
        );
        let messages = stream.map(|message| {
            let WatchEventsResponse { events, position } = message.map_err(error_reason)?;
            assert!(events.iter().all(|event| event.position <= position));
            Ok(events)
        });
        let resumption =
            WatchEventsRequest { after_position: position, from_now: false, ..request };
        let cursor = StreamCursor::Log(resumption);
        let messages = numbered_events(messages, &self.replicas[replica]);
        Some(Watcher { replica, cursor, opened_at, opened_version: 0, messages })
    }

    async fn watch_game(&mut self, id: String, after_version: Option<i32>) -> Option<Watcher> {
        let replica = self.random_replica();
        let opened_at = self.model.head();
        let request = WatchGameRequest { game_id: id.clone(), after_version };
        let call = self.replicas[replica].handlers.watch_game(Request::new(request.clone()));
        let reply = call_result(call.await);
        let game = self.model.get(&id, after_version.filter(|&version| version != 0));
        let mut stream = self.compare_opening(&request, reply, game.clone().map(drop))?;
        let version = after_version.unwrap_or(game.as_ref().unwrap().version);
        if after_version.is_none() {
            let first = stream.next().await.unwrap().unwrap().update;
            let Some(Update::Game(first)) = first else { panic!("began with {first:?}") };
            self.compare_games(&request, Ok(first), game);
        }
        let messages = stream.map(|message| match message.map_err(error_reason)?.update {
            Some(Update::Event(event)) => Ok(vec![event]),
            Some(Update::Game(Game { move_deadline: Some(_), .. })) => Ok(Vec::new()),
            other => panic!("{other:?} is not an event"),
        });
        let opened_version = self.model.get(&id, None).unwrap().version;
        let cursor = StreamCursor::Game(id, version);
        let messages = numbered_events(messages, &self.replicas[replica]);
        Some(Watcher { replica, cursor, opened_at, opened_version, messages })
    }

    /// Compares whether a stream opened, and returns the stream if it did.
    fn compare_opening<T>(
        &mut self,
        request: &impl std::fmt::Debug,
        actual: CallResult<T>,
        expected: CallResult<()>,
    ) -> Option<T> {
        self.compare(request, actual.as_ref().map(drop).map_err(String::clone), expected);
        actual.ok()
    }

    /// Reads and checks one message, or returns false if no event is due. An event that came all
    /// the same would fail the next read.
    async fn read_message(&mut self, watcher: &mut Watcher) -> bool {
        let cursor = watcher.cursor.clone();
        if self.has_ended(watcher) {
            assert_eq!(watcher.messages.next().await, None, "{cursor:?}");
            self.record_case("stream ended with its game");
            return false;
        }
        if self.due_events(&cursor).next().is_none() {
            return false;
        }
        if self.replicas.len() > 1 {
            // This spares the wait for the replica's next poll of the log.
            self.catch_up(watcher.replica).await.unwrap();
        }
        let message = watcher.messages.next().await;
        let Some(Ok(events)) = message else { panic!("{cursor:?} gave {message:?}") };
        for event in events {
            self.check_event(watcher, event);
        }
        true
    }

    /// Asserts that this event is the watcher's next, and advances its cursor. Events of a deleted
    /// game may be skipped, and must be by a stream that began after the deletion.
    fn check_event(&mut self, watcher: &mut Watcher, actual: Event) {
        let expected = self.due_events(&watcher.cursor).find(|event| {
            event.position == actual.position || self.later_deletion(event).is_none()
        });
        assert_eq!(Some(&actual), expected, "after {:?}", watcher.cursor);
        if let Some(deletion) = self.later_deletion(&actual) {
            assert!(deletion.position > watcher.opened_at, "deleted: {actual:?}");
        }
        match &mut watcher.cursor {
            StreamCursor::Log(request) => request.after_position = actual.position,
            StreamCursor::Game(_, version) => {
                *version = actual.version;
                self.record_case_if(is_deletion(&actual), "watched game deleted");
            }
        }
    }

    /// The event that deleted this event's game, if one follows it.
    fn later_deletion(&self, event: &Event) -> Option<&Event> {
        if !self.model.game(&event.game_id)?.is_deleted {
            return None;
        }
        let later_events = &self.model.log[event.position as usize..];
        later_events.iter().find(|later| is_deletion(later) && later.game_id == event.game_id)
    }

    /// The model's events that a stream with this cursor has yet to send.
    fn due_events(&self, cursor: &StreamCursor) -> impl Iterator<Item = &Event> {
        let after = if let StreamCursor::Log(request) = cursor {
            request.after_position as usize
        } else {
            0
        };
        self.model.log[after..].iter().filter(move |event| match cursor {
            StreamCursor::Log(WatchEventsRequest { labels, endings_only, .. }) => {
                let game = self.model.game(&event.game_id).unwrap().latest();
                let is_wanted_kind = !endings_only || event.next_player == 0;
                is_deletion(event) || (has_labels(game, labels) && is_wanted_kind)
            }
            StreamCursor::Game(id, version) => event.version > *version && event.game_id == *id,
        })
    }

    /// Whether the watcher has seen its game end, so that the stream must end too.
    fn has_ended(&self, watcher: &Watcher) -> bool {
        let StreamCursor::Game(id, version @ 1..) = &watcher.cursor else { return false };
        // The one version past the last state is the deletion.
        let state = self.model.game(id).unwrap().states.get(*version as usize - 1);
        state.is_none_or(is_over) && *version >= watcher.opened_version
    }
}

/// Drops the messages that only update a position or a deadline, and gives the events the model's
/// numbers.
fn numbered_events(
    messages: impl Stream<Item = CallResult<Vec<Event>>> + Send + 'static,
    replica: &Replica,
) -> BoxStream<'static, CallResult<Vec<Event>>> {
    let store = replica.store.clone();
    let number = move |events| {
        let store = store.clone();
        async move { Ok(PositionGaps::of(&*store).await.numbered(events)) }
    };
    let messages = messages.filter(|events| std::future::ready(*events != Ok(Vec::new())));
    messages.and_then(number).fuse().boxed()
}

fn is_deletion(event: &Event) -> bool {
    matches!(event.kind, Some(Kind::Deleted(_)))
}
