//! The one fold from records to a game, and from a game's new events to records.

use smallvec::{SmallVec, smallvec};

use super::{
    damage::Damage,
    event_record::{EventRecord, Payload},
    ids::{GameId, Position},
    logged_event::LoggedEvent,
};
use crate::engine::{Event, Game, Rules, TimeContext, Version, spilled_bytes};

/// A game, and where its events are in the log.
#[derive(Clone, Debug)]
pub(crate) struct LoggedGame {
    id: GameId,
    game: Game,
    /// One for each version. With these, a page of history or a deletion follows no link.
    positions: SmallVec<[Position; 4]>,
}

impl LoggedGame {
    /// A new game, and the event that records it.
    pub fn create(
        id: GameId,
        rules: Rules,
        position: Position,
        time_context: TimeContext,
    ) -> (Self, LoggedEvent) {
        let game = Game::start(rules.clone(), time_context);
        let payload = Payload::Created(id.clone(), rules, game.state().clone());
        let logged_game = Self { id, game, positions: smallvec![position] };
        let created = logged_game.logged_event(EventRecord::unlinked(
            position,
            Version::FIRST,
            time_context.now,
            payload,
        ));
        (logged_game, created)
    }

    /// Takes an event that the game just decided, and returns it as it is to be stored.
    pub fn append(&mut self, event: Event, position: Position) -> LoggedEvent {
        let previous = Some(self.last_position());
        self.game.apply(event.clone());
        self.positions.push(position);
        self.logged_event(EventRecord {
            position,
            game: self.key(),
            previous,
            version: self.game.version(),
            time: event.time,
            payload: Payload::Acted(event.action, event.state, event.ruling_details),
        })
    }

    /// Begins with a stored creation.
    pub fn from_creation(record: &EventRecord) -> Result<Self, Damage> {
        let &EventRecord { position, time, .. } = record;
        match &record.payload {
            Payload::Created(id, rules, state)
                if (record.game, record.version, state.next_player())
                    == (position, Version::FIRST, Some(rules.first_player())) =>
            {
                let game = Game::empty(rules.clone(), time, state.clone().with_clocks(rules));
                Ok(Self { id: id.clone(), game, positions: smallvec![position] })
            }
            _ => Err(Damage { position, problem: "is not how a game begins" }),
        }
    }

    /// Takes the next stored event, after checking that it fits. Its verdict is not judged again.
    pub fn replay(&mut self, record: &EventRecord) -> Result<(), Damage> {
        let damage = |problem| Damage { position: record.position, problem };
        if !self.is_followed_by(record) {
            return Err(damage(
                "does not follow the one before it in its game: an event is missing or doubled",
            ));
        }
        if record.event().is_none_or(|event| self.game.replay(event).is_err()) {
            return Err(damage("does not fit its game"));
        }
        self.positions.push(record.position);
        Ok(())
    }

    pub fn is_followed_by(&self, record: &EventRecord) -> bool {
        (record.game, record.previous, record.version)
            == (self.key(), Some(self.last_position()), self.game.version().next())
    }

    fn logged_event(&self, record: EventRecord) -> LoggedEvent {
        LoggedEvent::new(self.id.clone(), record, self.game.rules())
    }

    pub fn id(&self) -> &GameId {
        &self.id
    }

    pub fn game(&self) -> &Game {
        &self.game
    }

    /// The position of the game's creation.
    pub fn key(&self) -> Position {
        self.positions[0]
    }

    pub fn last_position(&self) -> Position {
        self.positions[self.positions.len() - 1]
    }

    pub fn positions(&self) -> &[Position] {
        &self.positions
    }

    /// Where the event that made a version is, which must exist.
    pub fn position_of(&self, version: Version) -> Position {
        self.positions[version.count().saturating_sub(1)]
    }

    pub fn heap_bytes(&self) -> usize {
        self.id.as_str().len() + self.game.heap_bytes() + spilled_bytes(&self.positions)
    }
}
