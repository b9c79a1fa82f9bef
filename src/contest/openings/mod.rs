//! The positions from which a match's games start.

mod file;
mod random;

pub(crate) use file::read;
pub(crate) use random::RandomOpenings;

/// The moves with which a game starts, each as a row and a column.
pub(crate) type Opening = Vec<(i32, i32)>;

/// The openings of one round.
pub(crate) enum OpeningSource {
    List(Vec<Opening>),
    /// All that a seed gives, each made when it is needed.
    Random(RandomOpenings),
}

impl OpeningSource {
    pub(super) fn iter(&self) -> Box<dyn Iterator<Item = Opening> + '_> {
        match self {
            Self::List(openings) => Box::new(openings.iter().cloned()),
            Self::Random(openings) => Box::new(openings.clone()),
        }
    }
}
