//! The search for two players: negamax with alpha-beta pruning and iterative deepening.
//!
//! Alpha and beta stay within `PROVEN_THRESHOLD`, so a win always causes a cutoff and a loss never
//! does. That makes a score beyond the threshold a proof, whichever bound it was stored as.

use std::cmp::Reverse;

use super::{
    ChosenMove, Verdict,
    evaluation::{LIKELY_THRESHOLD, LIKELY_WIN, PROVEN_THRESHOLD, Score, WIN},
    node_counter::{NodeCounter, SearchAborted},
    search_board::{MoveSet, SearchBoard},
    solver::{self, Solver},
    threats::{self, Defences, ThreatStatus},
    transposition_table::{Bound, TableEntry, TranspositionTable},
    window_grid::CellIndex,
};

/// The limit on recursion. Forced replies cost no depth, so depth alone does not bound the stack.
const MAX_PLIES: usize = 64;
/// How many candidate moves are searched at the root.
const MAX_ROOT_MOVES: usize = 32;
/// How many candidate moves are searched at any other node.
const MAX_NODE_MOVES: usize = 12;
/// Late move reduction: the moves after this many are first searched less deep.
const FULL_DEPTH_MOVES: usize = 3;
/// How far below depth 0 the search follows a side that puts off a fork with threats.
const MIN_DEPTH: i8 = -2;
/// The depth from which the solver is tried. It stops at any move that achieves the verdict, and by
/// this depth the move that it tries first is a good one.
const MIN_SOLVER_DEPTH: i8 = 3;
/// The node count up to which the solver may run, however little the search has used.
const MIN_SOLVER_NODES: u64 = 2_000;

/// How far ahead a level searches.
#[derive(Clone, Copy)]
pub(super) struct SearchLimits {
    pub max_depth: i8,
    /// The most threats in a row that are followed to a fork.
    pub max_threats: u8,
}

/// One search for the best move.
pub(super) struct Search<'a> {
    board: SearchBoard<'a>,
    node_counter: NodeCounter<'a>,
    table: TranspositionTable,
    limits: SearchLimits,
    /// The best move at the root so far.
    best_move: CellIndex,
    /// Whether a win or a loss has looked likely. From then on a losing side tries every move, so
    /// that the result can be proven.
    is_proving: bool,
}

/// The moves to search at a node, in order.
struct MoveList {
    moves: Vec<SearchMove>,
    /// Whether it is certain that no other move does better than these.
    is_complete: bool,
}

/// A move to search.
struct SearchMove {
    cell: CellIndex,
    /// The depth that the move uses up: 1, or 0 if the search is extended for it.
    depth_cost: i8,
}

impl<'a> Search<'a> {
    /// `first_move` is tried first, and is the answer if there is no time for a better one.
    pub fn new(
        board: SearchBoard<'a>,
        node_counter: NodeCounter<'a>,
        limits: SearchLimits,
        first_move: CellIndex,
    ) -> Self {
        let table = TranspositionTable::new(node_counter.max_nodes, board.free_cells());
        Self { board, node_counter, table, limits, best_move: first_move, is_proving: false }
    }

    pub fn run(mut self) -> ChosenMove {
        let verdict = self.iterative_deepening().ok().flatten();
        ChosenMove { cell: self.best_move, verdict }
    }

    /// The score of the root for the side to move, at the limit's depth.
    pub fn score(mut self) -> Result<Score, SearchAborted> {
        self.negamax(self.limits.max_depth, -PROVEN_THRESHOLD, PROVEN_THRESHOLD)
    }

