//! Moves that force the reply. A threat is a window that lacks one mark, and a fork makes two.

use smallvec::SmallVec;

use super::{
    node_counter::{NodeCounter, SearchAborted},
    search_board::{SearchBoard, Side},
    window_grid::CellIndex,
};

/// With two or three in a row, a large board has thousands of ways to make a threat.
const MAX_WINDOWS: usize = 64;

/// What the threats on the board mean for the side on turn.
pub(super) enum ThreatStatus {
    Wins(CellIndex),
    /// The rival has two threats, and this blocks only one.
    Loses(CellIndex),
    MustBlock(CellIndex),
    Quiet,
}

/// Moves that make a threat, each with the cell that it threatens to take. Sorted.
type ThreatMoves = SmallVec<[(CellIndex, CellIndex); 16]>;

pub(super) fn status(board: &SearchBoard) -> ThreatStatus {
    if let Some([cell]) = board.gaps(board.side_to_move).next() {
        return ThreatStatus::Wins(cell);
    }
    let mut threats = board.gaps(1 - board.side_to_move);
    match threats.next() {
        Some([cell]) if threats.any(|[other]| other != cell) => ThreatStatus::Loses(cell),
        Some([cell]) => ThreatStatus::MustBlock(cell),
        None => ThreatStatus::Quiet,
    }
}

/// The first move of a win by at most `threats` threats in a row and then a fork.
pub(super) fn forced_win(
    board: &mut SearchBoard,
    threats: u8,
    node_counter: &mut NodeCounter,
) -> Result<Option<CellIndex>, SearchAborted> {
    extend_threat_sequence(board, threats, None, node_counter)
}

/// If the rival is about to fork, the only moves that may not lose: those that spoil every fork,
/// and those that gain time with a threat. For positions with no threat on the board.
pub(super) fn defences(board: &SearchBoard) -> Option<Defences> {
    let opponent_threats = threat_moves(board, 1 - board.side_to_move);
    let mut forks = forks(&opponent_threats);
    let mut blocks = forks.next()?.to_vec();
    for fork in forks {
        blocks.retain(|cell| fork.contains(cell));
    }
    let own = threat_moves(board, board.side_to_move);
    if board.gaps::<2>(board.side_to_move).nth(MAX_WINDOWS).is_some() {
        return None;
    }
    let mut counters: Vec<CellIndex> = own.iter().map(|&(cell, _)| cell).collect();
    counters.dedup();
    blocks.retain(|cell| !counters.contains(cell));
    Some(Defences { blocks, counter_threats: counters })
}

pub(super) struct Defences {
    pub blocks: Vec<CellIndex>,
    pub counter_threats: Vec<CellIndex>,
}

fn extend_threat_sequence(
    board: &mut SearchBoard,
    threats: u8,
    earlier: Option<&ThreatMoves>,
    node_counter: &mut NodeCounter,
) -> Result<Option<CellIndex>, SearchAborted> {
    let only = match status(board) {
        ThreatStatus::Wins(cell) => return Ok(Some(cell)),
        ThreatStatus::Loses(_) => return Ok(None),
        ThreatStatus::MustBlock(cell) => Some(cell),
        ThreatStatus::Quiet => None,
    };
    let allowed = |cell: CellIndex| only.is_none_or(|only| only == cell);
    let attacks = threat_moves(board, board.side_to_move);
    if let Some([cell, ..]) = forks(&attacks).find(|&[cell, ..]| allowed(cell)) {
        return Ok(Some(cell));
    }
    if threats == 0 {
        return Ok(None);
    }
    for attack @ &(cell, reply) in &attacks {
        // Only threats that build on the last one, or unrelated ones are tried in every order.
        let is_old = only.is_none() && earlier.is_some_and(|earlier| earlier.contains(attack));
        if is_old || !allowed(cell) {
            continue;
        }
        node_counter.count_node()?;
        board.make_move(cell);
        board.make_move(reply);
        let found = extend_threat_sequence(board, threats - 1, Some(&attacks), node_counter);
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
    let mut attacks: ThreatMoves = gaps.flat_map(|[a, b]| [(a, b), (b, a)]).collect();
    attacks.sort_unstable();
    attacks.dedup();
    attacks
}

/// Each fork's move, followed by two cells that it threatens to take.
fn forks(attacks: &ThreatMoves) -> impl Iterator<Item = [CellIndex; 3]> {
    let pairs = attacks.iter().zip(attacks.iter().skip(1));
    pairs.filter(|(a, b)| a.0 == b.0).map(|(a, b)| [a.0, a.1, b.1])
}
