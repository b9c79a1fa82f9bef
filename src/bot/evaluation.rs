//! What windows and positions are worth.

pub(super) type Score = i32;

/// Scores beyond this are proofs. A sooner end lies further out.
pub(super) const PROVEN_THRESHOLD: Score = 1_000_000_000;
pub(super) const WIN: Score = PROVEN_THRESHOLD + 10_000;
/// Scores from here to `PROVEN` say that every defence that was tried fails, but some were not.
pub(super) const LIKELY_THRESHOLD: Score = PROVEN_THRESHOLD - 20_000;
pub(super) const LIKELY_WIN: Score = LIKELY_THRESHOLD + 10_000;

/// The potential of a full window. Each missing mark halves it.
pub(super) const FULL_POTENTIAL: i64 = 1 << 32;

/// What a window that holds only one player's marks is worth to that player.
pub(super) fn window_score(marks: usize, win_length: usize) -> Score {
    let urgency = match win_length.saturating_sub(marks) {
        _ if marks == 0 => 0,
        0 | 1 => 110,
        2 => 45,
        3 => 10,
        4 => 1,
        _ => 0,
    };
    // The square tells long lines apart while they are still far from complete.
    (marks * marks) as Score + urgency
}

/// How much such a window draws its player to its free cells. Rivals are drawn a little less.
pub(super) fn move_weight(marks: usize, win_length: usize) -> Score {
    window_score(marks + 1, win_length) - window_score(marks, win_length) / 2
}

/// Rounded up for long lines, which keeps proofs that rest on it sound.
pub(super) fn potential(marks: usize, win_length: usize) -> i64 {
    FULL_POTENTIAL >> win_length.saturating_sub(marks).min(32)
}

/// The player on turn gets to use their windows first.
pub(super) fn position_score(on_turn: Score, waiting: Score) -> Score {
    on_turn + on_turn / 2 - waiting
}
