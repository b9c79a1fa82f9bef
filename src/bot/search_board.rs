//! A game of two that takes moves back, and keeps its scores up to date in O(k) a move.

use std::cmp::Reverse;

use super::{
    evaluation::{self, FULL_POTENTIAL, Score},
    node_counter::{Meter, Spent},
    window_grid::{Claim, Grid, Spot},
};
use crate::engine::PlayerId;

/// 0 is on turn when the search starts, and 1 is the rival.
pub(super) type Side = usize;

/// Added to the rival's count for a mark just outside a window, if only an exact length wins. Like a
/// mark of the rival's, it closes the window to its player. The low byte stays the number of marks.
const FLANK: u16 = 1 << 8;

pub(super) struct Position<'a> {
    grid: &'a Grid,
    pub turn: Side,
    pub hash: u64,
    taken: Vec<bool>,
    marks_around: Vec<u8>,
    /// Each side's marks in each window. One that nobody can fill starts with a mark for both.
    marks: Vec<[u16; 2]>,
    totals: [Totals; 2],
    /// For each side, the windows that came within one mark of full, and within two. Later moves
    /// leave stale entries here, so that taking a move back only has to cut the lists short.
    nearly_full: [[Vec<u16>; 2]; 2],
    /// By the number of marks.
    weights: Vec<Weights>,
    history: Vec<Undo>,
}

/// Sums over the windows that a side can still fill.
#[derive(Clone, Copy, Default)]
struct Totals {
    worth: Score,
    potential: i64,
}

struct Weights {
    worth: Score,
    pull: Score,
    potential: i64,
}

struct Undo {
    spot: Spot,
    totals: [Totals; 2],
    nearly_full: [usize; 2],
}

/// Which cells count as moves. A cell in no open window is out, unless a mark can harm its player:
/// then such a cell may be the only way to wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    NearMarks,
    Everywhere,
}

impl<'a> Position<'a> {
    pub fn new(
        grid: &'a Grid,
        [on_turn, rival]: [PlayerId; 2],
        meter: &Meter,
    ) -> Result<Self, Spent> {
        let length = grid.win_length;
        let weights = |marks| Weights {
            worth: evaluation::worth(marks, length),
            pull: evaluation::pull(marks, length),
            potential: evaluation::potential(marks, length),
        };
        let marks = grid.windows.iter().map(|window| match window.claim {
            Claim::Anyone => [0, 0],
            Claim::Only { player, marks } if player == on_turn => [marks.into(), 0],
            Claim::Only { marks, .. } => [0, marks.into()],
            Claim::Nobody => [1, 1],
        });
        let mut position = Self {
            grid,
            turn: 0,
            hash: scramble(usize::MAX),
            taken: grid.owners.iter().map(Option::is_some).collect(),
            marks_around: vec![0; grid.owners.len()],
            marks: marks.collect(),
            totals: Default::default(),
            nearly_full: Default::default(),
            weights: (0..=length).map(weights).collect(),
            history: Vec::new(),
        };
        for (spot, &owner) in grid.owners.iter().enumerate() {
            if let Some(side) = [on_turn, rival].into_iter().position(|it| Some(it) == owner) {
                grid.windows_beside(spot)
                    .for_each(|window| position.marks[window][1 - side] += FLANK);
            }
        }
        for window in 0..grid.windows.len() {
            for side in [0, 1] {
                if position.marks[window][1 - side] == 0 {
                    position.credit(side, window);
                }
            }
        }
        for spot in (0..grid.owners.len()).filter(|&spot| grid.owners[spot].is_some()) {
            meter.check()?;
            grid.around(spot).for_each(|near| position.marks_around[near] += 1);
        }
        Ok(position)
    }

    pub fn play(&mut self, spot: Spot) {
        let (side, rival) = (self.turn, 1 - self.turn);
        let nearly_full = self.nearly_full[side].each_ref().map(Vec::len);
        self.history.push(Undo { spot, totals: self.totals, nearly_full });
        for windows in self.grid.windows_through(spot) {
            for window in windows {
                let marks = self.marks[window];
                self.marks[window][side] += 1;
                if marks[side] == 0 {
                    self.debit(rival, marks[rival]);
                }
                if marks[rival] == 0 {
                    self.debit(side, marks[side]);
                    self.credit(side, window);
                }
            }
        }
        for window in self.grid.windows_beside(spot) {
            if self.marks[window][rival] == 0 {
                self.debit(side, self.marks[window][side]);
            }
            self.marks[window][rival] += FLANK;
        }
        self.grid.around(spot).for_each(|near| self.marks_around[near] += 1);
        self.taken[spot] = true;
        self.hash ^= scramble(2 * spot + side);
        self.turn = rival;
    }

