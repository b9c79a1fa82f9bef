//! The one fold from records to a game, and from a game's new events to records.

use smallvec::{SmallVec, smallvec};

use super::{
    names::{GameId, Position},
    record::{Damage, Fact, Notice, Record},
};
use crate::engine::{Event, Game, Moment, Rules, Version, spilled_bytes};

/// A game, and where its events are in the log.
#[derive(Clone, Debug)]
pub(crate) struct Chain {
    id: GameId,
    game: Game,
    /// One for each version. With these, a page of history or a deletion follows no link.
    positions: SmallVec<[Position; 4]>,
}

impl Chain {
    /// A new game, and the event that records it.
    pub fn create(id: GameId, rules: Rules, position: Position, moment: Moment) -> (Self, Notice) {
        let game = Game::start(rules.clone(), moment);
        let fact = Fact::Created(id.clone(), rules, game.standing().clone());
        let chain = Self { id, game, positions: smallvec![position] };
        let notice = chain.notice(Record::unlinked(position, Version::FIRST, moment.now, fact));
        (chain, notice)
    }

    /// Takes an event that the game just decided, and returns it as it is to be stored.
    pub fn append(&mut self, event: Event, position: Position) -> Notice {
        let previous = Some(self.last());
        self.game.apply(event.clone());
        self.positions.push(position);
        self.notice(Record {
            position,
            game: self.key(),
            previous,
            version: self.game.version(),
            time: event.time,
            fact: Fact::Acted(event.action, event.standing, event.annex),
        })
    }

    /// Begins with a stored creation.
    pub fn start(record: &Record) -> Result<Self, Damage> {
        let &Record { position, time, .. } = record;
        match &record.fact {
            Fact::Created(id, rules, standing)
                if (record.game, record.version, standing.next_player)
                    == (position, Version::FIRST, Some(rules.first_player())) =>
            {
                let game = Game::empty(rules.clone(), time, standing.clone().with_clocks(rules));
                Ok(Self { id: id.clone(), game, positions: smallvec![position] })
            }
            _ => Err(Damage { position, problem: "is not how a game begins" }),
        }
    }

    /// Takes the next stored event, after checking that it fits. Its verdict is not judged again.
    pub fn follow(&mut self, record: &Record) -> Result<(), Damage> {
        let damage = |problem| Damage { position: record.position, problem };
        if !self.leads_to(record) {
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

    pub fn leads_to(&self, record: &Record) -> bool {
        (record.game, record.previous, record.version)
            == (self.key(), Some(self.last()), self.game.version().next())
    }

    fn notice(&self, record: Record) -> Notice {
        Notice::new(self.id.clone(), record, self.game.rules())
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

    pub fn last(&self) -> Position {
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
