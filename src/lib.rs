//! A referee for n x n tic-tac-toe.
//!
//! The `tictactoe` binary serves games over gRPC and logs every move durably. The rules that it
//! uses are in [`engine`], which works without the server.

pub mod engine;

mod bot;
mod cli;
mod grpc;
mod metrics;
mod server;
mod service;
mod store;
mod telemetry;
mod web;

/// The binary's entry point. Not part of the library's API.
#[doc(hidden)]
pub use cli::main;
