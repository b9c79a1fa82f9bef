//! What callers may ask of the service. Each call sends the writer a request, and waits for the
//! reply.

mod commands;
mod list_filter;
mod lists;
mod reads;
mod tokens;

pub(crate) use list_filter::{GameFilter, StatusFilter, UserFilter};
pub(crate) use lists::ListQuery;
pub(crate) use reads::EventPage;
