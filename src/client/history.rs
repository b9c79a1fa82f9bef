//! Works out a game's moves, warnings and ending from its events.

use std::time::{Duration, SystemTime};

use tonic::Status;

use super::{connect::Client, retry::retry};
use crate::proto::{Event, Game, ListEventsRequest, Ruling, event::Kind, ruling::Action};

/// What a game's events say that its state does not.
#[derive(Default)]
pub(crate) struct GameHistory {
    /// The moves that were not taken back, oldest first.
    pub moves: Vec<PlayedMove>,
    pub warnings: Vec<PlayerWarning>,
    /// When the play ended. An overrule does not change it.
    pub end_time: Option<SystemTime>,
    /// The arbiter's note on the result. For a loss on time, it is that of a warning which the
    /// player got just before.
    pub result_note: String,
    /// How long the current turn had run by the last event, without pauses.
    think_time: Duration,
    /// The time of the last event. `None` while the game is paused.
    running_since: Option<SystemTime>,
    next_player: i32,
}

/// One move of a `GameHistory`.
pub(crate) struct PlayedMove {
    pub player: i32,
    pub row: i32,
    pub col: i32,
    pub time: SystemTime,
    /// The time from the start of the turn to the move, without pauses.
    pub think_time: Duration,
}

/// One warning of a `GameHistory`.
pub(crate) struct PlayerWarning {
    pub player: i32,
    pub note: String,
    version: i32,
}

impl GameHistory {
    /// Fetches the events up to `game.version`, even if the server has later ones.
    pub async fn fetch(client: &Client, game: &Game) -> Result<Self, Status> {
        let mut history = Self::default();
        let mut request = ListEventsRequest { game_id: game.game_id.clone(), ..Default::default() };
        while request.after_version < game.version {
            let page =
                retry(|| async { client.clone().list_events(request.clone()).await }).await?;
            request.after_version = page.events.last().map_or(game.version, |event| event.version);
            for event in page.events.iter().filter(|event| event.version <= game.version) {
                history.apply(event);
            }
        }
        Ok(history)
    }

    /// Updates the history with the game's next event.
    pub fn apply(&mut self, event: &Event) {
        let time =
            event.time.and_then(|time| time.try_into().ok()).unwrap_or(SystemTime::UNIX_EPOCH);
        if let Some(since) = self.running_since {
            self.think_time += time.duration_since(since).unwrap_or_default();
        }
        let moves_before = self.moves.len();
        match &event.kind {
            Some(Kind::Moved(moved)) => self.moves.push(PlayedMove {
                player: moved.player,
                row: moved.row(),
                col: moved.col(),
                time,
                think_time: self.think_time,
            }),
            Some(Kind::Ruled(ruled)) => {
                self.moves.truncate(moves_before.saturating_sub(ruled.cleared.len()));
                if let Some(ruling) = &ruled.ruling {
                    self.apply_ruling(ruling, event.version);
                }
            }
            Some(Kind::Declared(declared)) => self.result_note.clone_from(&declared.note),
            Some(Kind::TimedOut(timed_out)) if event.next_player == 0 => {
                if let Some(warning) = self.warnings.last()
                    && warning.version + 1 == event.version
                    && warning.player == timed_out.player
                {
                    self.result_note.clone_from(&warning.note);
                }
            }
            _ => {}
        }
        if event.next_player == 0 {
            self.end_time.get_or_insert(time);
        }
        let is_new_turn = self.moves.len() != moves_before || event.next_player != self.next_player;
        if is_new_turn {
            self.think_time = Duration::ZERO;
        }
        self.next_player = event.next_player;
        self.running_since = if event.paused { None } else { Some(time) };
    }

    fn apply_ruling(&mut self, Ruling { action, note }: &Ruling, version: i32) {
        match action {
            Some(Action::Warn(warned)) => {
                self.warnings.push(PlayerWarning {
                    player: warned.player,
                    note: note.clone(),
                    version,
                });
            }
            Some(Action::Overrule(_)) => self.result_note.clone_from(note),
            _ => {}
        }
    }
}
