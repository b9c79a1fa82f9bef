//! What callers may ask of the service.

pub(super) mod commands;
pub(super) mod lists;
pub(super) mod reads;
pub(super) mod tokens;