    pub fn take_back(&mut self) {
        let Some(Undo { spot, totals, nearly_full }) = self.history.pop() else { return };
        let side = 1 - self.turn;
        for windows in self.grid.windows_through(spot) {
            self.marks[windows].iter_mut().for_each(|marks| marks[side] -= 1);
        }
        self.grid.windows_beside(spot).for_each(|window| self.marks[window][1 - side] -= FLANK);
        for (list, length) in self.nearly_full[side].iter_mut().zip(nearly_full) {
            list.truncate(length);
        }
        self.totals = totals;
        self.grid.around(spot).for_each(|near| self.marks_around[near] -= 1);
        self.taken[spot] = false;
        self.hash ^= scramble(2 * spot + side);
        self.turn = side;
    }

    /// The number of moves since the start of the search.
    pub fn ply(&self) -> usize {
        self.history.len()
    }

    pub fn free_cells(&self) -> usize {
        self.taken.iter().filter(|&&taken| !taken).count()
    }

    /// A guess, for the side on turn.
    pub fn score(&self) -> Score {
        evaluation::balance(self.totals[self.turn].worth, self.totals[1 - self.turn].worth)
    }

    /// The Erdős–Selfridge theorem: a rival who always takes the cell of most potential keeps the
    /// sum from growing, so a side whose sum is below that of one full window never fills one.
    pub fn cannot_win(&self, side: Side) -> bool {
        let head_start = if side == self.turn { 2 } else { 1 };
        self.totals[side].potential * head_start < FULL_POTENTIAL
    }

    /// The free cells of each window that `side` can fill with one or two marks, newest first.
    pub fn gaps<const MISSING: usize>(&self, side: Side) -> impl Iterator<Item = [Spot; MISSING]> {
        let is_current = move |&window: &usize| {
            let marks = self.marks[window];
            marks[1 - side] == 0 && count(marks[side]) + MISSING == self.grid.win_length
        };
        let windows = self.nearly_full[side][MISSING - 1].iter().rev();
        windows.map(|&window| usize::from(window)).filter(is_current).map(|window| {
            let mut free = self.grid.spots_of(window).filter(|&spot| !self.taken[spot]);
            std::array::from_fn(|_| free.next().unwrap_or_default())
        })
    }

    /// Moves for the side on turn, the most promising first.
    pub fn moves(&self, reach: Reach, meter: &Meter) -> Result<Vec<Spot>, Spent> {
        let mut ranked = Vec::with_capacity(128);
        for (spot, (&taken, &around)) in self.taken.iter().zip(&self.marks_around).enumerate() {
            if spot % 256 == 255 {
                meter.check()?;
            }
            if !taken && (around > 0 || reach == Reach::Everywhere) {
                let promise = self.promise(spot);
                if promise > 0 || (reach == Reach::Everywhere && self.grid.is_exact()) {
                    ranked.push((Reverse(promise), spot as u16));
                }
            }
        }
        ranked.sort_unstable();
        Ok(ranked.into_iter().map(|(_, spot)| spot.into()).collect())
    }

    /// What a mark here builds and spoils. Zero if no open window has this cell.
    pub fn promise(&self, spot: Spot) -> Score {
        let mut promise = 0;
        for windows in self.grid.windows_through(spot) {
            for marks in &self.marks[windows] {
                let (own, rival) = (marks[self.turn], marks[1 - self.turn]);
                let pull = |marks| self.weights[count(marks)].pull;
                promise += 4 * Score::from(rival == 0) * pull(own);
                promise += 3 * Score::from(own == 0) * pull(rival);
            }
        }
        promise
    }

    fn credit(&mut self, side: Side, window: usize) {
        let marks = count(self.marks[window][side]);
        self.totals[side].worth += self.weights[marks].worth;
        self.totals[side].potential += self.weights[marks].potential;
        if let missing @ (1 | 2) = self.grid.win_length - marks {
            self.nearly_full[side][missing - 1].push(window as u16);
        }
    }

    fn debit(&mut self, side: Side, marks: u16) {
        self.totals[side].worth -= self.weights[count(marks)].worth;
        self.totals[side].potential -= self.weights[count(marks)].potential;
    }
}

fn count(marks: u16) -> usize {
    usize::from(marks % FLANK)
}

/// A Zobrist key without a table to fill: the SplitMix64 mixer.
fn scramble(value: usize) -> u64 {
    let mut bits = (value as u64).wrapping_add(2).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ bits >> 31
}
