//! Matches between engines, and the protocol by which they play.

pub(crate) mod gomocup;
