//! A game's version.

use std::fmt;

/// The number of a game's events so far. Its creation is version 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub i32);

impl Version {
    pub const FIRST: Self = Self(1);

    /// The version as a number of events. It is 0 for a negative version, which only a caller can
    /// give.
    pub fn count(self) -> usize {
        usize::try_from(self.0).unwrap_or(0)
    }

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
