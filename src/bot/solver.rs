//! Plays every line to its end, which is the only way to prove a draw.

use super::{
    Verdict,
    node_counter::{NodeCounter, SearchAborted},
    search_board::{MoveSet, SearchBoard, Side},
    threats::{self, ThreatStatus},
    transposition_table::{TableEntry, TranspositionTable},
    window_grid::CellIndex,
};

/// More than this many free cells are rarely solved in seconds.
const MAX_FREE_CELLS: usize = 36;
/// Bounds the stack.
const MAX_PLIES: usize = 64;
/// Keep the answers for each side apart from each other, and from the search's guesses.
const ATTACKER_KEYS: [u64; 2] = [0x5851_F42D_4C95_7F2D, 0x1405_7B7E_F767_814F];

pub(super) struct Solver<'a, 'b> {
    pub board: &'a mut SearchBoard<'b>,
    pub table: &'a mut TranspositionTable,
    pub node_counter: &'a mut NodeCounter<'b>,
}

pub(super) fn is_worth_trying(board: &SearchBoard) -> bool {
    board.free_cells() <= MAX_FREE_CELLS || board.cannot_win(0) && board.cannot_win(1)
}

impl Solver<'_, '_> {
    /// The verdict and a move that keeps it, which is `preferred` if that one does.
    pub fn solve(&mut self, preferred: CellIndex) -> Result<(CellIndex, Verdict), SearchAborted> {
        let mut moves = self.board.ordered_moves(MoveSet::All, self.node_counter)?;
        moves.retain(|&cell| cell != preferred);
        moves.insert(0, preferred);
        if !self.board.cannot_win(0)
            && let Some(cell) = self.find_move(&moves, 0)?
        {
            return Ok((cell, Verdict::Win));
        }
        Ok(self
            .find_move(&moves, 1)?
            .map_or((preferred, Verdict::Loss), |cell| (cell, Verdict::Draw)))
    }

    /// A move with which the side on turn gets its way: a win if it attacks, else no loss.
    fn find_move(
        &mut self,
        moves: &[CellIndex],
        attacker: Side,
    ) -> Result<Option<CellIndex>, SearchAborted> {
        let attacks = self.board.side_to_move == attacker;
        for &cell in moves {
            self.board.make_move(cell);
            let wins = self.attacker_wins(attacker);
            self.board.unmake_move();
            if wins? == attacks {
                return Ok(Some(cell));
            }
        }
        Ok(None)
    }

    fn attacker_wins(&mut self, attacker: Side) -> Result<bool, SearchAborted> {
        self.node_counter.count_node()?;
        let attacks = self.board.side_to_move == attacker;
        let block = match threats::status(self.board) {
            ThreatStatus::Wins(_) => return Ok(attacks),
            ThreatStatus::Loses(_) => return Ok(!attacks),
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
            return Ok(attacks);
        } else if let Some(defences) = threats::defences(self.board) {
            [defences.blocks, defences.counter_threats].concat()
        } else {
            self.board.ordered_moves(MoveSet::All, self.node_counter)?
        };
        let wins = self.find_move(&moves, attacker)?.is_some() == attacks;
        self.table.store(TableEntry { hash, score: wins.into(), ..TableEntry::default() });
        Ok(wins)
    }
}
