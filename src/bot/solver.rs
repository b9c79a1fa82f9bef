//! Solves a position by searching every variation to its end, the only way to prove a draw.

use super::{
    ChosenMove, Verdict,
    node_counter::{NodeCounter, SearchAborted},
    search_board::{MoveSet, SearchBoard, Side},
    threats::{self, ThreatStatus},
    transposition_table::{TableEntry, TranspositionTable},
    window_grid::CellIndex,
};

/// A position with more free cells than this is rarely solved in seconds.
const MAX_FREE_CELLS: usize = 36;
/// The limit on recursion, which bounds the stack.
const MAX_PLIES: usize = 64;
/// A hash key for each attacker. They keep the solver's table entries apart from each other, and
/// from those of the alpha-beta search.
const ATTACKER_KEYS: [u64; 2] = [0x5851_F42D_4C95_7F2D, 0x1405_7B7E_F767_814F];

/// A search with a yes or no answer: can one side, the attacker, force a win? If neither can, the
/// game is a draw.
pub(super) struct Solver<'a, 'b> {
    pub board: &'a mut SearchBoard<'b>,
    pub table: &'a mut TranspositionTable,
    pub node_counter: &'a mut NodeCounter<'b>,
}

/// Whether the solver is likely to finish: few cells are free, or neither side can force a line.
pub(super) fn is_worth_trying(board: &SearchBoard) -> bool {
    board.free_cells() <= MAX_FREE_CELLS || (board.cannot_win(0) && board.cannot_win(1))
}

impl Solver<'_, '_> {
    /// The verdict, and a move that achieves it. That move is `preferred` if `preferred` does.
    pub fn solve(&mut self, preferred: CellIndex) -> Result<ChosenMove, SearchAborted> {
        let mut moves = self.board.ordered_moves(MoveSet::All, self.node_counter)?;
        moves.retain(|&cell| cell != preferred);
        moves.insert(0, preferred);
        if !self.board.cannot_win(0)
            && let Some(cell) = self.find_move(&moves, 0)?
        {
            return Ok(ChosenMove { cell, verdict: Some(Verdict::Win) });
        }
        Ok(match self.find_move(&moves, 1)? {
            Some(cell) => ChosenMove { cell, verdict: Some(Verdict::Draw) },
            None => ChosenMove { cell: preferred, verdict: Some(Verdict::Loss) },
        })
    }

    /// The first of `moves` that succeeds for the side to move. The attacker needs a win, and the
    /// defender needs to avoid a loss.
    fn find_move(
        &mut self,
        moves: &[CellIndex],
        attacker: Side,
    ) -> Result<Option<CellIndex>, SearchAborted> {
        let is_attacker_to_move = self.board.side_to_move == attacker;
        for &cell in moves {
            self.board.make_move(cell);
            let wins = self.attacker_wins(attacker);
            self.board.unmake_move();
            if wins? == is_attacker_to_move {
                return Ok(Some(cell));
            }
        }
        Ok(None)
    }

    /// Whether `attacker` can force a win from the current position.
    fn attacker_wins(&mut self, attacker: Side) -> Result<bool, SearchAborted> {
        self.node_counter.count_node()?;
        let is_attacker_to_move = self.board.side_to_move == attacker;
        let block = match threats::status(self.board) {
            ThreatStatus::Wins(_) => return Ok(is_attacker_to_move),
            ThreatStatus::Loses(_) => return Ok(!is_attacker_to_move),
            ThreatStatus::MustBlock(cell) => Some(cell),
            ThreatStatus::Quiet => None,
        };
        if self.board.cannot_win(attacker) {
            return Ok(false);
        }
        let hash = self.board.hash ^ ATTACKER_KEYS[attacker];
        if let Some(entry) = self.table.probe(hash) {
            return Ok(entry.score == 1);
        }
        if self.board.ply() >= MAX_PLIES {
            return Err(SearchAborted);
        }
        let moves = if let Some(cell) = block {
            vec![cell]
        } else if threats::forced_win(self.board, 0, self.node_counter)?.is_some() {
            return Ok(is_attacker_to_move);
        } else if let Some(defences) = threats::defences(self.board) {
            [defences.blocks, defences.counter_threats].concat()
        } else {
            self.board.ordered_moves(MoveSet::All, self.node_counter)?
        };
        let wins = self.find_move(&moves, attacker)?.is_some() == is_attacker_to_move;
        self.table.store(TableEntry { hash, score: wins.into(), ..TableEntry::default() });
        Ok(wins)
    }
}
