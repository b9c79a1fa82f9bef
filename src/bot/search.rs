//! Iterative-deepening alpha-beta for two players.
//!
//! Alpha and beta stay within `PROVEN`, so a win always cuts a node short and a loss never does.
//! That makes a score beyond it a proof, whichever bound it was stored as.

use std::cmp::Reverse;

use super::{
    Verdict,
    evaluation::{LIKELY, LIKELY_WIN, PROVEN, Score, WIN},
    node_counter::{Meter, Spent},
    search_board::{Position, Reach},
    solver::{self, Solver},
    threats::{self, Defences, Urgency},
    transposition_table::{Bound, Entry, Table},
    window_grid::Spot,
};

/// Bounds the stack, since forced replies do not count as depth.
const MAX_PLIES: usize = 64;
const ROOT_WIDTH: usize = 32;
const WIDTH: usize = 12;
/// Moves after this many get a shallower look first.
const FULL_DEPTH_MOVES: usize = 3;
/// How far past its depth the search follows a side that puts off a fork with threats.
const OVERTIME: i8 = -2;
/// The solver stops at any move that keeps the result. By this depth, its first try is a good one.
const SOLVER_DEPTH: i8 = 3;

/// How far a level looks.
#[derive(Clone, Copy)]
pub(super) struct Sight {
    pub depth: i8,
    /// The number of threats in a row that it follows before a fork.
    pub threats: u8,
}

pub(super) struct Search<'a> {
    position: Position<'a>,
    meter: Meter<'a>,
    table: Table,
    sight: Sight,
    best: Spot,
    /// Set once the outcome looks certain. From then on, a side that is losing tries every move.
    thorough: bool,
}

struct Choices {
    /// Each with the depth that it uses up.
    moves: Vec<(Spot, i8)>,
    /// No other move does better than these.
    complete: bool,
}

impl<'a> Search<'a> {
    /// `guess` is tried first, and is the answer if there is no time for a better one.
    pub fn new(position: Position<'a>, meter: Meter<'a>, sight: Sight, guess: Spot) -> Self {
        let table = Table::new(meter.limit, position.free_cells());
        Self { position, meter, table, sight, best: guess, thorough: false }
    }

    pub fn run(mut self) -> (Spot, Option<Verdict>) {
        let verdict = self.deepen().ok().flatten();
        (self.best, verdict)
    }

    fn deepen(&mut self) -> Result<Option<Verdict>, Spent> {
        let solvable = solver::is_worth_trying(&self.position);
        let forced = matches!(threats::urgency(&self.position), Urgency::MustBlock(_));
        for depth in 1..=self.sight.depth {
            let held = self.best;
            let score = self.node(depth, -PROVEN, PROVEN)?;
            if score > PROVEN {
                return Ok(Some(Verdict::Win));
            }
            if score < -PROVEN {
                // The move that looked best before is the one whose refutation is hardest to see.
                self.best = held;
                return Ok(Some(Verdict::Loss));
            }
            self.thorough |= score.abs() > LIKELY;
            if solvable && depth >= SOLVER_DEPTH {
                if let Ok(verdict) = self.solve(depth) {
                    return Ok(Some(verdict));
                }
            } else if forced && depth >= 2 * SOLVER_DEPTH {
                break;
            }
        }
        Ok(None)
    }

    /// Nobody knows how much time is left, so the solver gets as much as has been used so far.
    /// The table carries its progress over to the next try.
    fn solve(&mut self, depth: i8) -> Result<Verdict, Spent> {
        let Self { position, meter, table, .. } = self;
        let limit = meter.limit;
        if depth < self.sight.depth {
            meter.limit = limit.min(meter.nodes.saturating_mul(2).max(2_000));
        }
        let solved = Solver { position, table, meter }.solve(self.best);
        meter.limit = limit;
        let (spot, verdict) = solved?;
        self.best = spot;
        Ok(verdict)
    }