    /// Searches ever deeper, until there is a verdict or a limit is reached.
    fn iterative_deepening(&mut self) -> Result<Option<Verdict>, SearchAborted> {
        let is_solvable = solver::is_worth_trying(&self.board);
        let is_forced = matches!(threats::status(&self.board), ThreatStatus::MustBlock(_));
        for depth in 1..=self.limits.max_depth {
            let previous_best = self.best_move;
            let score = self.negamax(depth, -PROVEN_THRESHOLD, PROVEN_THRESHOLD)?;
            if score > PROVEN_THRESHOLD {
                return Ok(Some(Verdict::Win));
            }
            if score < -PROVEN_THRESHOLD {
                // The move that looked best before is the one whose refutation is hardest to see.
                self.best_move = previous_best;
                return Ok(Some(Verdict::Loss));
            }
            self.is_proving |= score.abs() > LIKELY_THRESHOLD;
            if is_solvable && depth >= MIN_SOLVER_DEPTH {
                if let Ok(solved) = self.solve(depth) {
                    self.best_move = solved.cell;
                    return Ok(solved.verdict);
                }
            } else if is_forced && depth >= 2 * MIN_SOLVER_DEPTH {
                // There is only one move, and a deeper search could add nothing but a verdict.
                break;
            }
        }
        Ok(None)
    }

    /// Tries the solver. The time that is left is unknown, so the solver gets as many nodes as have
    /// been used so far, and all the rest at the last depth. The table carries its progress over to
    /// the next try.
    fn solve(&mut self, depth: i8) -> Result<ChosenMove, SearchAborted> {
        let Self { board, node_counter, table, .. } = self;
        let max_nodes = node_counter.max_nodes;
        if depth < self.limits.max_depth {
            node_counter.max_nodes =
                max_nodes.min(node_counter.nodes.saturating_mul(2).max(MIN_SOLVER_NODES));
        }
        let solved = Solver { board, table, node_counter }.solve(self.best_move);
        node_counter.max_nodes = max_nodes;
        solved
    }

