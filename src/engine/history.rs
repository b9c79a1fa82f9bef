//! What has happened in a game since its creation, by version.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use smallvec::SmallVec;

use super::{
    board::{Cell, spilled_bytes},
    event::{Action, Version},
    player::PlayerId,
};

/// Moves are many and small. All else is rare, so it has a list of its own that is quick to search.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct History {
    /// Those that were taken back too, since each made a version.
    moves: SmallVec<[Move; 8]>,
    #[allow(clippy::box_collection, reason = "most games have none, and this takes one word")]
    incidents: Option<Box<Vec<Incident>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Move {
    player: PlayerId,
    cell: Cell,
    stands: bool,
}

/// Any event but a move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Incident {
    pub version: Version,
    pub action: Action,
    /// Tells a retry from another ruling that differs only in its note.
    note_hash: u64,
}

impl History {
    #[inline]
    pub fn version(&self) -> Version {
        // The limits on a game's events keep this far below the type's own.
        Version((1 + self.moves.len() + self.incidents().len()) as i32)
    }

    /// How many moves were made, with those that were taken back.
    pub fn move_count(&self) -> usize {
        self.moves.len()
    }

    /// Oldest first.
    #[inline]
    pub fn incidents(&self) -> &[Incident] {
        self.incidents.as_deref().map_or(&[], Vec::as_slice)
    }

    /// What made this version. `None` for the creation, and for a version that does not exist.
    pub fn action_at(&self, version: Version) -> Option<Action> {
        let incidents = self.incidents();
        match incidents.binary_search_by_key(&version, |incident| incident.version) {
            Ok(index) => Some(incidents[index].action),
            Err(earlier) => {
                let made = self.moves.get(version.count().checked_sub(2 + earlier)?)?;
                Some(Action::Moved(made.player, made.cell))
            }
        }
    }

    /// Whether the event that made this version has this note. A move has none.
    pub fn has_note(&self, version: Version, note: &str) -> bool {
        let incidents = self.incidents();
        match incidents.binary_search_by_key(&version, |incident| incident.version) {
            Ok(index) => incidents[index].note_hash == hash_of(note),
            Err(_) => note.is_empty(),
        }
    }

    /// How many events of some kind there were. It does not look at moves.
    pub fn count(&self, is_of_kind: impl Fn(Action) -> bool) -> usize {
        self.incidents().iter().filter(|incident| is_of_kind(incident.action)).count()
    }

    /// The marks on the board, oldest first.
    pub fn marks(&self) -> impl DoubleEndedIterator<Item = (PlayerId, Cell)> {
        self.moves.iter().filter(|made| made.stands).map(|made| (made.player, made.cell))
    }

    pub fn marks_since_a_player_left(&self) -> usize {
        let incidents = self.incidents();
        let leaving = incidents.iter().rposition(|incident| incident.action.leaver().is_some());
        let moves_before = leaving.map_or(0, |index| incidents[index].version.count() - 2 - index);
        self.moves[moves_before..].iter().filter(|made| made.stands).count()
    }

    /// Takes back the last moves that stand, and hands their marks to `clear`, the latest first.
    pub fn take_back(&mut self, count: usize, mut clear: impl FnMut(PlayerId, Cell)) {
        for made in self.moves.iter_mut().rev().filter(|made| made.stands).take(count) {
            made.stands = false;
            clear(made.player, made.cell);
        }
    }

    #[inline]
    pub fn push_move(&mut self, player: PlayerId, cell: Cell) {
        self.moves.push(Move { player, cell, stands: true });
    }

    pub fn push_incident(&mut self, action: Action, note: &str) {
        let incident =
            Incident { version: self.version().next(), action, note_hash: hash_of(note) };
        self.incidents.get_or_insert_default().push(incident);
    }

    /// Forgets the last move, in a game that has had nothing but moves.
    #[inline]
    pub fn pop(&mut self) -> Option<(PlayerId, Cell)> {
        self.moves.pop().map(|made| (made.player, made.cell))
    }

    pub fn heap_bytes(&self) -> usize {
        spilled_bytes(&self.moves) + size_of_val(self.incidents())
    }
}

fn hash_of(note: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(note)
}
