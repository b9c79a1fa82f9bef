//! The two-player board that a search makes and unmakes moves on. Each updates its scores in O(k).

use std::cmp::Reverse;

use super::{
    evaluation::{self, FULL_POTENTIAL, Score},
    node_counter::{NodeCounter, SearchAborted},
    window_grid::{CellIndex, WindowGrid, WindowState},
};
use crate::engine::PlayerId;

/// One of the two players: 0 is to move at the root of the search, and 1 is the opponent.
pub(super) type Side = usize;

/// What a player's mark just outside a window adds to the *opponent's* count in it, if only an
/// exact length wins. Like an opponent's mark, it closes the window to that player. The low byte
/// stays the number of real marks.
const FLANKING_MARK: u16 = 1 << 8;

/// The position at the current node of a search.
pub(super) struct SearchBoard<'a> {
    grid: &'a WindowGrid,
    pub side_to_move: Side,
    /// The Zobrist hash of the moves since the root.
    pub hash: u64,
    taken: Vec<bool>,
    /// For each cell, the number of marks within two steps along a line.
    neighbour_marks: Vec<u8>,
    /// Each side's marks in each window. A closed window starts with a mark for both.
    window_marks: Vec<[u16; 2]>,
    totals: [WindowTotals; 2],
    /// For each side, the windows that came within one mark of full, and within two. Later moves
    /// leave stale entries here, so that unmaking a move only has to truncate the lists.
    nearly_full: [[Vec<u16>; 2]; 2],
    /// A window's weights, by its number of marks.
    weights: Vec<WindowWeights>,
    undo_stack: Vec<UndoRecord>,
}

/// Which free cells to generate as moves. A cell in no open window is left out, since a mark there
/// changes nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MoveSet {
    /// Only the cells within two steps of a mark.
    NearMarks,
    /// Every cell that can matter. If only an exact length wins, that is every free cell: one in no
    /// open window may be the only way to wait.
    All,
}

/// Sums over the windows that a side can still fill.
#[derive(Clone, Copy, Default)]
struct WindowTotals {
    score: Score,
    potential: i64,
}

/// The values of `evaluation` for a window with some number of marks, worked out once.
struct WindowWeights {
    score: Score,
    move_weight: Score,
    potential: i64,
}

/// What is needed to unmake a move.
struct UndoRecord {
    cell: CellIndex,
    totals: [WindowTotals; 2],
    /// The lengths of the mover's two lists.
    nearly_full: [usize; 2],
}

