//! Round-robin matches between engines and bots, and the records of games.
//!
//! A match is played through `client`, and its only state is the server's log. Nothing here knows
//! the server's code, or how flags are parsed.

mod arbiter;
pub(crate) mod gomocup;
pub(crate) mod openings;
pub(crate) mod records;
mod runner;
mod schedule;
pub(crate) mod seats;
mod statistics;

pub(crate) use runner::MatchRunner;
pub(crate) use schedule::{Entrant, EntrantKind, Schedule};
pub(crate) use statistics::{EloEstimate, EntrantScore, Standings};
