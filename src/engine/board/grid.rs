//! A board on which a line of k marks wins. Walking from the new mark finds it in O(k).

use crate::engine::{
    cell::{Cell, DIRECTIONS},
    player::PlayerId,
    rules::Rules,
};

/// The player on each cell, and the rules for a winning line.
#[derive(Clone, Debug, Eq)]
pub(in crate::engine) struct GridBoard {
    size: u8,
    win_length: u8,
    /// Whether a run that is longer than `win_length` does not win.
    is_exact: bool,
    /// The cells, row by row. They are allocated at the first mark.
    cells: Box<[Option<PlayerId>]>,
}

impl GridBoard {
    pub fn new(rules: &Rules) -> Self {
        Self {
            size: rules.size(),
            win_length: rules.win_length(),
            is_exact: rules.exact_length(),
            cells: Box::default(),
        }
    }

    #[inline]
    pub fn owner(&self, cell: Cell) -> Option<PlayerId> {
        *self.cells.get(cell.index(self.size))?
    }

    #[inline]
    pub fn is_taken(&self, cell: Cell) -> bool {
        self.owner(cell).is_some()
    }

    #[inline]
    pub fn place(&mut self, cell: Cell, player: PlayerId) {
        if self.cells.is_empty() {
            self.cells = vec![None; usize::from(self.size).pow(2)].into();
        }
        self.cells[cell.index(self.size)] = Some(player);
    }

    #[inline]
    pub fn clear(&mut self, cell: Cell) {
        self.cells[cell.index(self.size)] = None;
    }

    /// The ends of the first winning run through the cell. The cell counts as the player's, even if
    /// it is still free.
    pub fn line_through(&self, cell: Cell, player: PlayerId) -> Option<[Cell; 2]> {
        for (rows, cols) in DIRECTIONS {
            if !self.may_win(cell, player, rows * i32::from(self.size) + cols) {
                continue;
            }
            let (first, back) = self.run_from(cell, player, -rows, -cols);
            let (last, ahead) = self.run_from(cell, player, rows, cols);
            let length = back + 1 + ahead;
            if length == self.win_length || (length > self.win_length && !self.is_exact) {
                return Some([first, last]);
            }
        }
        None
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.cells)
    }

    /// A quick test that rules out most directions, with none of the branches that make a walk
    /// slow. A winning run reaches half its length to at least one side of the cell, so four cells
    /// are enough to read. `stride` is the direction as a step in `cells`. A read may wrap around
    /// an edge, which can only give a false yes.
    #[inline]
    fn may_win(&self, cell: Cell, player: PlayerId, stride: i32) -> bool {
        let is_own = |steps: i32| {
            let index = cell.index(self.size).wrapping_add_signed((steps * stride) as isize);
            self.cells.get(index) == Some(&Some(player))
        };
        let half = i32::from(self.win_length / 2);
        (is_own(1) & is_own(half)) | (is_own(-1) & is_own(-half))
    }

    /// Walks from a cell in one direction over the player's marks. Returns the last cell, and how
    /// many marks it passed.
    #[inline]
    fn run_from(&self, start: Cell, player: PlayerId, rows: i32, cols: i32) -> (Cell, u8) {
        let step = |Cell { row, col }| {
            Cell::within(self.size, i32::from(row) + rows, i32::from(col) + cols)
        };
        let mut end = start;
        let mut length = 0;
        while let Some(next) = step(end).filter(|&next| self.owner(next) == Some(player)) {
            end = next;
            length += 1;
        }
        (end, length)
    }
}

/// A board whose marks were all cleared equals one that never had any.
impl PartialEq for GridBoard {
    fn eq(&self, other: &Self) -> bool {
        let is_blank = |board: &Self| board.cells.iter().all(Option::is_none);
        let rules = |board: &Self| (board.size, board.win_length, board.is_exact);
        let has_same_marks = self.cells == other.cells || (is_blank(self) && is_blank(other));
        rules(self) == rules(other) && has_same_marks
    }
}
