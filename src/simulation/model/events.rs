//! Appending events to the model's log, and recognising a request that repeats one.

use super::{
    CallResult, Model, ModelGame,
    board::draw_board,
    game::is_over,
    refuse_if,
    time::{micros, timestamp},
};
use crate::proto::{event::Kind, *};

impl Model {
    /// The game with its next version and time. A game's time never runs backwards, even if the
    /// clock does.
    pub(super) fn next_version(&self, game: Game) -> Game {
        let time = timestamp((self.now - self.waited).max(micros(game.update_time.unwrap())));
        Game { version: game.version + 1, update_time: Some(time), ..game }
    }

    /// Appends the event that led to `game`, and keeps that game as its latest version.
    pub(super) fn append_event(&mut self, mut game: Game, kind: Kind) -> Game {
        game.board = draw_board(&game);
        self.log.push(Event {
            by: String::new(),
            game_id: game.game_id.clone(),
            version: game.version,
            position: self.head() + 1,
            time: game.update_time,
            kind: Some(kind.clone()),
            status: game.status,
            winner: game.winner,
            next_player: game.next_player,
            end_reason: game.end_reason,
            move_deadline: game.move_deadline,
            time_left: game.time_left.clone(),
            paused: game.paused,
            draw_offers: game.draw_offers.clone(),
            awaited_players: game.awaited_players.clone(),
            players: if is_over(&game) { game.players.clone() } else { Vec::new() },
            labels: if is_over(&game) { game.labels.clone() } else { Default::default() },
        });
        let index = self.index_by_id[&game.game_id];
        let model_game = &mut self.games[index];
        // A past version shows the deadline that its event had, whatever outages came later.
        if let Some(previous) = model_game.states.last_mut() {
            previous.move_deadline = model_game.logged_deadline;
        }
        model_game.logged_deadline = game.move_deadline;
        model_game.states.push(game.clone());
        model_game.kinds.push(without_details(&kind));
        model_game.notes.push(note_of(&kind));
        if is_over(&game) {
            self.running.remove(&index);
        }
        game
    }

    /// Checks a request's `expected` version. Returns `None` if that is absent or current. If it is
    /// past, the request must be a retry of the event that came next, whose version is returned.
    pub(super) fn repeated_version(
        &self,
        game: &Game,
        kind: &Kind,
        expected: Option<i32>,
    ) -> CallResult<Option<i32>> {
        let Some(version) = expected.filter(|&version| version != game.version) else {
            return Ok(None);
        };
        let ModelGame { kinds, notes, .. } = self.game(&game.game_id).unwrap();
        refuse_if(kinds.get(version as usize) != Some(&without_details(kind)), "VERSION_MISMATCH")?;
        refuse_if(notes[version as usize] != note_of(kind), "VERSION_MISMATCH")?;
        Ok(Some(version + 1))
    }

    pub(super) fn has_happened(&self, id: &str, kind: &Kind) -> bool {
        self.game(id).unwrap().kinds.contains(kind)
    }
}

/// The event without its note and its cleared cells.
pub(super) fn without_details(kind: &Kind) -> Kind {
    match kind {
        Kind::Declared(_) => Kind::Declared(event::Declared::default()),
        Kind::Ruled(event::Ruled { ruling, .. }) => {
            let ruling =
                ruling.as_ref().map(|ruling| Ruling { action: ruling.action, note: String::new() });
            Kind::Ruled(event::Ruled { ruling, cleared: Vec::new() })
        }
        _ => kind.clone(),
    }
}

fn note_of(kind: &Kind) -> String {
    match kind {
        Kind::Declared(declared) => declared.note.clone(),
        Kind::Ruled(ruled) => ruled.ruling.clone().unwrap().note,
        _ => String::new(),
    }
}
