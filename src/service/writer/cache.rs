//! The games in memory. Only the writer sees them.

use std::{
    borrow::Borrow,
    collections::VecDeque,
    hash::{Hash, Hasher},
};

use hashlink::{LinkedHashMap, linked_hash_map::RawEntryMut};

use crate::{
    log::{EventRecord, GameId, LoggedGame, Payload, Position},
    service::error::{Cause, Result},
    store::{GameLookup, LoadedGame, SaveScope},
};

/// Finished, deleted and unknown ids stay this long, for the retries and reads that soon follow.
const MAX_INACTIVE_GAMES: usize = 8192;
/// The map's links and slot, and what the allocator adds to an id.
const ENTRY_OVERHEAD_BYTES: usize = 64;
/// Bounds one search for something to evict.
const MAX_SKIPS: usize = 256;

pub(in crate::service) struct Cache {
    /// A set, since an entry has its id. Oldest first, but one that is in steady use goes round
    /// again when it comes up for eviction.
    entries: LinkedHashMap<CacheEntry, ()>,
    inactive: VecDeque<GameId>,
    /// Games whose whole rows must go with the next commit.
    pub urgent: Vec<GameId>,
    /// Games that have moved on since the last checkpoint began, with their keys.
    pub lagging: Vec<(Position, GameId)>,
    bytes: usize,
    budget_bytes: usize,
}

pub(in crate::service) struct CacheEntry {
    pub lookup: GameLookup,
    /// What its rows lack. A load from them would fork the game, so until they have it, it stays.
    pub unsaved: Option<SaveScope>,
    /// The number of the last batch that saved it.
    pub saved_in: u32,
    /// One use is no sign of another: every game that is loaded has that.
    uses: u8,
}

/// What the cache's lists and sums know of an entry.
#[derive(Default)]
struct Accounting {
    bytes: usize,
    is_inactive: bool,
    unsaved: Option<SaveScope>,
}

