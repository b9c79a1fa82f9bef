//! Iterative-deepening alpha-beta for two players.
//!
//! Alpha and beta stay within `PROVEN`, so a win always cuts a node short and a loss never does.
//! That makes a score beyond it a proof, whichever bound it was stored as.

use std::cmp::Reverse;

use super::{
    Verdict,
    evaluation::{LIKELY_THRESHOLD, LIKELY_WIN, PROVEN_THRESHOLD, Score, WIN},
    node_counter::{NodeCounter, SearchAborted},
    search_board::{MoveSet, SearchBoard},
    solver::{self, Solver},
    threats::{self, Defences, ThreatStatus},
    transposition_table::{Bound, TableEntry, TranspositionTable},
    window_grid::CellIndex,
};

/// Bounds the stack, since forced replies do not count as depth.
const MAX_PLIES: usize = 64;
const MAX_ROOT_MOVES: usize = 32;
const MAX_NODE_MOVES: usize = 12;
/// Moves after this many get a shallower look first.
const FULL_DEPTH_MOVES: usize = 3;
/// How far past its depth the search follows a side that puts off a fork with threats.
const MIN_DEPTH: i8 = -2;
/// The solver stops at any move that keeps the result. By this depth, its first try is a good one.
const MIN_SOLVER_DEPTH: i8 = 3;

/// How far a level looks.
#[derive(Clone, Copy)]
pub(super) struct SearchLimits {
    pub max_depth: i8,
    /// The number of threats in a row that it follows before a fork.
    pub max_threats: u8,
}

pub(super) struct Search<'a> {
    board: SearchBoard<'a>,
    node_counter: NodeCounter<'a>,
    table: TranspositionTable,
    limits: SearchLimits,
    best_move: CellIndex,
    /// Set once the outcome looks certain. From then on, a side that is losing tries every move.
    is_proving: bool,
}

struct MoveList {
    /// Each with the depth that it uses up.
    moves: Vec<(CellIndex, i8)>,
    /// No other move does better than these.
    is_complete: bool,
}

impl<'a> Search<'a> {
    /// `guess` is tried first, and is the answer if there is no time for a better one.
    pub fn new(
        board: SearchBoard<'a>,
        node_counter: NodeCounter<'a>,
        limits: SearchLimits,
        guess: CellIndex,
    ) -> Self {
        let table = TranspositionTable::new(node_counter.max_nodes, board.free_cells());
        Self { board, node_counter, table, limits, best_move: guess, is_proving: false }
    }

    pub fn run(mut self) -> (CellIndex, Option<Verdict>) {
        let verdict = self.iterative_deepening().ok().flatten();
        (self.best_move, verdict)
    }

    fn iterative_deepening(&mut self) -> Result<Option<Verdict>, SearchAborted> {
        let solvable = solver::is_worth_trying(&self.board);
        let forced = matches!(threats::status(&self.board), ThreatStatus::MustBlock(_));
        for depth in 1..=self.limits.max_depth {
            let held = self.best_move;
            let score = self.negamax(depth, -PROVEN_THRESHOLD, PROVEN_THRESHOLD)?;
            if score > PROVEN_THRESHOLD {
                return Ok(Some(Verdict::Win));
            }
            if score < -PROVEN_THRESHOLD {
                // The move that looked best before is the one whose refutation is hardest to see.
                self.best_move = held;
                return Ok(Some(Verdict::Loss));
            }
            self.is_proving |= score.abs() > LIKELY_THRESHOLD;
            if solvable && depth >= MIN_SOLVER_DEPTH {
                if let Ok(verdict) = self.solve(depth) {
                    return Ok(Some(verdict));
                }
            } else if forced && depth >= 2 * MIN_SOLVER_DEPTH {
                break;
            }
        }
        Ok(None)
    }

    /// Nobody knows how much time is left, so the solver gets as much as has been used so far.
    /// The table carries its progress over to the next try.
    fn solve(&mut self, depth: i8) -> Result<Verdict, SearchAborted> {
        let Self { board, node_counter, table, .. } = self;
        let limit = node_counter.max_nodes;
        if depth < self.limits.max_depth {
            node_counter.max_nodes = limit.min(node_counter.nodes.saturating_mul(2).max(2_000));
        }
        let solved = Solver { board, table, node_counter }.solve(self.best_move);
        node_counter.max_nodes = limit;
        let (cell, verdict) = solved?;
        self.best_move = cell;
        Ok(verdict)
    }

