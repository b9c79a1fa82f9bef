//! The board as windows: every run of cells that is just long enough to win.

use std::ops::Range;

use smallvec::SmallVec;

use crate::engine::{Cell, DIRECTIONS, Game, PlayerId};

/// A cell's index, row by row.
pub(super) type CellIndex = usize;

/// The game as the search found it. Building it takes O(cells) for any length of line.
pub(super) struct WindowGrid {
    size: usize,
    pub win_length: usize,
    pub owners: Vec<Option<PlayerId>>,
    pub windows: Vec<Window>,
    /// Windows are numbered along their lines, so those through a cell are a range a direction.
    windows_through: Vec<[Range<u16>; 4]>,
    /// If only an exact length wins: the windows that end just short of each cell. Else empty.
    windows_beside: Vec<SmallVec<[u16; 8]>>,
}

pub(super) struct Window {
    start: u16,
    step: u8,
    pub state: WindowState,
}

/// Who can still fill a window.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WindowState {
    Empty,
    Owned { player: PlayerId, marks: u8 },
    Closed,
}

impl WindowGrid {
    pub fn new(game: &Game) -> Self {
        let size = usize::from(game.rules().size());
        let mut grid = Self {
            size,
            win_length: game.rules().win_length().into(),
            owners: game.owners(),
            windows: Vec::new(),
            windows_through: vec![Default::default(); size * size],
            windows_beside: vec![
                SmallVec::new();
                if game.rules().exact_length() { size * size } else { 0 }
            ],
        };
        let mut line = Vec::with_capacity(size);
        for (direction, &heading) in DIRECTIONS.iter().enumerate() {
            for start in 0..size * size {
                if grid.shift(start, heading, -1).is_none() {
                    line.clear();
                    line.extend((0..).map_while(|by| grid.shift(start, heading, by)));
                    grid.add_line(game, &line, direction);
                }
            }
        }
        grid
    }

    pub fn index_of(&self, cell: Cell) -> CellIndex {
        usize::from(cell.row) * self.size + usize::from(cell.col)
    }

    pub fn cell_at(&self, cell: CellIndex) -> Cell {
        Cell { row: (cell / self.size) as u8, col: (cell % self.size) as u8 }
    }

    pub fn windows_through(&self, cell: CellIndex) -> [Range<usize>; 4] {
        self.windows_through[cell].each_ref().map(|range| range.start.into()..range.end.into())
    }

    /// The windows that a player's mark here spoils for that player, by making their line too long.
    pub fn windows_beside(&self, cell: CellIndex) -> impl Iterator<Item = usize> {
        self.windows_beside.get(cell).into_iter().flatten().map(|&window| window.into())
    }

    /// Whether a mark can harm its own player.
    pub fn is_exact(&self) -> bool {
        !self.windows_beside.is_empty()
    }

    pub fn cells_of(&self, window: usize) -> impl Iterator<Item = CellIndex> + use<> {
        let Window { start, step, .. } = self.windows[window];
        (0..self.win_length).map(move |by| usize::from(start) + by * usize::from(step))
    }

    /// The cells that are one or two steps away along a line.
    pub fn neighbours(&self, cell: CellIndex) -> impl Iterator<Item = CellIndex> {
        DIRECTIONS.into_iter().flat_map(move |heading| {
            [-2, -1, 1, 2].into_iter().filter_map(move |by| self.shift(cell, heading, by))
        })
    }

    /// Grows with the distance from the middle of the board.
    pub fn distance_from_centre(&self, cell: CellIndex) -> usize {
        let off = |place: usize| (2 * place + 1).abs_diff(self.size);
        off(cell / self.size) + off(cell % self.size)
    }

    fn shift(&self, cell: CellIndex, (rows, cols): (i32, i32), by: i32) -> Option<CellIndex> {
        let row = (cell / self.size).checked_add_signed((rows * by) as isize)?;
        let col = (cell % self.size).checked_add_signed((cols * by) as isize)?;
        (row < self.size && col < self.size).then(|| row * self.size + col)
    }

    /// Slides a window along the line. The largest board has 39,402 windows, so u16 holds them.
    fn add_line(&mut self, game: &Game, line: &[CellIndex], direction: usize) {
        let Some(last_start) = line.len().checked_sub(self.win_length) else { return };
        let (first, step) = (self.windows.len(), (line[1] - line[0]) as u8);
        let mut marks = 0;
        let mut latest: Option<(PlayerId, usize)> = None;
        // Windows that start before this place hold the marks of two players.
        let mut unmixed_from = 0;
        for (place, &cell) in line.iter().enumerate() {
            let earliest = first + (place + 1).saturating_sub(self.win_length);
            self.windows_through[cell][direction] =
                earliest as u16..(first + place.min(last_start) + 1) as u16;
            if let Some(player) = self.owners[cell] {
                if let Some((_, at)) = latest.filter(|&(other, _)| other != player) {
                    unmixed_from = at + 1;
                }
                latest = Some((player, place));
                marks += 1;
            }
            let Some(start) = (place + 1).checked_sub(self.win_length) else { continue };
            let ends = [start.checked_sub(1), Some(place + 1)]
                .map(|at| line.get(at?).filter(|_| self.is_exact()));
            let is_flanked_by =
                |player| ends.iter().flatten().any(|&&end| self.owners[end] == Some(player));
            let claim = match latest {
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
            ends.into_iter()
                .flatten()
                .for_each(|&end| self.windows_beside[end].push(self.windows.len() as u16));
            self.windows.push(Window { start: line[start] as u16, step, state: claim });
            marks -= u8::from(self.owners[line[start]].is_some());
        }
    }
}
