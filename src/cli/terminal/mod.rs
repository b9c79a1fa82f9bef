//! Drawing, and writing to the terminal.

pub(crate) mod board;
pub(crate) mod game;
