//! A game of two that takes moves back, and keeps its scores up to date in O(k) a move.

use std::cmp::Reverse;

use super::{
    evaluation::{self, FULL_POTENTIAL, Score},
    node_counter::{NodeCounter, SearchAborted},
    window_grid::{CellIndex, WindowGrid, WindowState},
};
use crate::engine::PlayerId;

/// 0 is on turn when the search starts, and 1 is the rival.
pub(super) type Side = usize;

/// Added to the rival's count for a mark just outside a window, if only an exact length wins. Like a
/// mark of the rival's, it closes the window to its player. The low byte stays the number of marks.
const FLANKING_MARK: u16 = 1 << 8;

pub(super) struct SearchBoard<'a> {
    grid: &'a WindowGrid,
    pub side_to_move: Side,
    pub hash: u64,
    taken: Vec<bool>,
    neighbour_marks: Vec<u8>,
    /// Each side's marks in each window. One that nobody can fill starts with a mark for both.
    window_marks: Vec<[u16; 2]>,
    totals: [WindowTotals; 2],
    /// For each side, the windows that came within one mark of full, and within two. Later moves
    /// leave stale entries here, so that taking a move back only has to cut the lists short.
    nearly_full: [[Vec<u16>; 2]; 2],
    /// By the number of marks.
    weights: Vec<WindowWeights>,
    undo_stack: Vec<UndoRecord>,
}

/// Sums over the windows that a side can still fill.
#[derive(Clone, Copy, Default)]
struct WindowTotals {
    score: Score,
    potential: i64,
}

struct WindowWeights {
    score: Score,
    move_weight: Score,
    potential: i64,
}

struct UndoRecord {
    cell: CellIndex,
    totals: [WindowTotals; 2],
    nearly_full: [usize; 2],
}

/// Which cells count as moves. A cell in no open window is out, unless a mark can harm its player:
/// then such a cell may be the only way to wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MoveSet {
    NearMarks,
    All,
}

impl<'a> SearchBoard<'a> {
    pub fn new(
        grid: &'a WindowGrid,
        [on_turn, opponent]: [PlayerId; 2],
        node_counter: &NodeCounter,
    ) -> Result<Self, SearchAborted> {
        let length = grid.win_length;
        let weights = |marks| WindowWeights {
            score: evaluation::window_score(marks, length),
            move_weight: evaluation::move_weight(marks, length),
            potential: evaluation::potential(marks, length),
        };
        let marks = grid.windows.iter().map(|window| match window.state {
            WindowState::Empty => [0, 0],
            WindowState::Owned { player, marks } if player == on_turn => [marks.into(), 0],
            WindowState::Owned { marks, .. } => [0, marks.into()],
            WindowState::Closed => [1, 1],
        });
        let mut board = Self {
            grid,
            side_to_move: 0,
            hash: zobrist_key(usize::MAX),
            taken: grid.owners.iter().map(Option::is_some).collect(),
            neighbour_marks: vec![0; grid.owners.len()],
            window_marks: marks.collect(),
            totals: Default::default(),
            nearly_full: Default::default(),
            weights: (0..=length).map(weights).collect(),
            undo_stack: Vec::new(),
        };
        for (cell, &owner) in grid.owners.iter().enumerate() {
            if let Some(side) = [on_turn, opponent].into_iter().position(|it| Some(it) == owner) {
                grid.windows_beside(cell)
                    .for_each(|window| board.window_marks[window][1 - side] += FLANKING_MARK);
            }
        }
        for window in 0..grid.windows.len() {
            for side in [0, 1] {
                if board.window_marks[window][1 - side] == 0 {
                    board.add_window(side, window);
                }
            }
        }
        for cell in (0..grid.owners.len()).filter(|&cell| grid.owners[cell].is_some()) {
            node_counter.check()?;
            grid.neighbours(cell).for_each(|near| board.neighbour_marks[near] += 1);
        }
        Ok(board)
    }

    pub fn make_move(&mut self, cell: CellIndex) {
        let (side, opponent) = (self.side_to_move, 1 - self.side_to_move);
        let nearly_full = self.nearly_full[side].each_ref().map(Vec::len);
        self.undo_stack.push(UndoRecord { cell, totals: self.totals, nearly_full });
        for windows in self.grid.windows_through(cell) {
            for window in windows {
                let marks = self.window_marks[window];
                self.window_marks[window][side] += 1;
                if marks[side] == 0 {
                    self.subtract_window(opponent, marks[opponent]);
                }
                if marks[opponent] == 0 {
                    self.subtract_window(side, marks[side]);
                    self.add_window(side, window);
                }
            }
        }
        for window in self.grid.windows_beside(cell) {
            if self.window_marks[window][opponent] == 0 {
                self.subtract_window(side, self.window_marks[window][side]);
            }
            self.window_marks[window][opponent] += FLANKING_MARK;
        }
        self.grid.neighbours(cell).for_each(|near| self.neighbour_marks[near] += 1);
        self.taken[cell] = true;
        self.hash ^= zobrist_key(2 * cell + side);
        self.side_to_move = opponent;
    }

