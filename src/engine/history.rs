//! What has happened in a game since its creation, by version.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use smallvec::SmallVec;

use super::{cell::Cell, event::Action, memory::spilled_bytes, player::PlayerId, version::Version};

/// Moves are many and small. All else is rare, so it has a list of its own that is quick to search.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct History {
    /// Those that were taken back too, since each made a version.
    moves: SmallVec<[PlayedMove; 8]>,
    #[allow(clippy::box_collection, reason = "most games have none, and this takes one word")]
    non_moves: Option<Box<Vec<NonMove>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct PlayedMove {
    player: PlayerId,
    cell: Cell,
    is_on_board: bool,
}

/// Any event but a move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NonMove {
    pub version: Version,
    pub action: Action,
    /// Tells a retry from another ruling that differs only in its note.
    note_hash: u64,
}

impl History {
    #[inline]
    pub fn version(&self) -> Version {
        // The limits on a game's events keep this far below the type's own.
        Version((1 + self.moves.len() + self.non_moves().len()) as i32)
    }

    /// How many moves were made, with those that were taken back.
    pub fn move_count(&self) -> usize {
        self.moves.len()
    }

    /// Oldest first.
    #[inline]
    pub fn non_moves(&self) -> &[NonMove] {
        self.non_moves.as_deref().map_or(&[], Vec::as_slice)
    }

    /// What made this version. `None` for the creation, and for a version that does not exist.
    pub fn action_at(&self, version: Version) -> Option<Action> {
        let non_moves = self.non_moves();
        match non_moves.binary_search_by_key(&version, |non_move| non_move.version) {
            Ok(index) => Some(non_moves[index].action),
            Err(earlier) => {
                let played = self.moves.get(version.count().checked_sub(2 + earlier)?)?;
                Some(Action::Moved(played.player, played.cell))
            }
        }
    }

    /// Whether the event that made this version has this note. A move has none.
    pub fn has_note(&self, version: Version, note: &str) -> bool {
        let non_moves = self.non_moves();
        match non_moves.binary_search_by_key(&version, |non_move| non_move.version) {
            Ok(index) => non_moves[index].note_hash == hash_of(note),
            Err(_) => note.is_empty(),
        }
    }

    /// How many events of some kind there were. It does not look at moves.
    pub fn count_non_moves(&self, is_of_kind: impl Fn(Action) -> bool) -> usize {
        self.non_moves().iter().filter(|non_move| is_of_kind(non_move.action)).count()
    }

    /// The marks on the board, oldest first.
    pub fn marks(&self) -> impl DoubleEndedIterator<Item = (PlayerId, Cell)> {
        self.moves
            .iter()
            .filter(|played| played.is_on_board)
            .map(|played| (played.player, played.cell))
    }

    pub fn marks_since_last_elimination(&self) -> usize {
        let non_moves = self.non_moves();
        let leaving =
            non_moves.iter().rposition(|non_move| non_move.action.eliminated_player().is_some());
        let moves_before = leaving.map_or(0, |index| non_moves[index].version.count() - 2 - index);
        self.moves[moves_before..].iter().filter(|played| played.is_on_board).count()
    }

    /// Takes back the last moves that stand, and hands their marks to `clear`, the latest first.
    pub fn take_back(&mut self, count: usize, mut clear: impl FnMut(PlayerId, Cell)) {
        for played in self.moves.iter_mut().rev().filter(|played| played.is_on_board).take(count) {
            played.is_on_board = false;
            clear(played.player, played.cell);
        }
    }

    #[inline]
    pub fn push_move(&mut self, player: PlayerId, cell: Cell) {
        self.moves.push(PlayedMove { player, cell, is_on_board: true });
    }

    pub fn push_non_move(&mut self, action: Action, note: &str) {
        let non_move = NonMove { version: self.version().next(), action, note_hash: hash_of(note) };
        self.non_moves.get_or_insert_default().push(non_move);
    }

    /// Forgets the last move, in a game that has had nothing but moves.
    #[inline]
    pub fn pop_move(&mut self) -> Option<(PlayerId, Cell)> {
        self.moves.pop().map(|played| (played.player, played.cell))
    }

    pub fn heap_bytes(&self) -> usize {
        spilled_bytes(&self.moves) + size_of_val(self.non_moves())
    }
}

fn hash_of(note: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(note)
}
