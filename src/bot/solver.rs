//! Plays every line to its end, which is the only way to prove a draw.

use super::{
    Verdict,
    node_counter::{Meter, Spent},
    search_board::{Position, Reach, Side},
    threats::{self, Urgency},
    transposition_table::{Entry, Table},
    window_grid::Spot,
};

/// More than this many free cells are rarely solved in seconds.
const MAX_FREE_CELLS: usize = 36;
/// Bounds the stack.
const MAX_PLIES: usize = 64;
/// Keep the answers for each side apart from each other, and from the search's guesses.
const SALTS: [u64; 2] = [0x5851_F42D_4C95_7F2D, 0x1405_7B7E_F767_814F];

pub(super) struct Solver<'a, 'b> {
    pub position: &'a mut Position<'b>,
    pub table: &'a mut Table,
    pub meter: &'a mut Meter<'b>,
}

pub(super) fn is_worth_trying(position: &Position) -> bool {
    position.free_cells() <= MAX_FREE_CELLS || position.cannot_win(0) && position.cannot_win(1)
}

impl Solver<'_, '_> {
    /// The verdict and a move that keeps it, which is `preferred` if that one does.
    pub fn solve(&mut self, preferred: Spot) -> Result<(Spot, Verdict), Spent> {
        let mut moves = self.position.moves(Reach::Everywhere, self.meter)?;
        moves.retain(|&spot| spot != preferred);
        moves.insert(0, preferred);
        if !self.position.cannot_win(0)
            && let Some(spot) = self.find(&moves, 0)?
        {
            return Ok((spot, Verdict::Win));
        }
        Ok(self.find(&moves, 1)?.map_or((preferred, Verdict::Loss), |spot| (spot, Verdict::Draw)))
    }

    /// A move with which the side on turn gets its way: a win if it attacks, else no loss.
    fn find(&mut self, moves: &[Spot], attacker: Side) -> Result<Option<Spot>, Spent> {
        let attacks = self.position.turn == attacker;
        for &spot in moves {
            self.position.play(spot);
            let wins = self.wins(attacker);
            self.position.take_back();
            if wins? == attacks {
                return Ok(Some(spot));
            }
        }
        Ok(None)
    }

    fn wins(&mut self, attacker: Side) -> Result<bool, Spent> {
        self.meter.count_node()?;
        let attacks = self.position.turn == attacker;
        let block = match threats::urgency(self.position) {
            Urgency::Wins(_) => return Ok(attacks),
            Urgency::Loses(_) => return Ok(!attacks),
            Urgency::MustBlock(spot) => Some(spot),
            Urgency::Free => None,
        };
        if self.position.cannot_win(attacker) {
            return Ok(false);
        }
        let hash = self.position.hash ^ SALTS[attacker];
        if let Some(entry) = self.table.get(hash) {
            return Ok(entry.score == 1);
        }
        if self.position.ply() >= MAX_PLIES {
            return Err(Spent);
        }
        let moves = if let Some(spot) = block {
            vec![spot]
        } else if threats::forced_win(self.position, 0, self.meter)?.is_some() {
            return Ok(attacks);
        } else if let Some(defences) = threats::defences(self.position) {
            [defences.blocks, defences.counters].concat()
        } else {
            self.position.moves(Reach::Everywhere, self.meter)?
        };
        let wins = self.find(&moves, attacker)?.is_some() == attacks;
        self.table.put(Entry { hash, score: wins.into(), ..Entry::default() });
        Ok(wins)
    }
}
