//! The rules of the game, with no I/O, clock or protocol in them.
//!
//! ```
//! use tictactoe::engine::{Game, Refusal, Rules, Status};
//!
//! let mut game = Game::new(Rules::new(3, 3, &["X", "O"], 1)?);
//! for (row, col, player) in [(0, 0, 1), (0, 1, 2), (1, 1, 1), (0, 2, 2)] {
//!     assert_eq!(game.play(row, col, player)?, 0);
//! }
//! assert!(matches!(game.play(1, 1, 1), Err(Refusal::CellOccupied { .. })));
//!
//! assert_eq!(game.play(2, 2, 1)?, 1);
//! assert_eq!(game.status(), Status::Won);
//! assert_eq!(game.board(), ["X O O", ". X .", ". . X"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A search plays a move, looks further, and takes the move back. None of [`Game::size`],
//! [`Game::cell`], [`Game::legal_moves`], [`Game::moves`] and [`Game::undo`] allocates. This one
//! counts the games of 3 x 3:
//!
//! ```
//! use tictactoe::engine::{Game, Refusal, Rules, Status};
//!
//! fn count_games(game: &mut Game) -> Result<u32, Refusal> {
//!     if game.status() != Status::InProgress {
//!         return Ok(1);
//!     }
//!     let mut games = 0;
//!     for (row, col) in Vec::from_iter(game.legal_moves()) {
//!         game.play(row, col, game.next_player())?;
//!         games += count_games(game)?;
//!         game.undo();
//!     }
//!     Ok(games)
//! }
//!
//! let mut game = Game::new(Rules::new(3, 3, &["X", "O"], 1)?);
//! assert_eq!(count_games(&mut game)?, 255_168);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod board;
mod decide;
mod event;
mod game;
mod history;
mod player;
mod public_api;
mod refusal;
mod rules;
mod summary;
mod time;

pub use event::Status;
pub use game::Game;
pub use refusal::Refusal;
pub use rules::{InvalidField, Rules};

pub(crate) use board::{Cell, DIRECTIONS, spilled_bytes};
pub(crate) use decide::{Command, Decision, Ruling, TimeContext, VersionedCommand};
pub(crate) use event::{
    Action, EndReason, Event, GameState, MAX_NOTE_BYTES, RulingDetails, Version, check_note,
};
pub(crate) use player::{BotLevel, Player, PlayerId};
pub(crate) use rules::{
    Labels, MAX_OPENING_MOVES, MAX_USER_ID_BYTES, Settings, check_labels, has_labels,
};
pub(crate) use summary::{GameSummary, line_between};
pub(crate) use time::{Clocks, Outage, Outages, Time, TimeControl, TurnStart};
