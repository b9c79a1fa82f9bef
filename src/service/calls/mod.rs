//! What callers may ask of the service. Each call sends the writer a request, and waits for the
//! reply.

mod commands;
mod lists;
mod reads;
mod tokens;

pub(crate) use lists::ListQuery;
pub(crate) use reads::EventPage;
