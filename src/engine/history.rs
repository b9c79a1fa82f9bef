//! What has happened in a game since its creation, by version.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use smallvec::SmallVec;

use super::{cell::Cell, event::Action, memory::spilled_bytes, player::PlayerId, version::Version};

/// A game's actions. Moves are many and small. All other events are rare, so they have a list of
/// their own, which is quick to search.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct History {
    /// All moves, also those that were taken back, since each made a version.
    moves: SmallVec<[HistoryMove; 8]>,
    #[allow(clippy::box_collection, reason = "most games have none, and this takes one word")]
    non_moves: Option<Box<Vec<NonMove>>>,
}

/// An event that is not a move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NonMove {
    pub version: Version,
    pub action: Action,
    /// Tells a retry from another ruling that differs only in its note.
    note_hash: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct HistoryMove {
    player: PlayerId,
    cell: Cell,
    /// False once the move has been taken back.
    is_on_board: bool,
}

impl History {
    #[inline]
    pub fn version(&self) -> Version {
        // The limits on a game's events keep this far below `i32::MAX`.
        Version((1 + self.moves.len() + self.non_moves().len()) as i32)
    }

    /// How many moves were made, including those that were taken back.
    pub fn move_count(&self) -> usize {
        self.moves.len()
    }

    /// The events that are not moves, oldest first.
    #[inline]
    pub fn non_moves(&self) -> &[NonMove] {
        self.non_moves.as_deref().map_or(&[], Vec::as_slice)
    }

    /// The action that made this version. `None` for the creation, and for a version that does not
    /// exist.
    pub fn action_at(&self, version: Version) -> Option<Action> {
        let non_moves = self.non_moves();
        match non_moves.binary_search_by_key(&version, |non_move| non_move.version) {
            Ok(index) => Some(non_moves[index].action),
            Err(earlier_non_moves) => {
                // Version 1 is the creation, so the first move can be version 2.
                let played = self.moves.get(version.count().checked_sub(2 + earlier_non_moves)?)?;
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

    /// How many of the events that are not moves match.
    pub fn count_non_moves(&self, matches: impl Fn(Action) -> bool) -> usize {
        self.non_moves().iter().filter(|non_move| matches(non_move.action)).count()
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
        let last_elimination =
            non_moves.iter().rposition(|non_move| non_move.action.eliminated_player().is_some());
        let moves_before =
            last_elimination.map_or(0, |index| non_moves[index].version.count() - 2 - index);
        self.moves[moves_before..].iter().filter(|played| played.is_on_board).count()
    }

    /// Takes back the last `count` moves that are on the board, and calls `clear` for each, the
    /// latest first.
    pub fn take_back(&mut self, count: usize, mut clear: impl FnMut(PlayerId, Cell)) {
        for played in self.moves.iter_mut().rev().filter(|played| played.is_on_board).take(count) {
            played.is_on_board = false;
            clear(played.player, played.cell);
        }
    }

    #[inline]
    pub fn push_move(&mut self, player: PlayerId, cell: Cell) {
        self.moves.push(HistoryMove { player, cell, is_on_board: true });
    }

    pub fn push_non_move(&mut self, action: Action, note: &str) {
        let non_move = NonMove { version: self.version().next(), action, note_hash: hash_of(note) };
        self.non_moves.get_or_insert_default().push(non_move);
    }

    /// Removes the last move without a trace. The game must have had nothing but moves.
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
