//! An event of the log, in the form that the program works with.

use std::sync::Arc;

use super::ids::{GameId, Position};
use crate::engine::{Action, Event, GameState, Rules, RulingDetails, Time, Version};

/// An event with its place in the log. A game's events are a linked list, from the last to the
/// first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct EventRecord {
    pub position: Position,
    /// The key of the game. A deletion is not part of its game's list, and has its own position
    /// here.
    pub game_key: Position,
    /// The position of the game's event before this one. `None` for a creation or a deletion.
    pub previous: Option<Position>,
    /// The game's version after this event.
    pub version: Version,
    pub time: Time,
    pub payload: Payload,
}

/// What an event says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Payload {
    /// A game began with these rules, in this state.
    Created(GameId, Rules, GameState),
    /// Something happened in a game, and led to this state.
    Acted(Action, GameState, Option<Arc<RulingDetails>>),
    /// A game and its events were removed.
    Deleted(GameId, DeletionCause),
}

/// Why a game was deleted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum DeletionCause {
    /// A caller asked with `DeleteGame`. Readers should drop their copies too.
    Request { by: String },
    /// The game was older than `--retention` allows.
    Expiry,
}

impl EventRecord {
    /// A creation or a deletion, which links to no earlier event.
    pub fn unlinked(position: Position, version: Version, time: Time, payload: Payload) -> Self {
        Self { position, game_key: position, previous: None, version, time, payload }
    }

    /// The engine's event, unless this is a creation or a deletion.
    pub fn event(&self) -> Option<Event> {
        let Payload::Acted(action, state, ruling_details) = &self.payload else { return None };
        Some(Event {
            time: self.time,
            action: *action,
            state: state.clone(),
            ruling_details: ruling_details.clone(),
        })
    }

    pub fn action(&self) -> Option<Action> {
        let Payload::Acted(action, ..) = self.payload else { return None };
        Some(action)
    }

    pub fn ruling_details(&self) -> Option<&RulingDetails> {
        let Payload::Acted(_, _, ruling_details) = &self.payload else { return None };
        ruling_details.as_deref()
    }

    /// The name of the key or the arbiter that asked for this event, or empty.
    pub fn by(&self) -> &str {
        match &self.payload {
            Payload::Acted(_, _, Some(ruling_details)) => &ruling_details.by,
            Payload::Deleted(_, DeletionCause::Request { by }) => by,
            _ => "",
        }
    }

    /// Whether the game is over after this event. That is also true of an overrule.
    pub fn ends_game(&self) -> bool {
        self.state().is_some_and(GameState::is_over)
    }

    /// The game's state after this event. `None` for a deletion.
    pub fn state(&self) -> Option<&GameState> {
        match &self.payload {
            Payload::Created(_, _, state) | Payload::Acted(_, state, _) => Some(state),
            Payload::Deleted(..) => None,
        }
    }
}
