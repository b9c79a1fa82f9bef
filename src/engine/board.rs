//! Which cells are taken, and whether a mark completes a line.

use smallvec::{Array, SmallVec, smallvec};

use super::player::PlayerId;

/// Row, column, diagonal and anti-diagonal.
pub(crate) const DIRECTIONS: [(i32, i32); 4] = [(0, 1), (1, 0), (1, 1), (1, -1)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cell {
    pub row: u8,
    pub col: u8,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Board {
    size: u8,
    win_length: u8,
    /// A longer run does not win.
    is_exact: bool,
    marks: u16,
    /// Small boards lie inline, here and in the counters, which spares a move two cache misses.
    taken: SmallVec<[u64; 2]>,
    lines: Lines,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Lines {
    /// Only a full line wins, so 2n + 2 counters find it in O(1).
    Counters(SmallVec<[Counter; 8]>),
    /// A shorter line wins, which takes a look around the mark in O(k). Empty until the first mark.
    Owners(Box<[Option<PlayerId>]>),
}

/// The marks of a line's only player. With marks and no owner, the line is shared and cannot win.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Counter {
    owner: Option<PlayerId>,
    marks: u8,
}

impl Board {
    pub fn new(size: u8, win_length: u8, is_exact: bool) -> Self {
        let n = usize::from(size);
        let lines = if win_length == size {
            Lines::Counters(smallvec![Counter::default(); 2 * n + 2])
        } else {
            Lines::Owners(Box::default())
        };
        Self {
            size,
            win_length,
            is_exact,
            marks: 0,
            taken: smallvec![0; (n * n).div_ceil(64)],
            lines,
        }
    }

    pub fn cell(&self, row: i32, col: i32) -> Option<Cell> {
        let on_board = |value: i32| u8::try_from(value).ok().filter(|&value| value < self.size);
        Some(Cell { row: on_board(row)?, col: on_board(col)? })
    }

    pub fn index(&self, cell: Cell) -> usize {
        usize::from(cell.row) * usize::from(self.size) + usize::from(cell.col)
    }

    pub fn marks(&self) -> usize {
        self.marks.into()
    }

    pub fn cell_count(&self) -> usize {
        usize::from(self.size).pow(2)
    }

    pub fn is_taken(&self, cell: Cell) -> bool {
        let index = self.index(cell);
        self.taken[index / 64] >> (index % 64) & 1 == 1
    }

    /// Whether a mark on this free cell would win.
    pub fn would_win(&self, cell: Cell, player: PlayerId) -> bool {
        match &self.lines {
            Lines::Counters(counters) => {
                let one_short = Counter { owner: Some(player), marks: self.size - 1 };
                counters_through(self.size, cell).any(|line| counters[line] == one_short)
            }
            Lines::Owners(owners) => self.run_through(cell, player, owners).is_some(),
        }
    }

    pub fn place(&mut self, cell: Cell, player: PlayerId) {
        let (index, cell_count) = (self.index(cell), self.cell_count());
        self.taken[index / 64] |= 1 << (index % 64);
        self.marks += 1;
        match &mut self.lines {
            Lines::Counters(counters) => {
                for line in counters_through(self.size, cell) {
                    let Counter { owner, marks } = counters[line];
                    let alone = marks == 0 || owner == Some(player);
                    counters[line] = Counter { owner: alone.then_some(player), marks: marks + 1 };
                }
            }
            Lines::Owners(owners) => {
                if owners.is_empty() {
                    *owners = vec![None; cell_count].into();
                }
                owners[index] = Some(player);
            }
        }
    }

    /// The ends of the first line that this mark completed, the upper left one first.
    pub fn line_through(&self, cell: Cell, player: PlayerId) -> Option<[Cell; 2]> {
        let counters = match &self.lines {
            Lines::Owners(owners) => return self.run_through(cell, player, owners),
            Lines::Counters(counters) => counters,
        };
        let full = Counter { owner: Some(player), marks: self.size };
        let line = counters_through(self.size, cell).find(|&line| counters[line] == full)?;
        let (n, last) = (usize::from(self.size), self.size - 1);
        let ends = match line {
            _ if line < n => [(cell.row, 0), (cell.row, last)],
            _ if line < 2 * n => [(0, cell.col), (last, cell.col)],
            _ if line == 2 * n => [(0, 0), (last, last)],
            _ => [(0, last), (last, 0)],
        };
        Some(ends.map(|(row, col)| Cell { row, col }))
    }

    fn run_through(
        &self,
        cell: Cell,
        player: PlayerId,
        owners: &[Option<PlayerId>],
    ) -> Option<[Cell; 2]> {
        let step = move |(rows, cols): (i32, i32), by: i32| {
            self.cell(i32::from(cell.row) + rows * by, i32::from(cell.col) + cols * by)
        };
        let is_own = |cell: Cell| owners.get(self.index(cell)) == Some(&Some(player));
        let reach = |direction, sign: i32| {
            (1..)
                .take_while(|by| step(direction, sign * by).is_some_and(is_own))
                .last()
                .unwrap_or(0)
        };
        DIRECTIONS.into_iter().find_map(|direction| {
            let (back, ahead) = (reach(direction, -1), reach(direction, 1));
            let excess = back + 1 + ahead - i32::from(self.win_length);
            let wins = excess == 0 || (excess > 0 && !self.is_exact);
            wins.then(|| Some([step(direction, -back)?, step(direction, ahead)?]))?
        })
    }

    pub fn heap_bytes(&self) -> usize {
        spilled_bytes(&self.taken)
            + match &self.lines {
                Lines::Counters(counters) => spilled_bytes(counters),
                Lines::Owners(owners) => size_of_val(&**owners),
            }
    }
}

pub(crate) fn spilled_bytes<A: Array>(list: &SmallVec<A>) -> usize {
    usize::from(list.spilled()) * list.capacity() * size_of::<A::Item>()
}

/// Counters are laid out as n rows, n columns, the diagonal and the anti-diagonal.
fn counters_through(size: u8, cell: Cell) -> impl Iterator<Item = usize> {
    let (n, row, col) = (usize::from(size), usize::from(cell.row), usize::from(cell.col));
    let diagonal = (row == col).then_some(2 * n);
    let anti_diagonal = (row + col + 1 == n).then_some(2 * n + 1);
    [row, n + col].into_iter().chain(diagonal).chain(anti_diagonal)
}
