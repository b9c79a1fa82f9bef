//! Games in the formats that other programs read.

pub(crate) mod csv;
pub(crate) mod psq;
pub(crate) mod sgf;
