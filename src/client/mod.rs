//! A client of the server, for the subcommands and for matches. It knows the proto, and nothing of
//! the server's code or of how flags are parsed.

mod calls;
mod clock_offset;
mod connect;
mod errors;
mod follow;
mod game;
mod history;
mod link;
mod list;
pub(crate) mod notation;
mod retry;
mod text;

pub(crate) use calls::{fetch_game, issue_token, offer_draw, resign, send_move};
pub(crate) use connect::{Client, Remote};
pub(crate) use errors::{explain, reason};
pub(crate) use follow::{GameUpdate, follow};
pub(crate) use game::{describe_state, is_in_progress, player_at, player_name, stored_time_left};
pub(crate) use history::{GameHistory, PlayedMove};
pub(crate) use link::{GameLink, page_link};
pub(crate) use list::{IfUnavailable, MAX_PAGE_SIZE, list_games};
pub(crate) use retry::retry;
pub(crate) use text::{STATUS_BAR, escape, escape_json, tell_user};