    fn negamax(&mut self, depth: i8, alpha: Score, beta: Score) -> Result<Score, SearchAborted> {
        self.node_counter.count_node()?;
        let block = match threats::status(&self.board) {
            ThreatStatus::Wins(cell) => return Ok(self.record_best_move(cell, self.win_in(0))),
            ThreatStatus::Loses(cell) => return Ok(self.record_best_move(cell, -self.win_in(1))),
            ThreatStatus::MustBlock(cell) => Some(cell),
            ThreatStatus::Quiet => None,
        };
        if self.board.ply() >= MAX_PLIES {
            return Ok(self.board.evaluate());
        }
        if let Some(cell) = block {
            let score = self.search_child(cell, depth, alpha, beta)?;
            return Ok(self.record_best_move(cell, score));
        }
        let is_root = self.board.ply() == 0;
        let known = self.table.probe(self.board.hash);
        if let Some(entry) =
            known.filter(|entry| !is_root && self.is_table_cutoff(entry, depth, alpha, beta))
        {
            return Ok(entry.score);
        }
        // The root looks for the shortest win first, so that it does not toy with the loser.
        for length in if is_root { 0 } else { self.limits.max_threats }..=self.limits.max_threats {
            if let Some(cell) =
                threats::forced_win(&mut self.board, length, &mut self.node_counter)?
            {
                return Ok(self.record_best_move(cell, self.win_in(2 + 2 * length)));
            }
        }
        let mut choices = match threats::defences(&self.board) {
            Some(defences) if depth > MIN_DEPTH => self.defensive_moves(defences),
            None if depth > 0 => {
                self.candidate_moves(if is_root { MAX_ROOT_MOVES } else { MAX_NODE_MOVES })?
            }
            _ => return Ok(self.board.evaluate()),
        };
        let first =
            if is_root { Some(self.best_move) } else { known.map(|entry| entry.best_move.into()) };
        if let Some(place) = choices.moves.iter().position(|&(cell, _)| Some(cell) == first) {
            choices.moves[..=place].rotate_right(1);
        }
        let score = self.search_moves(&choices, depth, alpha, beta)?;
        if self.is_proving && !choices.is_complete && score < -LIKELY_THRESHOLD {
            let cells = self.board.ordered_moves(MoveSet::All, &self.node_counter)?;
            let moves = cells.into_iter().map(|cell| (cell, 1)).collect();
            return self.search_moves(&MoveList { moves, is_complete: true }, depth, alpha, beta);
        }
        Ok(score)
    }

    fn search_moves(
        &mut self,
        choices: &MoveList,
        depth: i8,
        mut alpha: Score,
        beta: Score,
    ) -> Result<Score, SearchAborted> {
        let Some(&(mut best, _)) = choices.moves.first() else {
            // Either nothing stops the fork, or no window is open.
            let forked = threats::defences(&self.board).is_some();
            return Ok(if forked { -self.win_in(3) } else { 0 });
        };
        let (mut top, mut bound) = (-WIN, Bound::Upper);
        for (place, &(cell, cost)) in choices.moves.iter().enumerate() {
            let left = depth - cost;
            let is_late = place >= FULL_DEPTH_MOVES && left >= 2;
            // Showing that a move is no better takes less work than finding its score.
            let mut score = WIN;
            if is_late || place > 0 && alpha + 1 < beta {
                score = self.search_child(cell, left - i8::from(is_late), alpha, alpha + 1)?;
            }
            if score > alpha {
                score = self.search_child(cell, left, alpha, beta)?;
            }
            if score > top {
                (best, top) = (cell, score);
            }
            if score > alpha {
                (alpha, bound) = (self.record_best_move(cell, score), Bound::Exact);
            }
            if score >= beta {
                bound = Bound::Lower;
                break;
            }
        }
        if top < -PROVEN_THRESHOLD && !choices.is_complete {
            top = self.board.ply() as Score - LIKELY_WIN;
        }
        let hash = self.board.hash;
        self.table.store(TableEntry { hash, score: top, best_move: best as u16, depth, bound });
        Ok(top)
    }

    fn search_child(
        &mut self,
        cell: CellIndex,
        depth: i8,
        alpha: Score,
        beta: Score,
    ) -> Result<Score, SearchAborted> {
        self.board.make_move(cell);
        let score = self.negamax(depth, -beta, -alpha);
        self.board.unmake_move();
        Ok(-score?)
    }

    /// Passes the score on. At the root, the move becomes the answer.
    fn record_best_move(&mut self, cell: CellIndex, score: Score) -> Score {
        if self.board.ply() == 0 {
            self.best_move = cell;
        }
        score
    }

    /// A block costs no depth, so attacks are followed twice as far as quiet play.
    fn defensive_moves(
        &self,
        Defences { blocks, counter_threats: counters }: Defences,
    ) -> MoveList {
        let blocks = blocks.into_iter().map(|cell| (cell, 0));
        let mut moves: Vec<_> = blocks.chain(counters.into_iter().map(|cell| (cell, 1))).collect();
        moves.sort_by_cached_key(|&(cell, cost)| (cost, Reverse(self.board.move_score(cell))));
        MoveList { moves, is_complete: true }
    }

    fn candidate_moves(&self, width: usize) -> Result<MoveList, SearchAborted> {
        let mut cells = self.board.ordered_moves(MoveSet::NearMarks, &self.node_counter)?;
        if cells.is_empty() {
            // On an empty board, most cells tie. The guess is the one in the middle.
            cells = match self.board.ply() {
                0 => vec![self.best_move],
                _ => self.board.ordered_moves(MoveSet::All, &self.node_counter)?,
            };
        }
        let moves = cells.into_iter().take(width).map(|cell| (cell, 1)).collect();
        Ok(MoveList { moves, is_complete: false })
    }

    fn is_table_cutoff(&self, entry: &TableEntry, depth: i8, alpha: Score, beta: Score) -> bool {
        let fits = match entry.bound {
            _ if entry.score.abs() > PROVEN_THRESHOLD => return true,
            _ if entry.score.abs() > LIKELY_THRESHOLD && self.is_proving => false,
            Bound::Exact => true,
            Bound::Lower => entry.score >= beta,
            Bound::Upper => entry.score <= alpha,
        };
        fits && entry.depth >= depth
    }

    /// Counted from the root. A position always lies at the same ply, so the table may keep it.
    fn win_in(&self, plies: u8) -> Score {
        WIN - self.board.ply() as Score - Score::from(plies)
    }
}
