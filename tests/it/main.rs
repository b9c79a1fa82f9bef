//! Tests through the real binary and a real database, a file for each topic.
//!
//! With `TICTACTOE_TEST_POSTGRES` set to a `postgres://` URL, they run on PostgreSQL. Add
//! `-- --include-ignored` for those that need it, or earlier releases in `TICTACTOE_TEST_RELEASES`.
#![cfg(feature = "server")]
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod support;

mod access;
mod audit;
mod batches;
mod bots;
mod clocks;
mod compatibility;
mod connect;
mod crashes;
mod credentials;
mod damage;
mod data;
mod deletion;
mod derived;
mod draws;
mod endings;
mod engine;
#[cfg(target_os = "linux")]
mod engine_seats;
mod errors;
mod failover;
mod fairness;
mod faults;
mod files;
mod json;
#[cfg(unix)]
mod key_changes;
mod layers;
mod library;
mod limits;
mod lists;
mod long_games;
#[cfg(target_os = "linux")]
mod match_engines;
mod match_interruptions;
mod match_sprt;
mod matches;
mod observability;
mod one_caller;
mod orchestration;
mod outages;
mod overrules;
mod permissions;
mod play;
mod player_lists;
mod poolers;
mod postgres;
mod records;
mod replica_faults;
mod replicas;
mod restores;
mod retries;
mod revocation;
mod roles;
mod rounds;
mod rules;
mod rulings;
mod settings;
mod stalls;
mod startup;
mod terminal;
mod tls;
mod tournaments;
mod upgrade;
mod wal;
mod watch;
