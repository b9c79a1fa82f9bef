//! The games in memory. Only the writer sees them.

use std::{
    borrow::Borrow,
    collections::VecDeque,
    hash::{Hash, Hasher},
};

use hashlink::{LinkedHashMap, linked_hash_map::RawEntryMut};

use crate::{
    log::{EventRecord, GameId, LoggedGame, Payload, Position},
    service::error::{ErrorKind, Result},
    store::{GameLookup, LoadedGame, SaveScope},
};

/// The most *inactive* entries: finished, deleted and damaged games, and unused ids. They are kept
/// only for the retries and reads that soon follow.
const MAX_INACTIVE_GAMES: usize = 8192;
/// What an entry takes beyond its own size: the map's links and slot, and the allocator's share.
const ENTRY_OVERHEAD_BYTES: usize = 64;
/// One eviction gives up after it has met this many entries that must stay.
const MAX_SKIPS: usize = 256;

pub(super) struct Cache {
    /// A set, since an entry holds its own id. The front is evicted first, but an entry that was
    /// used again gets a second chance at the back.
    entries: LinkedHashMap<CacheEntry, ()>,
    /// The ids of the inactive entries, oldest first.
    inactive: VecDeque<GameId>,
    /// Games whose whole rows must be saved with the next commit.
    pub urgent: Vec<GameId>,
    /// Games that have had a move since the last checkpoint began, each with the position of its
    /// creation.
    pub lagging: Vec<(Position, GameId)>,
    bytes: usize,
    budget_bytes: usize,
}

/// What the writer knows about one id.
pub(super) struct CacheEntry {
    pub lookup: GameLookup,
    /// What the game's derived rows lack. Until that is saved the entry must stay, because a load
    /// from those rows would miss the last events and fork the game.
    pub unsaved: Option<SaveScope>,
    /// The number of the last batch that saved its rows.
    pub saved_in_batch: u32,
    /// How often the entry was used. Loading it is one use, so it takes two to earn a second
    /// chance.
    uses: u8,
}

/// The facts about an entry that the cache's lists and its total size depend on.
#[derive(Default)]
struct EntryAccounting {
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

    /// Gives an entry without counting that as a use, and without updating the cache's lists and
    /// size. So do not change its game.
    pub fn peek(&mut self, id: &GameId) -> Option<&mut CacheEntry> {
        match self.entries.raw_entry_mut().from_key(id) {
            RawEntryMut::Occupied(slot) => Some(slot.into_key()),
            RawEntryMut::Vacant(_) => None,
        }
    }

