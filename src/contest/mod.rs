//! Matches between engines, and the protocol by which they play.

pub(crate) mod arbiter;
pub(crate) mod gomocup;
pub(crate) mod openings;
pub(crate) mod records;
pub(crate) mod runner;
pub(crate) mod schedule;
pub(crate) mod seats;
pub(crate) mod statistics;