    pub fn unmake_move(&mut self) {
        let Some(UndoRecord { cell, totals, nearly_full }) = self.undo_stack.pop() else { return };
        let side = 1 - self.side_to_move;
        for windows in self.grid.windows_through(cell) {
            self.window_marks[windows].iter_mut().for_each(|marks| marks[side] -= 1);
        }
        self.grid
            .windows_beside(cell)
            .for_each(|window| self.window_marks[window][1 - side] -= FLANKING_MARK);
        for (list, length) in self.nearly_full[side].iter_mut().zip(nearly_full) {
            list.truncate(length);
        }
        self.totals = totals;
        self.grid.neighbours(cell).for_each(|near| self.neighbour_marks[near] -= 1);
        self.taken[cell] = false;
        self.hash ^= zobrist_key(2 * cell + side);
        self.side_to_move = side;
    }

    /// The number of moves since the start of the search.
    pub fn ply(&self) -> usize {
        self.undo_stack.len()
    }

    pub fn free_cells(&self) -> usize {
        self.taken.iter().filter(|&&taken| !taken).count()
    }

    /// A guess, for the side on turn.
    pub fn evaluate(&self) -> Score {
        evaluation::position_score(
            self.totals[self.side_to_move].score,
            self.totals[1 - self.side_to_move].score,
        )
    }

    /// The Erdős–Selfridge theorem: a rival who always takes the cell of most potential keeps the
    /// sum from growing, so a side whose sum is below that of one full window never fills one.
    pub fn cannot_win(&self, side: Side) -> bool {
        let head_start = if side == self.side_to_move { 2 } else { 1 };
        self.totals[side].potential * head_start < FULL_POTENTIAL
    }

    /// The free cells of each window that `side` can fill with one or two marks, newest first.
    pub fn gaps<const MISSING: usize>(
        &self,
        side: Side,
    ) -> impl Iterator<Item = [CellIndex; MISSING]> {
        let is_current = move |&window: &usize| {
            let marks = self.window_marks[window];
            marks[1 - side] == 0 && mark_count(marks[side]) + MISSING == self.grid.win_length
        };
        let windows = self.nearly_full[side][MISSING - 1].iter().rev();
        windows.map(|&window| usize::from(window)).filter(is_current).map(|window| {
            let mut free = self.grid.cells_of(window).filter(|&cell| !self.taken[cell]);
            std::array::from_fn(|_| free.next().unwrap_or_default())
        })
    }

    /// Moves for the side on turn, the most promising first.
    pub fn ordered_moves(
        &self,
        reach: MoveSet,
        node_counter: &NodeCounter,
    ) -> Result<Vec<CellIndex>, SearchAborted> {
        let mut ranked = Vec::with_capacity(128);
        for (cell, (&taken, &around)) in self.taken.iter().zip(&self.neighbour_marks).enumerate() {
            if cell % 256 == 255 {
                node_counter.check()?;
            }
            if !taken && (around > 0 || reach == MoveSet::All) {
                let move_score = self.move_score(cell);
                if move_score > 0 || (reach == MoveSet::All && self.grid.is_exact()) {
                    ranked.push((Reverse(move_score), cell as u16));
                }
            }
        }
        ranked.sort_unstable();
        Ok(ranked.into_iter().map(|(_, cell)| cell.into()).collect())
    }

    /// What a mark here builds and spoils. Zero if no open window has this cell.
    pub fn move_score(&self, cell: CellIndex) -> Score {
        let mut move_score = 0;
        for windows in self.grid.windows_through(cell) {
            for marks in &self.window_marks[windows] {
                let (own, opponent) = (marks[self.side_to_move], marks[1 - self.side_to_move]);
                let pull = |marks| self.weights[mark_count(marks)].move_weight;
                move_score += 4 * Score::from(opponent == 0) * pull(own);
                move_score += 3 * Score::from(own == 0) * pull(opponent);
            }
        }
        move_score
    }

    fn add_window(&mut self, side: Side, window: usize) {
        let marks = mark_count(self.window_marks[window][side]);
        self.totals[side].score += self.weights[marks].score;
        self.totals[side].potential += self.weights[marks].potential;
        if let missing @ (1 | 2) = self.grid.win_length - marks {
            self.nearly_full[side][missing - 1].push(window as u16);
        }
    }

    fn subtract_window(&mut self, side: Side, marks: u16) {
        self.totals[side].score -= self.weights[mark_count(marks)].score;
        self.totals[side].potential -= self.weights[mark_count(marks)].potential;
    }
}

fn mark_count(marks: u16) -> usize {
    usize::from(marks % FLANKING_MARK)
}

/// A Zobrist key without a table to fill: the SplitMix64 mixer.
fn zobrist_key(value: usize) -> u64 {
    let mut bits = (value as u64).wrapping_add(2).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ bits >> 31
}
