//! Watchers that stall, read a little, are cut off, and resume from what they last saw.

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

pub struct Watcher {
    pub replica: usize,
    pub cursor: StreamCursor,
    /// The log's head when the stream began.
    opened_at: i64,
    /// Its game's version then. An ending before that was overruled, and does not end the stream.
    opened_version: i32,
    messages: BoxStream<'static, CallResult<Vec<Event>>>,
}

#[derive(Clone, Debug)]
pub enum StreamCursor {
    /// After the position in this request, and with its filters.
    Log(WatchEventsRequest),
    /// After this version.
    Game(String, i32),
}

impl Watcher {
    pub async fn next_events(&mut self) -> Vec<Event> {
        self.messages.next().await.unwrap().unwrap()
    }
}

impl Simulation {
    pub async fn start_watching(&mut self) {
        let (game, is_from_now) = (self.random_game(), self.one_in(3));
        let watcher = if self.one_in(3) {
            let position = self.model.head() + 1 - self.random.i64(0..40);
            let (labels, endings_only) = (self.random_labels(), self.one_in(4));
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
            self.watch_game(game.game_id, (!is_from_now).then_some(version)).await
        };
        self.watchers.extend(watcher);
        if self.watchers.len() > MAX_WATCHERS {
            let oldest = self.watchers.remove(0);
            self.read_all(oldest).await;
        }
    }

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

    /// What a stream has in hand may still come. Then it must say why it ends.
    pub async fn read_until_shutdown(&mut self, watcher: &mut Watcher) {
        loop {
            match watcher.messages.next().await {
                Some(Ok(events)) => events.into_iter().for_each(|it| self.check_event(watcher, it)),
                Some(Err(reason)) => {
                    assert_eq!(reason, "SHUTTING_DOWN");
                    return self.record_case(reason);
                }
                None => return assert!(self.has_ended(watcher), "{:?}", watcher.cursor),
            }
        }
    }

    /// Puts the model's latest events, which no rule orders, in the order of the real log.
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
        // Starting from now compares the heads, which shows an event too many.
        self.watch_log(None).await;
    }

    pub async fn watch_log(&mut self, after: Option<i64>) -> Option<Watcher> {
        let (after_position, from_now) = (after.unwrap_or(0), after.is_none());
        self.open_feed(WatchEventsRequest { after_position, from_now, ..Default::default() }).await
    }

    /// All events from now on, as one replica shows them.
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
        let (cursor, messages) = (
            StreamCursor::Log(WatchEventsRequest {
                after_position: position,
                from_now: false,
                ..request
            }),
            with_events(messages, &self.replicas[replica]),
        );
        Some(Watcher { replica, cursor, opened_at, opened_version: 0, messages })
    }

    async fn watch_game(&mut self, id: String, after_version: Option<i32>) -> Option<Watcher> {
        let (replica, opened_at) = (self.random_replica(), self.model.head());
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
        let (cursor, messages) =
            (StreamCursor::Game(id, version), with_events(messages, &self.replicas[replica]));
        Some(Watcher { replica, cursor, opened_at, opened_version, messages })
    }

    fn compare_opening<T>(
        &mut self,
        request: &impl std::fmt::Debug,
        actual: CallResult<T>,
        expected: CallResult<()>,
    ) -> Option<T> {
        self.compare(request, actual.as_ref().map(drop).map_err(String::clone), expected);
        actual.ok()
    }

    /// False if no event is due. One that came all the same would fail the next read.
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
            // This spares the wait for its next poll.
            self.catch_up(watcher.replica).await.unwrap();
        }
        let message = watcher.messages.next().await;
        let Some(Ok(events)) = message else { panic!("{cursor:?} gave {message:?}") };
        events.into_iter().for_each(|event| self.check_event(watcher, event));
        true
    }

    /// Events of a deleted game may be skipped, and must be by a stream that began afterwards.
    fn check_event(&mut self, watcher: &mut Watcher, actual: Event) {
        let deletion = |event: &Event| {
            let mut later = self.model.log[event.position as usize..].iter();
            self.model.game(&event.game_id).filter(|history| history.is_deleted)?;
            later.find(|it| is_deletion(it) && it.game_id == event.game_id).map(|it| it.position)
        };
        let expected = self
            .due_events(&watcher.cursor)
            .find(|it| it.position == actual.position || deletion(it).is_none());
        assert_eq!(Some(&actual), expected, "after {:?}", watcher.cursor);
        assert!(deletion(&actual).is_none_or(|at| at > watcher.opened_at), "deleted: {actual:?}");
        match &mut watcher.cursor {
            StreamCursor::Log(request) => request.after_position = actual.position,
            StreamCursor::Game(_, version) => {
                *version = actual.version;
                self.record_case_if(is_deletion(&actual), "watched game deleted");
            }
        }
    }

    fn due_events(&self, cursor: &StreamCursor) -> impl Iterator<Item = &Event> {
        let after = if let StreamCursor::Log(request) = cursor {
            request.after_position as usize
        } else {
            0
        };
        self.model.log[after..].iter().filter(move |event| match cursor {
            StreamCursor::Log(WatchEventsRequest { labels, endings_only, .. }) => {
                let game = self.model.game(&event.game_id).unwrap().latest();
                is_deletion(event)
                    || has_labels(game, labels) && (!endings_only || event.next_player == 0)
            }
            StreamCursor::Game(id, version) => event.version > *version && event.game_id == *id,
        })
    }

    fn has_ended(&self, watcher: &Watcher) -> bool {
        let StreamCursor::Game(id, version @ 1..) = &watcher.cursor else { return false };
        // The one version past the last state is the deletion.
        let state = self.model.game(id).unwrap().states.get(*version as usize - 1);
        state.is_none_or(is_over) && *version >= watcher.opened_version
    }
}

/// Leaves out the messages that only move a position or a deadline on, and numbers the events.
fn with_events(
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
