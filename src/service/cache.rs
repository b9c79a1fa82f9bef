//! The games in memory. Only the writer sees them.

use std::collections::VecDeque;

use hashlink::{LinkedHashMap, linked_hash_map::RawEntryMut};

use super::error::{Cause, Result};
use crate::{
    engine::Moment,
    log::{Chain, Fact, GameId, Position, Record},
    store::{Changes, Extent, Found},
};

/// Finished, deleted and unknown ids stay this long, for the retries and reads that soon follow.
const SETTLED_KEPT: usize = 8192;
/// The map's node and slot, and the allocator's rounding.
const ENTRY_OVERHEAD_BYTES: usize = 112;
/// Bounds one search for something to evict.
const MOST_SKIPS: usize = 256;

pub(super) struct Cache {
    /// Oldest first. One that was used since it last came up for eviction goes round again.
    entries: LinkedHashMap<GameId, Entry>,
    settled: VecDeque<GameId>,
    /// Games that began to lag since the last checkpoint began, with their keys.
    pub lagging: Vec<(Position, GameId)>,
    bytes: usize,
    budget_bytes: usize,
}

pub(super) struct Entry {
    pub found: Found,
    pub row: RowState,
    was_used: bool,
}

/// Until the store has the game's latest position, a load would fork it, so it must stay here.
#[derive(Default)]
pub(super) struct RowState {
    pub lags: bool,
    /// The number of the last batch that wrote the row.
    saved_in: u64,
}

/// A game that is there and readable.
pub(super) struct Open<'a> {
    pub chain: &'a mut Chain,
    pub row: &'a mut RowState,
}

impl Cache {
    pub fn new(budget_bytes: usize) -> Self {
        let (entries, settled) = Default::default();
        Self { entries, settled, lagging: Vec::new(), bytes: 0, budget_bytes }
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.budget_bytes);
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_over_budget(&self) -> bool {
        self.bytes > self.budget_bytes
    }

    pub fn contains(&self, id: &GameId) -> bool {
        self.entries.contains_key(id)
    }

    /// Runs `change` on an entry. An id that is not here is taken to be unused.
    pub fn change<T>(&mut self, id: &GameId, change: impl FnOnce(&mut Entry) -> T) -> T {
        let (entry, bytes, was_settled) = match self.entries.raw_entry_mut().from_key(id) {
            RawEntryMut::Occupied(slot) => {
                let entry = slot.into_mut();
                entry.was_used = true;
                let (bytes, was_settled) = (entry.bytes(), entry.is_settled());
                (entry, bytes, was_settled)
            }
            RawEntryMut::Vacant(slot) => {
                let entry = Entry {
                    found: Found::Absent(id.clone()),
                    row: RowState::default(),
                    was_used: false,
                };
                (slot.insert(id.clone(), entry).1, 0, false)
            }
        };
        let lagged = entry.row.lags;
        let result = change(entry);
        self.bytes = self.bytes - bytes + entry.bytes();
        if entry.row.lags && !lagged {
            self.lagging.push((entry.key(), id.clone()));
        }
        if entry.is_settled() && !was_settled {
            self.settled.push_back(id.clone());
        }
        result
    }

    /// Takes in what the store said.
    pub fn admit(&mut self, id: &GameId, found: Found, lags: bool) {
        if let Found::Damaged(_, _, damage) = &found {
            tracing::error!(game_id = %id, "the log is damaged: {damage}");
        }
        self.change(id, |entry| (entry.found, entry.row.lags) = (found, lags));
    }

    /// Adds to that batch's changes what the game's row lacks.
    pub fn save_if_lagging(&mut self, id: &GameId, changes: &mut Changes, batch: u64) {
        let Some(entry) = self.entries.get_mut(id).filter(|entry| entry.row.lags) else { return };
        match &entry.found {
            Found::Game(chain) => {
                changes.save(chain, Moment::at(chain.game().update_time()), Extent::Progress)
            }
            _ => changes.damaged.push(entry.key().0),
        }
        entry.row.save_in(batch);
    }

    pub fn is_crowded(&self) -> bool {
        self.settled.len() > SETTLED_KEPT || self.is_over_budget()
    }

    /// Keeps the games that are `needed`, and those whose rows are newer than the `durable` batch.
    pub fn evict(&mut self, durable: u64, needed: impl Fn(&GameId) -> bool) {
        let is_free =
            |id: &GameId, row: &RowState| !row.lags && row.saved_in <= durable && !needed(id);
        for _ in SETTLED_KEPT..self.settled.len() {
            let Some(id) = self.settled.pop_front() else { break };
            match self.entries.get(&id).filter(|entry| entry.is_settled()) {
                Some(entry) if is_free(&id, &entry.row) => self.remove(&id),
                Some(_) => self.settled.push_back(id),
                None => {}
            }
        }
        let mut skips = 0;
        while self.is_over_budget() && skips < MOST_SKIPS.min(self.len()) {
            let Some((id, entry)) = self.entries.iter_mut().next() else { break };
            let (id, was_used) = (id.clone(), std::mem::take(&mut entry.was_used));
            if !was_used && is_free(&id, &entry.row) {
                self.remove(&id);
            } else {
                skips += usize::from(!was_used);
                self.entries.to_back(&id);
            }
        }
    }

    fn remove(&mut self, id: &GameId) {
        self.bytes -= self.entries.remove(id).map_or(0, |entry| entry.bytes());
    }
}

impl Entry {
    pub fn open(&mut self, id: &GameId) -> Result<Open<'_>> {
        match &mut self.found {
            Found::Game(chain) => Ok(Open { chain, row: &mut self.row }),
            Found::Absent(_) => Err(Cause::NotFound(id.clone()).into()),
            Found::Deleted(..) => Err(Cause::Deleted(id.clone()).into()),
            Found::Damaged(_, _, damage) => Err((*damage).into()),
        }
    }

    /// The last event that an answer about this id rests on.
    pub fn last(&self) -> Position {
        match &self.found {
            Found::Game(chain) => chain.last(),
            Found::Deleted(_, position) => *position,
            Found::Absent(_) | Found::Damaged(..) => Position::default(),
        }
    }

    /// Applies a record that another replica appended, unless the entry already reflects it.
    pub fn follow(&mut self, record: &Record) {
        let followed = match (&mut self.found, &record.fact) {
            (_, Fact::Deleted(id)) => {
                return self.found = Found::Deleted(id.clone(), record.position);
            }
            (Found::Absent(_), _) => {
                Chain::start(record).map(|chain| self.found = Found::Game(chain))
            }
            (Found::Game(chain), _) if record.position > chain.last() => chain.follow(record),
            _ => Ok(()),
        };
        if let Err(damage) = followed {
            self.found = Found::Damaged(self.found.id().clone(), record.game, damage);
        }
    }

    fn key(&self) -> Position {
        match &self.found {
            Found::Game(chain) => chain.key(),
            Found::Damaged(_, key, _) => *key,
            Found::Absent(_) | Found::Deleted(..) => Position::default(),
        }
    }

    fn is_settled(&self) -> bool {
        !matches!(&self.found, Found::Game(chain) if !chain.game().standing().is_over())
    }

    fn bytes(&self) -> usize {
        let game = if let Found::Game(chain) = &self.found { chain.heap_bytes() } else { 0 };
        size_of::<Self>() + ENTRY_OVERHEAD_BYTES + game
    }
}

impl RowState {
    pub fn save_in(&mut self, batch: u64) {
        *self = Self { lags: false, saved_in: batch };
    }
}
