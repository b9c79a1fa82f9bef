//! Changes games in memory, and collects what must be written for the changes to count.

use std::sync::Arc;

use super::cache::{Entry, Open};
use crate::{
    engine::{Event, Moment, Outages, Rules, Time, Version},
    log::{Chain, Fact, GameId, Notice, Position, Record},
    store::{Changes, Extent, Found},
};

#[derive(Default)]
pub(super) struct Batch {
    pub changes: Changes,
    /// Counts from 1, in the order of commits.
    pub number: u64,
    /// The last position given out.
    pub head: Position,
    pub now: Time,
    pub outages: Arc<Outages>,
    /// It creates a game under a time control.
    pub starts_clock: bool,
    /// It must store when the service was last alive.
    pub moves_alive: bool,
    /// Games in which a bot came on turn.
    pub bot_turns: Vec<GameId>,
}

impl Batch {
    /// Takes this one, and leaves its successor in its place.
    pub fn seal(&mut self) -> Self {
        let next = Self { number: self.number + 1, head: self.head, ..Self::default() };
        std::mem::replace(self, next)
    }

    pub fn moment(&self) -> Moment<'_> {
        Moment { now: self.now, outages: &self.outages }
    }

    pub fn create(&mut self, id: &GameId, entry: &mut Entry, rules: Rules) {
        let (chain, notice) = Chain::create(id.clone(), rules, self.next_position(), self.moment());
        self.starts_clock |= chain.game().has_running_clock();
        self.changes.notices.push(notice);
        self.changes.save(&chain, Moment { now: self.now, outages: &self.outages }, Extent::Whole);
        self.bot_turns.extend(chain.game().bot_on_turn().map(|_| id.clone()));
        entry.found = Found::Game(chain);
        entry.row.save_in(self.number);
    }

    pub fn record(&mut self, open: &mut Open, event: Event) {
        let (was_bots_turn, is_over) =
            (open.chain.game().bot_on_turn().is_some(), event.standing.is_over());
        let notice = open.chain.append(event, self.next_position());
        self.changes.notices.push(notice);
        open.row.lags = true;

        let is_bots_turn = open.chain.game().bot_on_turn().is_some();
        if is_bots_turn {
            self.bot_turns.push(open.chain.id().clone());
        }
        // Lists need the end at once, and a bot's turn must outlive a restart. The rest can wait.
        if is_over || was_bots_turn || is_bots_turn {
            self.save(open);
        }
    }

    /// A deadline holds from the moment it passes, whether or not the sweep has come by.
    pub fn enforce_deadline(&mut self, open: &mut Open) {
        if let Some(event) = open.chain.game().timeout(self.moment()) {
            self.record(open, event);
        }
    }

    pub fn save(&mut self, open: &mut Open) {
        self.changes.save(
            open.chain,
            Moment { now: self.now, outages: &self.outages },
            Extent::Whole,
        );
        open.row.save_in(self.number);
    }

    /// Removes a game. For a damaged one, `remains` has its rows and its highest version.
    pub fn delete(&mut self, id: &GameId, entry: &mut Entry, remains: (&[Position], Version)) {
        let (key, (positions, version), time) = match &entry.found {
            Found::Game(chain) => {
                let game = chain.game();
                (chain.key(), (chain.positions(), game.version()), self.now.max(game.update_time()))
            }
            Found::Damaged(_, key, _) => (*key, remains, self.now),
            Found::Absent(_) | Found::Deleted(..) => return,
        };
        self.changes.removed_events.extend(positions.iter().map(|position| position.0));
        self.changes.removed_games.push(key.0);
        let position = self.next_position();
        let record = Record::unlinked(position, version.next(), time, Fact::Deleted(id.clone()));
        self.changes.notices.push(Notice::bare(id.clone(), record));
        entry.found = Found::Deleted(id.clone(), position);
        entry.row.save_in(self.number);
    }

    fn next_position(&mut self) -> Position {
        self.head = self.head.next();
        self.head
    }
}
