//! A client of the server, for the subcommands and for matches.

mod clock_offset;

pub(crate) use clock_offset::Offset;