    /// Runs `work` on an entry, and keeps the cache's lists up to date with the result. An id that
    /// is not in the cache is taken to be unused.
    pub fn with_entry<T>(&mut self, id: &GameId, work: impl FnOnce(&mut CacheEntry) -> T) -> T {
        let (before, entry) = match self.entries.raw_entry_mut().from_key(id) {
            RawEntryMut::Occupied(slot) => {
                let entry = slot.into_key();
                entry.uses = entry.uses.saturating_add(1);
                (entry.accounting(), entry)
            }
            RawEntryMut::Vacant(slot) => {
                (EntryAccounting::default(), slot.insert(CacheEntry::absent(id), ()).0)
            }
        };
        let result = work(entry);
        let after = entry.accounting();
        self.bytes = self.bytes - before.bytes + after.bytes;
        // A game joins a list when more of its rows become unsaved, and so only once.
        let newly_unsaved = if after.unsaved > before.unsaved { after.unsaved } else { None };
        match newly_unsaved {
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

    /// Adds a game that the store has loaded.
    pub fn insert_loaded(&mut self, LoadedGame { lookup: found, unsaved }: LoadedGame) {
        if let GameLookup::Damaged(id, _, damage) = &found {
            tracing::error!(game_id = %id, "the log is damaged: {damage}");
        }
        self.with_entry(&found.id().clone(), |entry| {
            entry.lookup = found;
            entry.unsaved = unsaved;
        });
    }

    /// Whether so many games lag that there would soon be nothing left to evict.
    pub fn needs_checkpoint(&self) -> bool {
        self.bytes > self.budget_bytes / 2 && self.lagging.len() > self.len() / 2
    }

    pub fn needs_eviction(&self) -> bool {
        self.inactive.len() > MAX_INACTIVE_GAMES || self.bytes > self.budget_bytes
    }

    /// Evicts down to the limits. It keeps every game that is unsaved or that `must_stay`.
    pub fn evict(&mut self, must_stay: impl Fn(&CacheEntry) -> bool) {
        let may_evict = |entry: &CacheEntry| entry.unsaved.is_none() && !must_stay(entry);
        for _ in MAX_INACTIVE_GAMES..self.inactive.len() {
            let Some(id) = self.inactive.pop_front() else { break };
            match self.peek(&id).filter(|entry| entry.is_inactive()) {
                Some(entry) if may_evict(entry) => self.remove(&id),
                Some(_) => self.inactive.push_back(id),
                None => {}
            }
        }
        let mut skips = 0;
        while self.bytes > self.budget_bytes && skips < MAX_SKIPS.min(self.len()) {
            let Some((entry, ())) = self.entries.front() else { break };
            let was_used_again = entry.uses > 1;
            if !was_used_again && may_evict(entry) {
                self.bytes -= entry.bytes();
                self.entries.pop_front();
                continue;
            }
            skips += usize::from(!was_used_again);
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

    /// The game, or the error that says why there is none.
    pub fn logged_game(&mut self) -> Result<&mut LoggedGame> {
        match &mut self.lookup {
            GameLookup::Game(logged_game) => Ok(logged_game),
            GameLookup::Absent(id) => Err(ErrorKind::NotFound(id.clone()).into()),
            GameLookup::Deleted(id, _) => Err(ErrorKind::Deleted(id.clone()).into()),
            GameLookup::Damaged(_, _, damage) => Err((*damage).into()),
        }
    }

    /// Notes that at least this much of the game's derived rows must be saved.
    pub fn mark_unsaved(&mut self, scope: SaveScope) {
        self.unsaved = self.unsaved.max(Some(scope));
    }

    /// The position of the last event that a reply about this id depends on.
    pub fn last_position(&self) -> Position {
        match &self.lookup {
            GameLookup::Game(logged_game) => logged_game.last_position(),
            GameLookup::Deleted(_, position) => *position,
            GameLookup::Absent(_) | GameLookup::Damaged(..) => Position::default(),
        }
    }

    /// Applies a record that another replica appended, unless the entry already reflects it.
    pub fn replay(&mut self, record: &EventRecord) {
        let replayed = match (&mut self.lookup, &record.payload) {
            (_, Payload::Deleted(id, _)) => {
                self.lookup = GameLookup::Deleted(id.clone(), record.position);
                Ok(())
            }
            (GameLookup::Absent(_), _) => {
                LoggedGame::from_creation(record).map(|game| self.lookup = GameLookup::Game(game))
            }
            (GameLookup::Game(logged_game), _) if record.position > logged_game.last_position() => {
                logged_game.replay(record)
            }
            _ => Ok(()),
        };
        if let Err(damage) = replayed {
            self.lookup = GameLookup::Damaged(self.id().clone(), record.game_key, damage);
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
        Self { lookup: GameLookup::Absent(id.clone()), unsaved: None, saved_in_batch: 0, uses: 0 }
    }

    /// The position of the game's creation, or 0 if there is no game.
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

    fn accounting(&self) -> EntryAccounting {
        EntryAccounting {
            bytes: self.bytes(),
            is_inactive: self.is_inactive(),
            unsaved: self.unsaved,
        }
    }
}

// The map hashes and compares an entry by its id alone, which never changes.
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
