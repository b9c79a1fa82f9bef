//! Threat-space search: the moves that force a reply, and the defences against them.
//!
//! A *threat* is a window that lacks one mark, like a four in gomoku. A *fork* makes two at once.

use smallvec::SmallVec;

use super::{
    node_counter::{NodeCounter, SearchAborted},
    search_board::{SearchBoard, Side},
    window_grid::CellIndex,
};

/// The most windows to take threat moves from. With a win length of 2 or 3, a large board has
/// thousands.
const MAX_WINDOWS: usize = 64;

/// What the threats on the board mean for the side to move.
pub(super) enum ThreatStatus {
    /// The side to move wins on this cell.
    Wins(CellIndex),
    /// The opponent has two threats, and this cell blocks only one.
    Loses(CellIndex),
    /// The opponent has one threat, on this cell.
    MustBlock(CellIndex),
    /// Neither side has a threat.
    Quiet,
}

/// The moves that may save a side whose opponent is about to fork.
pub(super) struct Defences {
    /// The moves that prevent every fork.
    pub blocks: Vec<CellIndex>,
    /// The moves that put the fork off, by making a threat.
    pub counter_threats: Vec<CellIndex>,
}

/// A move that makes a threat.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ThreatMove {
    cell: CellIndex,
    /// The cell that would then win, and that the opponent must block.
    reply: CellIndex,
}

/// A side's threat moves, sorted, so that those on one cell are adjacent.
type ThreatMoves = SmallVec<[ThreatMove; 16]>;

pub(super) fn status(board: &SearchBoard) -> ThreatStatus {
    if let Some([cell]) = board.gaps::<1>(board.side_to_move).next() {
        return ThreatStatus::Wins(cell);
    }
    let mut threats = board.gaps::<1>(1 - board.side_to_move);
    match threats.next() {
        Some([cell]) if threats.any(|[other]| other != cell) => ThreatStatus::Loses(cell),
        Some([cell]) => ThreatStatus::MustBlock(cell),
        None => ThreatStatus::Quiet,
    }
}

/// The first move of a win by at most `max_threats` threats in a row and then a fork. Gomoku
/// programs call this VCF, victory by continuous fours.
pub(super) fn forced_win(
    board: &mut SearchBoard,
    max_threats: u8,
    node_counter: &mut NodeCounter,
) -> Result<Option<CellIndex>, SearchAborted> {
    extend_threat_sequence(board, max_threats, None, node_counter)
}

/// If the opponent is about to fork, the moves to try: every other move loses. `None` if there is
/// no fork, or if the defences are too many to list. Neither side may have a threat on the board.
pub(super) fn defences(board: &SearchBoard) -> Option<Defences> {
    let opponent_threats = threat_moves(board, 1 - board.side_to_move);
    let mut forks = forks(&opponent_threats);
    let mut blocks = forks.next()?.to_vec();
    for fork in forks {
        blocks.retain(|cell| fork.contains(cell));
    }
    let own_threats = threat_moves(board, board.side_to_move);
    // With too many counter-threats to list, the defences would not be complete.
    if board.gaps::<2>(board.side_to_move).nth(MAX_WINDOWS).is_some() {
        return None;
    }
    let mut counter_threats: Vec<CellIndex> =
        own_threats.iter().map(|threat| threat.cell).collect();
    counter_threats.dedup();
    blocks.retain(|cell| !counter_threats.contains(cell));
    Some(Defences { blocks, counter_threats })
}

/// The recursion of `forced_win`. `previous_moves` are the threat moves of one turn earlier.
fn extend_threat_sequence(
    board: &mut SearchBoard,
    max_threats: u8,
    previous_moves: Option<&ThreatMoves>,
    node_counter: &mut NodeCounter,
) -> Result<Option<CellIndex>, SearchAborted> {
    let forced_block = match status(board) {
        ThreatStatus::Wins(cell) => return Ok(Some(cell)),
        ThreatStatus::Loses(_) => return Ok(None),
        ThreatStatus::MustBlock(cell) => Some(cell),
        ThreatStatus::Quiet => None,
    };
    let is_allowed = |cell: CellIndex| forced_block.is_none_or(|forced_block| forced_block == cell);
    let moves = threat_moves(board, board.side_to_move);
    if let Some([cell, ..]) = forks(&moves).find(|&[cell, ..]| is_allowed(cell)) {
        return Ok(Some(cell));
    }
    if max_threats == 0 {
        return Ok(None);
    }
    for threat_move @ &ThreatMove { cell, reply } in &moves {
        // Try only the threats that the last one made possible. Otherwise unrelated threats would
        // be tried in every order.
        let is_old = forced_block.is_none()
            && previous_moves.is_some_and(|previous_moves| previous_moves.contains(threat_move));
        if is_old || !is_allowed(cell) {
            continue;
        }
        node_counter.count_node()?;
        board.make_move(cell);
        board.make_move(reply);
        let found = extend_threat_sequence(board, max_threats - 1, Some(&moves), node_counter);
        board.unmake_move();
        board.unmake_move();
        if found?.is_some() {
            return Ok(Some(cell));
        }
    }
    Ok(None)
}

fn threat_moves(board: &SearchBoard, side: Side) -> ThreatMoves {
    let gaps = board.gaps(side).take(MAX_WINDOWS);
    let both_orders = |[a, b]: [CellIndex; 2]| {
        [ThreatMove { cell: a, reply: b }, ThreatMove { cell: b, reply: a }]
    };
    let mut moves: ThreatMoves = gaps.flat_map(both_orders).collect();
    moves.sort_unstable();
    moves.dedup();
    moves
}

/// Each fork's move, followed by two cells that it threatens to take.
fn forks(moves: &ThreatMoves) -> impl Iterator<Item = [CellIndex; 3]> {
    let pairs = moves.iter().zip(moves.iter().skip(1));
    pairs.filter(|(a, b)| a.cell == b.cell).map(|(a, b)| [a.cell, a.reply, b.reply])
}