    /// The score of the current position for the side to move.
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
        let table_entry = self.table.probe(self.board.hash);
        if !is_root
            && let Some(entry) = table_entry
            && self.is_table_cutoff(&entry, depth, alpha, beta)
        {
            return Ok(entry.score);
        }
        // The root looks for the shortest win first, so that it does not toy with the loser.
        let min_threats = if is_root { 0 } else { self.limits.max_threats };
        for threat_count in min_threats..=self.limits.max_threats {
            if let Some(cell) =
                threats::forced_win(&mut self.board, threat_count, &mut self.node_counter)?
            {
                return Ok(self.record_best_move(cell, self.win_in(2 + 2 * threat_count)));
            }
        }
        let mut move_list = match threats::defences(&self.board) {
            Some(defences) if depth > MIN_DEPTH => self.defensive_moves(defences),
            None if depth > 0 => {
                self.candidate_moves(if is_root { MAX_ROOT_MOVES } else { MAX_NODE_MOVES })?
            }
            _ => return Ok(self.board.evaluate()),
        };
        // The best move of an earlier search goes first.
        let first_move = if is_root {
            Some(self.best_move)
        } else {
            table_entry.map(|entry| entry.best_move.into())
        };
        if let Some(index) = move_list.moves.iter().position(|next| Some(next.cell) == first_move) {
            move_list.moves[..=index].rotate_right(1);
        }
        let score = self.search_moves(&move_list, depth, alpha, beta)?;
        if self.is_proving && !move_list.is_complete && score < -LIKELY_THRESHOLD {
            let cells = self.board.ordered_moves(MoveSet::All, &self.node_counter)?;
            let moves = cells.into_iter().map(SearchMove::full_ply).collect();
            return self.search_moves(&MoveList { moves, is_complete: true }, depth, alpha, beta);
        }
        Ok(score)
    }

    /// The alpha-beta loop over the moves of one node. It stores its result in the table.
    fn search_moves(
        &mut self,
        move_list: &MoveList,
        depth: i8,
        mut alpha: Score,
        beta: Score,
    ) -> Result<Score, SearchAborted> {
        let Some(first_move) = move_list.moves.first() else {
            // Either nothing stops the fork, or no window is open.
            let is_forked = threats::defences(&self.board).is_some();
            return Ok(if is_forked { -self.win_in(3) } else { 0 });
        };
        let mut best_move = first_move.cell;
        let mut best_score = -WIN;
        let mut bound = Bound::Upper;
        for (index, &SearchMove { cell, depth_cost }) in move_list.moves.iter().enumerate() {
            let child_depth = depth - depth_cost;
            let is_late = index >= FULL_DEPTH_MOVES && child_depth >= 2;
            // Principal variation search: a null window shows that a move is no better, with less
            // work than finding its score. A late move is also searched one ply less deep.
            let mut score = WIN;
            if is_late || (index > 0 && alpha + 1 < beta) {
                score =
                    self.search_child(cell, child_depth - i8::from(is_late), alpha, alpha + 1)?;
            }
            if score > alpha {
                score = self.search_child(cell, child_depth, alpha, beta)?;
            }
            if score > best_score {
                best_move = cell;
                best_score = score;
            }
            if score > alpha {
                alpha = self.record_best_move(cell, score);
                bound = Bound::Exact;
            }
            if score >= beta {
                bound = Bound::Lower;
                break;
            }
        }
        // A loss is only likely while there are moves that were not tried.
        if best_score < -PROVEN_THRESHOLD && !move_list.is_complete {
            best_score = self.board.ply() as Score - LIKELY_WIN;
        }
        let hash = self.board.hash;
        self.table.store(TableEntry {
            hash,
            score: best_score,
            best_move: best_move as u16,
            depth,
            bound,
        });
        Ok(best_score)
    }

    /// The score of one move, for the side that makes it.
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

    /// At the root, makes the move the answer. Returns the score unchanged.
    fn record_best_move(&mut self, cell: CellIndex, score: Score) -> Score {
        if self.board.ply() == 0 {
            self.best_move = cell;
        }
        score
    }

    /// The moves against a fork, blocks first. A block costs no depth, so attacks are followed
    /// twice as far as quiet play.
    fn defensive_moves(&self, Defences { blocks, counter_threats }: Defences) -> MoveList {
        let blocks = blocks.into_iter().map(|cell| SearchMove { cell, depth_cost: 0 });
        let mut moves: Vec<_> =
            blocks.chain(counter_threats.into_iter().map(SearchMove::full_ply)).collect();
        moves.sort_by_cached_key(|&SearchMove { cell, depth_cost }| {
            (depth_cost, Reverse(self.board.move_score(cell)))
        });
        MoveList { moves, is_complete: true }
    }

    /// The most promising moves of a quiet position.
    fn candidate_moves(&self, max_moves: usize) -> Result<MoveList, SearchAborted> {
        let mut cells = self.board.ordered_moves(MoveSet::NearMarks, &self.node_counter)?;
        if cells.is_empty() {
            // On an empty board, most cells tie. The heuristic's move is in the centre.
            cells = match self.board.ply() {
                0 => vec![self.best_move],
                _ => self.board.ordered_moves(MoveSet::All, &self.node_counter)?,
            };
        }
        let moves = cells.into_iter().take(max_moves).map(SearchMove::full_ply).collect();
        Ok(MoveList { moves, is_complete: false })
    }

    /// Whether the entry's score can stand in for a search of its position.
    fn is_table_cutoff(&self, entry: &TableEntry, depth: i8, alpha: Score, beta: Score) -> bool {
        if entry.score.abs() > PROVEN_THRESHOLD {
            return true;
        }
        if self.is_proving && entry.score.abs() > LIKELY_THRESHOLD {
            return false;
        }
        let is_usable = match entry.bound {
            Bound::Exact => true,
            Bound::Lower => entry.score >= beta,
            Bound::Upper => entry.score <= alpha,
        };
        is_usable && entry.depth >= depth
    }

    /// The score of a win this many plies from here. It counts from the root, and can still go in
    /// the table, since a position always lies at the same ply.
    fn win_in(&self, plies: u8) -> Score {
        WIN - self.board.ply() as Score - Score::from(plies)
    }
}

impl SearchMove {
    fn full_ply(cell: CellIndex) -> Self {
        Self { cell, depth_cost: 1 }
    }
}
