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

// A command goes to `Game::decide` in `decide/`, which answers with an event or a refusal.
// `Game::apply` in `game.rs` then changes the game by that event. The other files are the nouns.

mod board;
mod cell;
mod command;
mod decide;
mod event;
mod game;
mod history;
mod invalid_field;
mod memory;
mod player;
mod public_api;
mod refusal;
mod rules;
mod ruling;
mod state;
mod summary;
mod time;
mod version;

pub use game::Game;
pub use invalid_field::InvalidField;
pub use refusal::Refusal;
pub use rules::Rules;
pub use state::Status;

pub(crate) use cell::{Cell, DIRECTIONS, line_between};
pub(crate) use command::{Command, VersionedCommand};
pub(crate) use decide::Decision;
pub(crate) use event::{Action, Event};
pub(crate) use memory::spilled_bytes;
pub(crate) use player::{BotLevel, Player, PlayerId};
pub(crate) use rules::{
    Labels, MAX_OPENING_MOVES, MAX_USER_ID_BYTES, Settings, check_labels, has_labels,
};
pub(crate) use ruling::{
    EventAnnotation, MAX_NAME_BYTES, MAX_NOTE_BYTES, Ruling, RulingDetails, check_name, check_note,
};
pub(crate) use state::{EndReason, GameState, Outcome, Phase, Turn};
pub(crate) use summary::GameSummary;
pub(crate) use time::{Clocks, Outage, Outages, Time, TimeContext, TimeControl, TurnStart};
pub(crate) use version::Version;
