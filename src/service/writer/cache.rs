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
const SETTLED_KEPT: usize = 8192;
/// The map's links and slot, and what the allocator adds to an id.
const ENTRY_OVERHEAD_BYTES: usize = 64;
/// Bounds one search for something to evict.
const MAX_SKIPS: usize = 256;

pub(in crate::service) struct Cache {
    /// A set, since an entry has its id. Oldest first, but one that is in steady use goes round
    /// again when it comes up for eviction.
    entries: LinkedHashMap<Entry, ()>,
    settled: VecDeque<GameId>,
    /// Games whose whole rows must go with the next commit.
    pub outdated: Vec<GameId>,
    /// Games that have moved on since the last checkpoint began, with their keys.
    pub lagging: Vec<(Position, GameId)>,
    bytes: usize,
    budget_bytes: usize,
}

pub(in crate::service) struct Entry {
    pub found: GameLookup,
    /// What its rows lack. A load from them would fork the game, so until they have it, it stays.
    pub unsaved: Option<SaveScope>,
    /// The number of the last batch that saved it.
    pub saved_in: u32,
    /// One use is no sign of another: every game that is loaded has that.
    uses: u8,
}

/// What the cache's lists and sums know of an entry.
#[derive(Default)]
struct Listed {
    bytes: usize,
    is_settled: bool,
    unsaved: Option<SaveScope>,
}

impl Cache {
    pub fn new(budget_bytes: usize) -> Self {
        Self {
            entries: LinkedHashMap::new(),
            settled: VecDeque::new(),
            outdated: Vec::new(),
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
    pub fn peek(&mut self, id: &GameId) -> Option<&mut Entry> {
        match self.entries.raw_entry_mut().from_key(id) {
            RawEntryMut::Occupied(slot) => Some(slot.into_key()),
            RawEntryMut::Vacant(_) => None,
        }
    }

    /// Runs `change` on an entry. An id that is not here is taken to be unused.
    pub fn change<T>(&mut self, id: &GameId, change: impl FnOnce(&mut Entry) -> T) -> T {
        let (before, entry) = match self.entries.raw_entry_mut().from_key(id) {
            RawEntryMut::Occupied(slot) => {
                let entry = slot.into_key();
                entry.uses = entry.uses.saturating_add(1);
                (entry.listed(), entry)
            }
            RawEntryMut::Vacant(slot) => (Listed::default(), slot.insert(Entry::absent(id), ()).0),
        };
        let result = change(entry);
        let after = entry.listed();
        self.bytes = self.bytes - before.bytes + after.bytes;
        match after.unsaved.filter(|_| after.unsaved > before.unsaved) {
            Some(SaveScope::Whole | SaveScope::New | SaveScope::Repair) => {
                self.outdated.push(entry.id().clone())
            }
            Some(SaveScope::Progress) => self.lagging.push((entry.key(), entry.id().clone())),
            None => {}
        }
        if after.is_settled && !before.is_settled {
            self.settled.push_back(entry.id().clone());
        }
        result
    }

    /// Takes in what the store said.
    pub fn admit(&mut self, LoadedGame { lookup: found, unsaved }: LoadedGame) {
        if let GameLookup::Damaged(id, _, damage) = &found {
            tracing::error!(game_id = %id, "the log is damaged: {damage}");
        }
        self.change(&found.id().clone(), |entry| {
            entry.found = found;
            entry.unsaved = unsaved;
        });
    }

    /// Whether lagging games are on their way to leaving nothing that could be evicted.
    pub fn is_clogged(&self) -> bool {
        self.bytes > self.budget_bytes / 2 && self.lagging.len() > self.len() / 2
    }

    pub fn is_crowded(&self) -> bool {
        self.settled.len() > SETTLED_KEPT || self.bytes > self.budget_bytes
    }

    /// Evicts down to the limits, but no game that is unsaved, or that `must_stay`.
    pub fn evict(&mut self, must_stay: impl Fn(&Entry) -> bool) {
        let is_free = |entry: &Entry| entry.unsaved.is_none() && !must_stay(entry);
        for _ in SETTLED_KEPT..self.settled.len() {
            let Some(id) = self.settled.pop_front() else { break };
            match self.peek(&id).filter(|entry| entry.is_settled()) {
                Some(entry) if is_free(entry) => self.remove(&id),
                Some(_) => self.settled.push_back(id),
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
            self.send_round(&entry.id().clone());
        }
    }

    fn send_round(&mut self, id: &GameId) {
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

impl Entry {
    pub fn id(&self) -> &GameId {
        self.found.id()
    }

    /// The game, if it is there and readable.
    pub fn chain(&mut self) -> Result<&mut LoggedGame> {
        match &mut self.found {
            GameLookup::Game(chain) => Ok(chain),
            GameLookup::Absent(id) => Err(Cause::NotFound(id.clone()).into()),
            GameLookup::Deleted(id, _) => Err(Cause::Deleted(id.clone()).into()),
            GameLookup::Damaged(_, _, damage) => Err((*damage).into()),
        }
    }

    /// Leaves it to the flusher to save at least this much of the game's rows.
    pub fn mark(&mut self, extent: SaveScope) {
        self.unsaved = self.unsaved.max(Some(extent));
    }

    /// The last event that an answer about this id rests on.
    pub fn last(&self) -> Position {
        match &self.found {
            GameLookup::Game(chain) => chain.last_position(),
            GameLookup::Deleted(_, position) => *position,
            GameLookup::Absent(_) | GameLookup::Damaged(..) => Position::default(),
        }
    }

    /// Applies a record that another replica appended, unless the entry already reflects it.
    pub fn follow(&mut self, record: &EventRecord) {
        let followed = match (&mut self.found, &record.payload) {
            (_, Payload::Deleted(id, _)) => {
                self.found = GameLookup::Deleted(id.clone(), record.position);
                Ok(())
            }
            (GameLookup::Absent(_), _) => {
                LoggedGame::from_creation(record).map(|it| self.found = GameLookup::Game(it))
            }
            (GameLookup::Game(chain), _) if record.position > chain.last_position() => {
                chain.replay(record)
            }
            _ => Ok(()),
        };
        if let Err(damage) = followed {
            self.found = GameLookup::Damaged(self.id().clone(), record.game, damage);
        }
    }

    pub fn bytes(&self) -> usize {
        let game = if let GameLookup::Game(chain) = &self.found { chain.heap_bytes() } else { 0 };
        size_of::<Self>() + ENTRY_OVERHEAD_BYTES + game
    }

    fn absent(id: &GameId) -> Self {
        Self { found: GameLookup::Absent(id.clone()), unsaved: None, saved_in: 0, uses: 0 }
    }

    pub fn key(&self) -> Position {
        match &self.found {
            GameLookup::Game(chain) => chain.key(),
            GameLookup::Damaged(_, key, _) => *key,
            GameLookup::Absent(_) | GameLookup::Deleted(..) => Position::default(),
        }
    }

    fn is_settled(&self) -> bool {
        !matches!(&self.found, GameLookup::Game(chain) if !chain.game().state().is_over())
    }

    fn listed(&self) -> Listed {
        Listed { bytes: self.bytes(), is_settled: self.is_settled(), unsaved: self.unsaved }
    }
}

// To the map, an entry is its id, which no change alters.
impl Borrow<GameId> for Entry {
    fn borrow(&self) -> &GameId {
        self.id()
    }
}

impl Hash for Entry {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id().hash(hasher);
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Entry {}