impl Cache {
    pub fn new(budget_bytes: usize) -> Self {
        Self {
            entries: LinkedHashMap::new(),
            inactive: VecDeque::new(),
            urgent: Vec::new(),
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

    pub fn contains(&self, id: &GameId) -> bool {
        self.entries.contains_key(id)
    }

    /// For the flusher, whose look is no use of the game.
    pub fn peek(&mut self, id: &GameId) -> Option<&mut CacheEntry> {
        match self.entries.raw_entry_mut().from_key(id) {
            RawEntryMut::Occupied(slot) => Some(slot.into_key()),
            RawEntryMut::Vacant(_) => None,
        }
    }

    /// Runs `change` on an entry. An id that is not here is taken to be unused.
    pub fn change<T>(&mut self, id: &GameId, change: impl FnOnce(&mut CacheEntry) -> T) -> T {
        let (before, entry) = match self.entries.raw_entry_mut().from_key(id) {
            RawEntryMut::Occupied(slot) => {
                let entry = slot.into_key();
                entry.uses = entry.uses.saturating_add(1);
                (entry.accounting(), entry)
            }
            RawEntryMut::Vacant(slot) => {
                (Accounting::default(), slot.insert(CacheEntry::absent(id), ()).0)
            }
        };
        let result = change(entry);
        let after = entry.accounting();
        self.bytes = self.bytes - before.bytes + after.bytes;
        match after.unsaved.filter(|_| after.unsaved > before.unsaved) {
            Some(SaveScope::Whole | SaveScope::New | SaveScope::Repair) => {
                self.urgent.push(entry.id().clone())
            }
            Some(SaveScope::Progress) => self.lagging.push((entry.key(), entry.id().clone())),
            None => {}
        }
        if after.is_inactive && !before.is_inactive {
            self.inactive.push_back(entry.id().clone());
        }
        result
    }

    /// Takes in what the store said.
    pub fn insert_loaded(&mut self, LoadedGame { lookup: found, unsaved }: LoadedGame) {
        if let GameLookup::Damaged(id, _, damage) = &found {
            tracing::error!(game_id = %id, "the log is damaged: {damage}");
        }
        self.change(&found.id().clone(), |entry| {
            entry.lookup = found;
            entry.unsaved = unsaved;
        });
    }

    /// Whether lagging games are on their way to leaving nothing that could be evicted.
    pub fn needs_checkpoint(&self) -> bool {
        self.bytes > self.budget_bytes / 2 && self.lagging.len() > self.len() / 2
    }

    pub fn needs_eviction(&self) -> bool {
        self.inactive.len() > MAX_INACTIVE_GAMES || self.bytes > self.budget_bytes
    }

    /// Evicts down to the limits, but no game that is unsaved, or that `must_stay`.
    pub fn evict(&mut self, must_stay: impl Fn(&CacheEntry) -> bool) {
        let is_free = |entry: &CacheEntry| entry.unsaved.is_none() && !must_stay(entry);
        for _ in MAX_INACTIVE_GAMES..self.inactive.len() {
            let Some(id) = self.inactive.pop_front() else { break };
            match self.peek(&id).filter(|entry| entry.is_inactive()) {
                Some(entry) if is_free(entry) => self.remove(&id),
                Some(_) => self.inactive.push_back(id),
                None => {}
            }
        }
        let mut skips = 0;
        while self.bytes > self.budget_bytes && skips < MAX_SKIPS.min(self.len()) {
            let Some((entry, ())) = self.entries.front() else { break };
            let is_in_use = entry.uses > 1;
            if !is_in_use && is_free(entry) {
                self.bytes -= entry.bytes();
                self.entries.pop_front();
                continue;
            }
            skips += usize::from(!is_in_use);
            self.give_second_chance(&entry.id().clone());
        }
    }

    fn give_second_chance(&mut self, id: &GameId) {
        if let RawEntryMut::Occupied(mut slot) = self.entries.raw_entry_mut().from_key(id) {
            slot.key_mut().uses = 1;
            slot.to_back();
        }
    }

    fn remove(&mut self, id: &GameId) {
        if let Some((entry, ())) = self.entries.remove_entry(id) {
            self.bytes -= entry.bytes();
        }
    }
}

impl CacheEntry {
    pub fn id(&self) -> &GameId {
        self.lookup.id()
    }

    /// The game, if it is there and readable.
    pub fn logged_game(&mut self) -> Result<&mut LoggedGame> {
        match &mut self.lookup {
            GameLookup::Game(logged_game) => Ok(logged_game),
            GameLookup::Absent(id) => Err(Cause::NotFound(id.clone()).into()),
            GameLookup::Deleted(id, _) => Err(Cause::Deleted(id.clone()).into()),
            GameLookup::Damaged(_, _, damage) => Err((*damage).into()),
        }
    }

    /// Leaves it to the flusher to save at least this much of the game's rows.
    pub fn mark_unsaved(&mut self, scope: SaveScope) {
        self.unsaved = self.unsaved.max(Some(scope));
    }

    /// The last event that an answer about this id rests on.
    pub fn last_position(&self) -> Position {
        match &self.lookup {
            GameLookup::Game(logged_game) => logged_game.last_position(),
            GameLookup::Deleted(_, position) => *position,
            GameLookup::Absent(_) | GameLookup::Damaged(..) => Position::default(),
        }
    }

    /// Applies a record that another replica appended, unless the entry already reflects it.
    pub fn replay(&mut self, record: &EventRecord) {
        let followed = match (&mut self.lookup, &record.payload) {
            (_, Payload::Deleted(id, _)) => {
                self.lookup = GameLookup::Deleted(id.clone(), record.position);
                Ok(())
            }
            (GameLookup::Absent(_), _) => {
                LoggedGame::from_creation(record).map(|it| self.lookup = GameLookup::Game(it))
            }
            (GameLookup::Game(logged_game), _) if record.position > logged_game.last_position() => {
                logged_game.replay(record)
            }
            _ => Ok(()),
        };
        if let Err(damage) = followed {
            self.lookup = GameLookup::Damaged(self.id().clone(), record.game, damage);
        }
    }

    pub fn bytes(&self) -> usize {
        let game = if let GameLookup::Game(logged_game) = &self.lookup {
            logged_game.heap_bytes()
        } else {
            0
        };
        size_of::<Self>() + ENTRY_OVERHEAD_BYTES + game
    }

    fn absent(id: &GameId) -> Self {
        Self { lookup: GameLookup::Absent(id.clone()), unsaved: None, saved_in: 0, uses: 0 }
    }

    pub fn key(&self) -> Position {
        match &self.lookup {
            GameLookup::Game(logged_game) => logged_game.key(),
            GameLookup::Damaged(_, key, _) => *key,
            GameLookup::Absent(_) | GameLookup::Deleted(..) => Position::default(),
        }
    }

    fn is_inactive(&self) -> bool {
        !matches!(&self.lookup, GameLookup::Game(logged_game) if !logged_game.game().state().is_over())
    }

    fn accounting(&self) -> Accounting {
        Accounting { bytes: self.bytes(), is_inactive: self.is_inactive(), unsaved: self.unsaved }
    }
}

// To the map, an entry is its id, which no change alters.
impl Borrow<GameId> for CacheEntry {
    fn borrow(&self) -> &GameId {
        self.id()
    }
}

impl Hash for CacheEntry {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id().hash(hasher);
    }
}

impl PartialEq for CacheEntry {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for CacheEntry {}