impl<'a> SearchBoard<'a> {
    pub fn new(
        grid: &'a WindowGrid,
        [to_move, opponent]: [PlayerId; 2],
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
            WindowState::Owned { player, marks } if player == to_move => [marks.into(), 0],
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
            if let Some(side) =
                [to_move, opponent].into_iter().position(|player| Some(player) == owner)
            {
                for window in grid.windows_beside(cell) {
                    board.window_marks[window][1 - side] += FLANKING_MARK;
                }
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
            for neighbour in grid.neighbours(cell) {
                board.neighbour_marks[neighbour] += 1;
            }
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
        // This path is hot, and `for_each` optimises better than `for` over a `flat_map`.
        self.grid.neighbours(cell).for_each(|neighbour| self.neighbour_marks[neighbour] += 1);
        self.taken[cell] = true;
        self.hash ^= zobrist_key(2 * cell + side);
        self.side_to_move = opponent;
    }

    pub fn unmake_move(&mut self) {
        let Some(UndoRecord { cell, totals, nearly_full }) = self.undo_stack.pop() else { return };
        let side = 1 - self.side_to_move;
        for windows in self.grid.windows_through(cell) {
            for marks in &mut self.window_marks[windows] {
                marks[side] -= 1;
            }
        }
        for window in self.grid.windows_beside(cell) {
            self.window_marks[window][1 - side] -= FLANKING_MARK;
        }
        for (list, length) in self.nearly_full[side].iter_mut().zip(nearly_full) {
            list.truncate(length);
        }
        self.totals = totals;
        self.grid.neighbours(cell).for_each(|neighbour| self.neighbour_marks[neighbour] -= 1);
        self.taken[cell] = false;
        self.hash ^= zobrist_key(2 * cell + side);
        self.side_to_move = side;
    }

    /// The number of moves since the root of the search.
    pub fn ply(&self) -> usize {
        self.undo_stack.len()
    }

    pub fn free_cells(&self) -> usize {
        self.taken.iter().filter(|&&taken| !taken).count()
    }

    /// The static evaluation, for the side to move.
    pub fn evaluate(&self) -> Score {
        evaluation::position_score(
            self.totals[self.side_to_move].score,
            self.totals[1 - self.side_to_move].score,
        )
    }

    /// Whether `side` provably cannot force a line, by the Erdős–Selfridge theorem. An opponent who
    /// always takes the cell of most potential keeps the sum from growing, so a side whose sum is
    /// below that of one full window never fills one.
    pub fn cannot_win(&self, side: Side) -> bool {
        let tempo_factor = if side == self.side_to_move { 2 } else { 1 };
        self.totals[side].potential * tempo_factor < FULL_POTENTIAL
    }

    /// The free cells of each window that `side` can fill with `MISSING` marks, which is 1 or 2.
    /// The newest window comes first.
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

    /// The moves of the side to move, the best by `move_score` first.
    pub fn ordered_moves(
        &self,
        move_set: MoveSet,
        node_counter: &NodeCounter,
    ) -> Result<Vec<CellIndex>, SearchAborted> {
        let mut ranked = Vec::with_capacity(128);
        for (cell, (&taken, &marks_nearby)) in
            self.taken.iter().zip(&self.neighbour_marks).enumerate()
        {
            // On a large board this loop is long, so it too must be able to stop.
            if cell % 256 == 255 {
                node_counter.check()?;
            }
            if !taken && (marks_nearby > 0 || move_set == MoveSet::All) {
                let move_score = self.move_score(cell);
                if move_score > 0 || (move_set == MoveSet::All && self.grid.is_exact()) {
                    ranked.push((Reverse(move_score), cell as u16));
                }
            }
        }
        ranked.sort_unstable();
        Ok(ranked.into_iter().map(|(_, cell)| cell.into()).collect())
    }

    /// How much a mark here builds the mover's windows and blocks the opponent's. It is zero if the
    /// cell is in no open window.
    pub fn move_score(&self, cell: CellIndex) -> Score {
        let mut move_score = 0;
        for windows in self.grid.windows_through(cell) {
            for marks in &self.window_marks[windows] {
                let (own, opponent) = (marks[self.side_to_move], marks[1 - self.side_to_move]);
                let weight = |marks| self.weights[mark_count(marks)].move_weight;
                move_score += 4 * Score::from(opponent == 0) * weight(own);
                move_score += 3 * Score::from(own == 0) * weight(opponent);
            }
        }
        move_score
    }

    /// Adds a window that is open to `side` to that side's totals and lists.
    fn add_window(&mut self, side: Side, window: usize) {
        let marks = mark_count(self.window_marks[window][side]);
        self.totals[side].score += self.weights[marks].score;
        self.totals[side].potential += self.weights[marks].potential;
        if let missing @ (1 | 2) = self.grid.win_length - marks {
            self.nearly_full[side][missing - 1].push(window as u16);
        }
    }

    /// Takes a window with these marks out of a side's totals.
    fn subtract_window(&mut self, side: Side, marks: u16) {
        self.totals[side].score -= self.weights[mark_count(marks)].score;
        self.totals[side].potential -= self.weights[mark_count(marks)].potential;
    }
}

/// The real marks in a count, without the flanking ones.
fn mark_count(marks: u16) -> usize {
    usize::from(marks % FLANKING_MARK)
}

/// A Zobrist key from the SplitMix64 mixer, which needs no table to be filled.
fn zobrist_key(value: usize) -> u64 {
    let mut bits = (value as u64).wrapping_add(2).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ bits >> 31
}
