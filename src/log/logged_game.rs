//! A game as the log has it: built from stored events, and turning new events into records.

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
    /// The position of each version's event. With these, reading a page of history or deleting the
    /// game need not follow the links from event to event.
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
        let record = EventRecord::unlinked(position, Version::FIRST, time_context.now, payload);
        let created = logged_game.logged_event(record);
        (logged_game, created)
    }

    /// Applies an event that the game has just decided, and returns it as it is to be stored.
    pub fn append(&mut self, event: Event, position: Position) -> LoggedEvent {
        let previous = Some(self.last_position());
        self.game.apply(event.clone());
        self.positions.push(position);
        self.logged_event(EventRecord {
            position,
            game_key: self.key(),
            previous,
            version: self.game.version(),
            time: event.time,
            payload: Payload::Acted(event.action, event.state, event.ruling_details),
        })
    }

    /// The game that a stored creation begins.
    pub fn from_creation(record: &EventRecord) -> Result<Self, Damage> {
        let &EventRecord { position, time, .. } = record;
        if let Payload::Created(id, rules, state) = &record.payload
            && record.game_key == position
            && record.version == Version::FIRST
            && state.next_player() == Some(rules.first_player())
        {
            let game = Game::empty(rules.clone(), time, state.clone().with_missing_clocks(rules));
            return Ok(Self { id: id.clone(), game, positions: smallvec![position] });
        }
        Err(Damage { position, problem: "is not how a game begins" })
    }

    /// Applies the next stored event, after checking that it fits. The state that it carries is
    /// trusted, and not judged again.
    pub fn replay(&mut self, record: &EventRecord) -> Result<(), Damage> {
        let damage = |problem| Damage { position: record.position, problem };
        if !self.is_followed_by(record) {
            return Err(damage(
                "does not follow the one before it in its game: an event is missing or doubled",
            ));
        }
        let illegal_event = damage("does not fit its game");
        let event = record.event().ok_or(illegal_event)?;
        self.game.replay(event).map_err(|_| illegal_event)?;
        self.positions.push(record.position);
        Ok(())
    }

    /// Whether the record is the game's next event, by its links and its version.
    pub fn is_followed_by(&self, record: &EventRecord) -> bool {
        record.game_key == self.key()
            && record.previous == Some(self.last_position())
            && record.version == self.game.version().next()
    }

    pub fn id(&self) -> &GameId {
        &self.id
    }

    pub fn game(&self) -> &Game {
        &self.game
    }

    /// The game's key, which is the position of its creation.
    pub fn key(&self) -> Position {
        self.positions[0]
    }

    pub fn last_position(&self) -> Position {
        self.positions[self.positions.len() - 1]
    }

    pub fn positions(&self) -> &[Position] {
        &self.positions
    }

    /// The position of the event that made a version. The version must exist.
    pub fn position_of(&self, version: Version) -> Position {
        self.positions[version.count().saturating_sub(1)]
    }

    pub fn heap_bytes(&self) -> usize {
        self.id.as_str().len() + self.game.heap_bytes() + spilled_bytes(&self.positions)
    }

    fn logged_event(&self, record: EventRecord) -> LoggedEvent {
        LoggedEvent::new(self.id.clone(), record, self.game.rules())
    }
}
