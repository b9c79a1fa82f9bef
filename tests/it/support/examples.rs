//! Games whose outcome is known.

/// Sizes and moves. Player 1 wins each game with its last move, and nobody wins sooner.
pub const EXAMPLES: [(i32, &[(i32, i32)]); 3] = [
    (3, &[(0, 0), (0, 1), (1, 1), (0, 2), (2, 2)]),
    (4, &[(0, 0), (1, 1), (0, 1), (1, 2), (0, 2), (1, 3), (0, 3)]),
    (3, &[(0, 0), (0, 2), (2, 2), (1, 1), (2, 0), (1, 0), (2, 1)]),
];