    fn node(&mut self, depth: i8, alpha: Score, beta: Score) -> Result<Score, Spent> {
        self.meter.count_node()?;
        let block = match threats::urgency(&self.position) {
            Urgency::Wins(spot) => return Ok(self.settle(spot, self.win_in(0))),
            Urgency::Loses(spot) => return Ok(self.settle(spot, -self.win_in(1))),
            Urgency::MustBlock(spot) => Some(spot),
            Urgency::Free => None,
        };
        if self.position.ply() >= MAX_PLIES {
            return Ok(self.position.score());
        }
        if let Some(spot) = block {
            let score = self.child(spot, depth, alpha, beta)?;
            return Ok(self.settle(spot, score));
        }
        let is_root = self.position.ply() == 0;
        let known = self.table.get(self.position.hash);
        if let Some(entry) =
            known.filter(|entry| !is_root && self.trusts(entry, depth, alpha, beta))
        {
            return Ok(entry.score);
        }
        // The root looks for the shortest win first, so that it does not toy with the loser.
        for length in if is_root { 0 } else { self.sight.threats }..=self.sight.threats {
            if let Some(spot) = threats::forced_win(&mut self.position, length, &mut self.meter)? {
                return Ok(self.settle(spot, self.win_in(2 + 2 * length)));
            }
        }
        let mut choices = match threats::defences(&self.position) {
            Some(defences) if depth > OVERTIME => self.rank(defences),
            None if depth > 0 => self.candidates(if is_root { ROOT_WIDTH } else { WIDTH })?,
            _ => return Ok(self.position.score()),
        };
        let first = if is_root { Some(self.best) } else { known.map(|entry| entry.best.into()) };
        if let Some(place) = choices.moves.iter().position(|&(spot, _)| Some(spot) == first) {
            choices.moves[..=place].rotate_right(1);
        }
        let score = self.compare(&choices, depth, alpha, beta)?;
        if self.thorough && !choices.complete && score < -LIKELY {
            let spots = self.position.moves(Reach::Everywhere, &self.meter)?;
            let moves = spots.into_iter().map(|spot| (spot, 1)).collect();
            return self.compare(&Choices { moves, complete: true }, depth, alpha, beta);
        }
        Ok(score)
    }

    fn compare(
        &mut self,
        choices: &Choices,
        depth: i8,
        mut alpha: Score,
        beta: Score,
    ) -> Result<Score, Spent> {
        let Some(&(mut best, _)) = choices.moves.first() else {
            // Either nothing stops the fork, or no window is open.
            let forked = threats::defences(&self.position).is_some();
            return Ok(if forked { -self.win_in(3) } else { 0 });
        };
        let (mut top, mut bound) = (-WIN, Bound::AtMost);
        for (place, &(spot, cost)) in choices.moves.iter().enumerate() {
            let left = depth - cost;
            let is_late = place >= FULL_DEPTH_MOVES && left >= 2;
            // Showing that a move is no better takes less work than finding its score.
            let mut score = WIN;
            if is_late || place > 0 && alpha + 1 < beta {
                score = self.child(spot, left - i8::from(is_late), alpha, alpha + 1)?;
            }
            if score > alpha {
                score = self.child(spot, left, alpha, beta)?;
            }
            if score > top {
                (best, top) = (spot, score);
            }
            if score > alpha {
                (alpha, bound) = (self.settle(spot, score), Bound::Exact);
            }
            if score >= beta {
                bound = Bound::AtLeast;
                break;
            }
        }
        if top < -PROVEN && !choices.complete {
            top = self.position.ply() as Score - LIKELY_WIN;
        }
        let hash = self.position.hash;
        self.table.put(Entry { hash, score: top, best: best as u16, depth, bound });
        Ok(top)
    }

    fn child(&mut self, spot: Spot, depth: i8, alpha: Score, beta: Score) -> Result<Score, Spent> {
        self.position.play(spot);
        let score = self.node(depth, -beta, -alpha);
        self.position.take_back();
        Ok(-score?)
    }

    /// Passes the score on. At the root, the move becomes the answer.
    fn settle(&mut self, spot: Spot, score: Score) -> Score {
        if self.position.ply() == 0 {
            self.best = spot;
        }
        score
    }

    /// A block costs no depth, so attacks are followed twice as far as quiet play.
    fn rank(&self, Defences { blocks, counters }: Defences) -> Choices {
        let blocks = blocks.into_iter().map(|spot| (spot, 0));
        let mut moves: Vec<_> = blocks.chain(counters.into_iter().map(|spot| (spot, 1))).collect();
        moves.sort_by_cached_key(|&(spot, cost)| (cost, Reverse(self.position.promise(spot))));
        Choices { moves, complete: true }
    }

    fn candidates(&self, width: usize) -> Result<Choices, Spent> {
        let mut spots = self.position.moves(Reach::NearMarks, &self.meter)?;
        if spots.is_empty() {
            // On an empty board, most cells tie. The guess is the one in the middle.
            spots = match self.position.ply() {
                0 => vec![self.best],
                _ => self.position.moves(Reach::Everywhere, &self.meter)?,
            };
        }
        let moves = spots.into_iter().take(width).map(|spot| (spot, 1)).collect();
        Ok(Choices { moves, complete: false })
    }

    fn trusts(&self, entry: &Entry, depth: i8, alpha: Score, beta: Score) -> bool {
        let fits = match entry.bound {
            _ if entry.score.abs() > PROVEN => return true,
            _ if entry.score.abs() > LIKELY && self.thorough => false,
            Bound::Exact => true,
            Bound::AtLeast => entry.score >= beta,
            Bound::AtMost => entry.score <= alpha,
        };
        fits && entry.depth >= depth
    }

    /// Counted from the root. A position always lies at the same ply, so the table may keep it.
    fn win_in(&self, plies: u8) -> Score {
        WIN - self.position.ply() as Score - Score::from(plies)
    }
}
