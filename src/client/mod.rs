//! A client of the server, for the subcommands and for matches.

mod clock_offset;
pub(crate) mod connect;
pub(crate) mod follow;
pub(crate) mod link;
pub(crate) mod moves;
pub(crate) mod notation;

pub(crate) use clock_offset::ClockOffset;
