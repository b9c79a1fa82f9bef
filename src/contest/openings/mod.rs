//! The positions from which a match's games start.

mod file;
mod random;

pub(crate) use file::read;
pub(crate) use random::RandomOpenings;

/// The moves with which a game starts, each as a row and a column.
pub(crate) type Opening = Vec<(i32, i32)>;
