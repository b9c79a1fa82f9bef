//! The static evaluation: scores for windows and positions.

/// How good a position is for the side to move.
pub(super) type Score = i32;

/// A score above this is a proven win, and one below its negative a proven loss.
pub(super) const PROVEN_THRESHOLD: Score = 1_000_000_000;
/// The score of a win at the root. Each ply until the win takes 1 off.
pub(super) const WIN: Score = PROVEN_THRESHOLD + 10_000;
/// A score from here to `PROVEN_THRESHOLD` is a likely win: every defence that was tried fails, but
/// some were not tried.
pub(super) const LIKELY_THRESHOLD: Score = PROVEN_THRESHOLD - 20_000;
/// The score of a likely win at the root. Each ply takes 1 off.
pub(super) const LIKELY_WIN: Score = LIKELY_THRESHOLD + 10_000;

/// The Erdős–Selfridge potential of a full window. Each missing mark halves it.
pub(super) const FULL_POTENTIAL: i64 = 1 << 32;

/// What a window that holds only one player's marks is worth to that player.
pub(super) fn window_score(marks: usize, win_length: usize) -> Score {
    let threat_bonus = match win_length.saturating_sub(marks) {
        _ if marks == 0 => 0,
        0 | 1 => 110,
        2 => 45,
        3 => 10,
        4 => 1,
        _ => 0,
    };
    // The square tells long lines apart while they are still far from complete.
    (marks * marks) as Score + threat_bonus
}

/// What such a window adds to the score of a move on one of its free cells.
pub(super) fn move_weight(marks: usize, win_length: usize) -> Score {
    window_score(marks + 1, win_length) - window_score(marks, win_length) / 2
}

/// The Erdős–Selfridge potential of a window. It is rounded up for long lines, so that a proof
/// which rests on it still holds.
pub(super) fn potential(marks: usize, win_length: usize) -> i64 {
    FULL_POTENTIAL >> win_length.saturating_sub(marks).min(32)
}

/// A position's score from the two sides' sums of window scores. The side to move counts for more,
/// since it gets to use its windows first.
pub(super) fn position_score(to_move: Score, waiting: Score) -> Score {
    to_move + to_move / 2 - waiting
}
