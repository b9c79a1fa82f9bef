//! Flags that several subcommands share.

pub(crate) mod filter;
pub(crate) mod level;
pub(crate) mod variables;
