//! The games in memory. Only the writer sees them.

use std::collections::{HashMap, VecDeque};

use hashlink::{LinkedHashMap, linked_hash_map::RawEntryMut};

use crate::store::{Damage, Fact, Found, GameId, Head, Notice, Position, Record};

/// Finished, deleted and unknown ids stay this long, for the retries and reads that soon follow.
const SETTLED_KEPT: usize = 8192;
/// The map's node and slot, and the allocator's rounding.
const ENTRY_OVERHEAD_BYTES: usize = 112;
/// Bounds one turn's search for something to evict.
const MOST_SKIPS: usize = 256;

pub(super) struct Cache {
    /// Oldest first. One that was used since it last came up for eviction goes round again.
    entries: LinkedHashMap<GameId, Entry>,
    settled: VecDeque<GameId>,
    pins: HashMap<GameId, Pin>,
    /// Games that began to lag since the last checkpoint began, with their keys.
    lagging: Vec<(Position, GameId)>,
    bytes: usize,
    budget_bytes: usize,
}

pub(super) struct Entry {
    pub found: Found,
    /// The store does not have the latest position yet. Evicting the game now would fork it.
    pub lags: bool,
    was_used: bool,
}

/// Holds a game in place while a job that needs it waits for a load.
#[derive(Default)]
struct Pin {
    jobs: usize,
    /// What other replicas appended meanwhile, which the load may have missed.
    missed: Vec<Record>,
}

impl Cache {
    pub fn new(budget_bytes: usize) -> Self {
        Self {
            entries: LinkedHashMap::default(),
            settled: VecDeque::new(),
            pins: HashMap::new(),
            lagging: Vec::new(),
            bytes: 0,
            budget_bytes,
        }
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
                let (bytes, was_settled) = (entry.bytes(id), entry.is_settled());
                (entry, bytes, was_settled)
            }
            RawEntryMut::Vacant(slot) => (
                slot.insert(
                    id.clone(),
                    Entry { found: Found::Absent, lags: false, was_used: false },
                )
                .1,
                0,
                false,
            ),
        };
        let lagged = entry.lags;
        let result = change(entry);
        self.bytes = self.bytes - bytes + entry.bytes(id);
        if let Some(head) = entry.head().filter(|_| entry.lags && !lagged) {
            self.lagging.push((head.key, id.clone()));
        }
        if entry.is_settled() && !was_settled {
            self.settled.push_back(id.clone());
        }
        result
    }

    /// Takes in what the store said, unless the game is here already and so at least as new.
    pub fn admit(&mut self, id: &GameId, mut found: Found, lags: bool) {
        if self.contains(id) {
            return;
        }
        for record in self.pins.get(id).iter().flat_map(|pin| &pin.missed) {
            advance(&mut found, record);
        }
        if let Found::Damaged(_, damage, _) = &found {
            tracing::error!(game_id = %id, "the log is damaged: {damage}");
        }
        self.change(id, |entry| (entry.found, entry.lags) = (found, lags));
    }

    /// Follows an event that another replica appended.
    pub fn follow(&mut self, Notice { game_id, record }: &Notice) {
        if self.contains(game_id) {
            self.change(game_id, |entry| advance(&mut entry.found, record));
        } else if let Some(pin) = self.pins.get_mut(game_id) {
            pin.missed.push(record.clone());
        }
    }

    pub fn pin(&mut self, id: &GameId) {
        self.pins.entry(id.clone()).or_default().jobs += 1;
    }

    pub fn unpin(&mut self, id: &GameId) {
        match self.pins.get_mut(id) {
            Some(pin) if pin.jobs > 1 => pin.jobs -= 1,
            _ => drop(self.pins.remove(id)),
        }
    }

    pub fn lagging_count(&self) -> usize {
        self.lagging.len()
    }

    pub fn take_lagging(&mut self) -> Vec<(Position, GameId)> {
        std::mem::take(&mut self.lagging)
    }

    /// The head to save for a game that lags. From here on it counts as saved.
    pub fn take_head(&mut self, id: &GameId) -> Option<Head> {
        let entry = self.entries.get_mut(id)?;
        std::mem::take(&mut entry.lags).then(|| entry.head()).flatten()
    }

    pub fn evict(&mut self) {
        while self.settled.len() > SETTLED_KEPT {
            if let Some(id) = self.settled.pop_front()
                && self.entries.get(&id).is_some_and(Entry::is_settled)
            {
                self.remove_if_free(&id);
            }
        }
        let mut skips = 0;
        while self.is_over_budget() && skips < MOST_SKIPS.min(self.len()) {
            let Some(oldest) = self.entries.front().map(|(id, _)| id.clone()) else { break };
            let was_used = self
                .entries
                .get_mut(&oldest)
                .is_some_and(|entry| std::mem::take(&mut entry.was_used));
            if was_used {
                self.entries.to_back(&oldest);
            } else if !self.remove_if_free(&oldest) {
                self.entries.to_back(&oldest);
                skips += 1;
            }
        }
    }

    fn remove_if_free(&mut self, id: &GameId) -> bool {
        let is_free =
            !self.pins.contains_key(id) && self.entries.get(id).is_some_and(|entry| !entry.lags);
        if is_free && let Some(entry) = self.entries.remove(id) {
            self.bytes -= entry.bytes(id);
        }
        is_free
    }
}

impl Entry {
    fn head(&self) -> Option<Head> {
        match self.found {
            Found::Game(head, _) | Found::Damaged(head, ..) => Some(head),
            Found::Absent | Found::Deleted(_) => None,
        }
    }

    fn is_settled(&self) -> bool {
        !matches!(&self.found, Found::Game(_, game) if !game.standing().is_over())
    }

    fn bytes(&self, id: &GameId) -> usize {
        let game = match &self.found {
            Found::Game(_, game) => game.heap_bytes(),
            _ => 0,
        };
        size_of::<Self>() + ENTRY_OVERHEAD_BYTES + id.as_str().len() + game
    }
}

/// Applies a record, unless `found` already reflects it.
fn advance(found: &mut Found, record: &Record) {
    let position = record.position;
    match (&mut *found, &record.fact) {
        (_, Fact::Deleted(_)) => *found = Found::Deleted(position),
        (Found::Absent, Fact::Created(_, rules, _)) => {
            let game = crate::engine::Game::start((**rules).clone(), record.time);
            *found = Found::Game(Head { key: position, last: position }, game);
        }
        (Found::Game(head, game), _) if position > head.last => {
            let fits = record.previous == Some(head.last)
                && record.event().is_some_and(|event| game.replay(&event).is_ok());
            head.last = position;
            if !fits {
                let damage = Damage { position, problem: "does not fit its game" };
                *found = Found::Damaged(*head, damage, record.version);
            }
        }
        _ => {}
    }
}
