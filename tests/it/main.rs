//! Tests through the real binary and a real database, a file for each topic.
//!
//! With `TICTACTOE_TEST_POSTGRES` set to a `postgres://` URL, they run on PostgreSQL.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod support;

mod crashes;
mod errors;
mod play;
mod retries;
mod rules;
mod startup;
