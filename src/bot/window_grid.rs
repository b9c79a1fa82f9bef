//! The board as windows: every run of cells that is just long enough to win.

use std::ops::Range;

use smallvec::SmallVec;

use crate::engine::{Cell, DIRECTIONS, Game, PlayerId};

/// A cell's index when the cells are counted row by row.
pub(super) type CellIndex = usize;

/// The windows of the position that the bot was asked about. Building them takes O(cells) for any
/// win length, and they never change.
pub(super) struct WindowGrid {
    size: usize,
    pub win_length: usize,
    /// The player on each cell.
    pub owners: Vec<Option<PlayerId>>,
    pub windows: Vec<Window>,
    /// The windows through each cell. Windows are numbered along their lines, so they make one
    /// range in each direction.
    windows_through: Vec<[Range<u16>; 4]>,
    /// The windows that end right next to each cell. Empty unless only an exact length wins.
    windows_beside: Vec<SmallVec<[u16; 8]>>,
}

/// A run of `win_length` cells in a line.
pub(super) struct Window {
    start: u16,
    /// The difference between the indexes of two neighbouring cells.
    step: u8,
    pub state: WindowState,
}

/// Who can still fill a window.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WindowState {
    /// The window has no marks.
    Empty,
    /// The window has only this player's marks, and that player can fill it.
    Owned { player: PlayerId, marks: u8 },
    /// Nobody can win with the window: it has marks of two players or of one who is out, or filling
    /// it would make an overline.
    Closed,
}

impl WindowGrid {
    pub fn new(game: &Game) -> Self {
        let size = usize::from(game.rules().size());
        let cells_with_overlines = if game.rules().exact_length() { size * size } else { 0 };
        let mut grid = Self {
            size,
            win_length: game.rules().win_length().into(),
            owners: game.owners(),
            windows: Vec::new(),
            windows_through: vec![Default::default(); size * size],
            windows_beside: vec![SmallVec::new(); cells_with_overlines],
        };
        let mut line = Vec::with_capacity(size);
        for (direction, &step) in DIRECTIONS.iter().enumerate() {
            for start in 0..size * size {
                let starts_line = grid.shift(start, step, -1).is_none();
                if starts_line {
                    line.clear();
                    line.extend((0..).map_while(|steps| grid.shift(start, step, steps)));
                    grid.add_line(game, &line, direction);
                }
            }
        }
        grid
    }

    pub fn index_of(&self, cell: Cell) -> CellIndex {
        usize::from(cell.row) * self.size + usize::from(cell.col)
    }

    pub fn cell_at(&self, index: CellIndex) -> Cell {
        Cell { row: (index / self.size) as u8, col: (index % self.size) as u8 }
    }

    pub fn windows_through(&self, cell: CellIndex) -> [Range<usize>; 4] {
        self.windows_through[cell].each_ref().map(|range| range.start.into()..range.end.into())
    }

    /// The windows that a player's mark on this cell closes to that same player. Filling one would
    /// make an overline: a run that is too long to win.
    pub fn windows_beside(&self, cell: CellIndex) -> impl Iterator<Item = usize> {
        self.windows_beside.get(cell).into_iter().flatten().map(|&window| window.into())
    }

    /// Whether only an exact length wins, so that a mark can harm its own player.
    pub fn is_exact(&self) -> bool {
        !self.windows_beside.is_empty()
    }

    pub fn cells_of(&self, window: usize) -> impl Iterator<Item = CellIndex> + use<> {
        let Window { start, step, .. } = self.windows[window];
        (0..self.win_length).map(move |steps| usize::from(start) + steps * usize::from(step))
    }

    /// The cells that are one or two steps away along a line.
    pub fn neighbours(&self, cell: CellIndex) -> impl Iterator<Item = CellIndex> {
        DIRECTIONS.into_iter().flat_map(move |step| {
            [-2, -1, 1, 2].into_iter().filter_map(move |steps| self.shift(cell, step, steps))
        })
    }

    /// The Manhattan distance from the centre of the board, in half cells.
    pub fn distance_from_centre(&self, cell: CellIndex) -> usize {
        let distance = |offset: usize| (2 * offset + 1).abs_diff(self.size);
        distance(cell / self.size) + distance(cell % self.size)
    }

    /// The cell that is `steps` away in a direction, if it is on the board.
    fn shift(&self, cell: CellIndex, (rows, cols): (i32, i32), steps: i32) -> Option<CellIndex> {
        let row = (cell / self.size).checked_add_signed((rows * steps) as isize)?;
        let col = (cell % self.size).checked_add_signed((cols * steps) as isize)?;
        if row < self.size && col < self.size { Some(row * self.size + col) } else { None }
    }

    /// Adds the windows of one line, by sliding a window along it. The largest board has 39,402
    /// windows, so a `u16` can number them.
    fn add_line(&mut self, game: &Game, line: &[CellIndex], direction: usize) {
        let Some(last_start) = line.len().checked_sub(self.win_length) else { return };
        let first_window = self.windows.len();
        let step = (line[1] - line[0]) as u8;
        let mut marks = 0;
        let mut last_mark: Option<(PlayerId, usize)> = None;
        // Windows that start before this offset hold the marks of two players.
        let mut unmixed_from = 0;
        for (offset, &cell) in line.iter().enumerate() {
            let first_through = first_window + (offset + 1).saturating_sub(self.win_length);
            self.windows_through[cell][direction] =
                first_through as u16..(first_window + offset.min(last_start) + 1) as u16;
            if let Some(player) = self.owners[cell] {
                if let Some((other, other_offset)) = last_mark
                    && other != player
                {
                    unmixed_from = other_offset + 1;
                }
                last_mark = Some((player, offset));
                marks += 1;
            }
            let Some(start) = (offset + 1).checked_sub(self.win_length) else { continue };
            // The cells just outside the window, which matter only if an overline does not win.
            let flanks = if self.is_exact() {
                [start.checked_sub(1).map(|before| line[before]), line.get(offset + 1).copied()]
            } else {
                [None, None]
            };
            let is_flanked_by =
                |player| flanks.iter().flatten().any(|&flank| self.owners[flank] == Some(player));
            let state = match last_mark {
                _ if marks == 0 => WindowState::Empty,
                Some((player, _))
                    if start >= unmixed_from
                        && !game.is_eliminated(player)
                        && !is_flanked_by(player) =>
                {
                    WindowState::Owned { player, marks }
                }
                _ => WindowState::Closed,
            };
            for flank in flanks.into_iter().flatten() {
                self.windows_beside[flank].push(self.windows.len() as u16);
            }
            self.windows.push(Window { start: line[start] as u16, step, state });
            marks -= u8::from(self.owners[line[start]].is_some());
        }
    }
}
