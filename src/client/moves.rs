//! The moves that a game's events leave standing.

use std::time::{Duration, SystemTime};

use tonic::Status;

use super::{connect::Client, follow::retry};
use crate::proto::{Event, Game, ListEventsRequest, event::Kind};

#[derive(Default)]
pub(crate) struct MoveHistory {
    /// Oldest first.
    pub moves: Vec<PlayedMove>,
    /// How long the present turn has run, and since when it has been running on.
    think_time: Duration,
    running_since: Option<SystemTime>,
    on_turn: i32,
}

pub(crate) struct PlayedMove {
    pub player: i32,
    pub row: i32,
    pub col: i32,
    pub time: SystemTime,
    /// From the start of its turn, without pauses.
    pub think_time: Duration,
}

impl MoveHistory {
    /// Up to this version of the game, even if it has moved on.
    pub async fn fetch(client: &Client, game: &Game) -> Result<Self, Status> {
        let mut history = Self::default();
        let mut request = ListEventsRequest { game_id: game.game_id.clone(), ..Default::default() };
        while request.after_version < game.version {
            let page = retry(|| async { client.clone().list_events(request.clone()).await });
            let events = page.await?.events;
            request.after_version = events.last().map_or(game.version, |event| event.version);
            events.iter().filter(|it| it.version <= game.version).for_each(|it| history.take(it));
        }
        Ok(history)
    }

    pub fn take(&mut self, event: &Event) {
        let time =
            event.time.and_then(|time| time.try_into().ok()).unwrap_or(SystemTime::UNIX_EPOCH);
        let ran = self.running_since.and_then(|since| time.duration_since(since).ok());
        self.think_time += ran.unwrap_or_default();
        let marks = self.moves.len();
        match &event.kind {
            Some(Kind::Moved(it)) => {
                let Self { think_time, .. } = *self;
                self.moves.push(PlayedMove {
                    player: it.player,
                    row: it.row(),
                    col: it.col(),
                    time,
                    think_time,
                });
            }
            Some(Kind::Ruled(it)) => self.moves.truncate(marks.saturating_sub(it.cleared.len())),
            _ => {}
        }
        if self.moves.len() != marks || event.next_player != self.on_turn {
            self.think_time = Duration::ZERO;
        }
        self.on_turn = event.next_player;
        self.running_since = (!event.paused).then_some(time);
    }
}
