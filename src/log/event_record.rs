//! The log's events, as the rest of the program sees them.

use std::sync::Arc;

use super::ids::{GameId, Position};
use crate::engine::{Action, Event, GameState, Rules, RulingDetails, Time, Version};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct EventRecord {
    pub position: Position,
    /// The key of the game. A deletion belongs to no chain, and has its own position here.
    pub game: Position,
    pub previous: Option<Position>,
    pub version: Version,
    pub time: Time,
    pub payload: Payload,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Payload {
    Created(GameId, Rules, GameState),
    Acted(Action, GameState, Option<Arc<RulingDetails>>),
    Deleted(GameId, DeletionCause),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeletionCause {
    /// `DeleteGame`. Readers are to drop their copies too.
    Request,
    /// `--retention`.
    Expiry,
}

impl EventRecord {
    /// A creation or a deletion, which links to no earlier event.
    pub fn unlinked(position: Position, version: Version, time: Time, payload: Payload) -> Self {
        Self { position, game: position, previous: None, version, time, payload: payload }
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
        if let Payload::Acted(action, ..) = self.payload { Some(action) } else { None }
    }

    pub fn ruling_details(&self) -> Option<&RulingDetails> {
        if let Payload::Acted(_, _, ruling_details) = &self.payload {
            ruling_details.as_deref()
        } else {
            None
        }
    }

    pub fn ends_game(&self) -> bool {
        self.state().is_some_and(GameState::is_over)
    }

    /// Where the game stands afterwards, unless it is gone.
    pub fn state(&self) -> Option<&GameState> {
        match &self.payload {
            Payload::Created(_, _, state) | Payload::Acted(_, state, _) => Some(state),
            Payload::Deleted(..) => None,
        }
    }
}
