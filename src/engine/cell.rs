//! A cell of the board, and lines of cells.

/// The row and column step of each kind of line: row, column, diagonal and anti-diagonal.
pub(crate) const DIRECTIONS: [(i32, i32); 4] = [(0, 1), (1, 0), (1, 1), (1, -1)];

/// A cell of the board. Rows and columns count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cell {
    pub row: u8,
    pub col: u8,
}

impl Cell {
    /// The cell, if it lies on a board of this size.
    #[inline]
    pub fn within(size: u8, row: i32, col: i32) -> Option<Self> {
        let on_board = |value: i32| u8::try_from(value).ok().filter(|&value| value < size);
        Some(Self { row: on_board(row)?, col: on_board(col)? })
    }

    /// The cell's index when the cells are counted row by row.
    #[inline]
    pub fn index(self, size: u8) -> usize {
        usize::from(self.row) * usize::from(size) + usize::from(self.col)
    }
}

/// The row and column of each cell from one end of a line to the other.
pub(crate) fn line_between(ends: Option<[Cell; 2]>) -> Vec<(i32, i32)> {
    let Some([first, last]) = ends else { return Vec::new() };
    let (row, col) = (i32::from(first.row), i32::from(first.col));
    let (rows, cols) = (i32::from(last.row) - row, i32::from(last.col) - col);
    let steps = 0..=rows.abs().max(cols.abs());
    steps.map(|step| (row + step * rows.signum(), col + step * cols.signum())).collect()
}
