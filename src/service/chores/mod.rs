//! The work that no caller asks for.

mod bots;
pub(super) mod search_pool;
mod sweeps;
