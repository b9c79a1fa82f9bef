//! Round-robin matches between engines and bots, and the records of games.
//!
//! A match is played through `client`, and its only state is the server's log. Nothing here knows
//! the server's code, or how flags are parsed.

mod arbiter;
mod game_runner;
pub(crate) mod gomocup;
mod offence;
pub(crate) mod openings;
pub(crate) mod records;
mod result;
mod runner;
mod schedule;
mod seats;
mod standings;
pub(crate) mod statistics;
mod time_limits;

pub(crate) use result::EntrantScore;
pub(crate) use runner::MatchRunner;
pub(crate) use schedule::{Entrant, EntrantKind, Schedule};
pub(crate) use seats::SeatedGame;
pub(crate) use standings::Standings;
pub(crate) use time_limits::{DEFAULT_MOVE_TIME, TimeLimits, TurnTime, seat_setup};
