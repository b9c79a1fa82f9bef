//! Draws games and progress bars, and writes to a terminal or a pipe. It makes no calls.

mod board;
mod game;
mod output;
mod progress;

pub(super) use board::{describe_cell, symbol};
pub(super) use game::{describe_players, show_game, show_update, time_left};
pub(super) use output::{OutputClosed, WindowSize, padding, print, print_line};
pub(super) use progress::{progress_bar, status_bar, with_progress};
