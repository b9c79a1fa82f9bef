//! A referee for n x n tic-tac-toe.
//!
//! The `tictactoe` binary serves games over gRPC and logs every move durably. The rules that it
//! uses are in [`engine`], which `default-features = false` builds without the server.

#[cfg_attr(not(feature = "server"), allow(unused, reason = "the server uses the rest"))]
pub mod engine;

#[cfg(feature = "server")]
mod admin;
#[cfg(feature = "server")]
mod auth;
#[cfg(feature = "server")]
mod bot;
#[cfg(feature = "server")]
mod cli;
#[cfg(feature = "server")]
mod client;
#[cfg(feature = "server")]
mod contest;
#[cfg(feature = "server")]
mod fairness;

#[cfg(feature = "server")]
mod grpc;
#[cfg(feature = "server")]
mod log;
#[cfg(feature = "server")]
mod metrics;
#[cfg(feature = "server")]
mod proto;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod service;
#[cfg(test)]
#[cfg(feature = "server")]
mod simulation;
#[cfg(feature = "server")]
mod store;
#[cfg(feature = "server")]
mod telemetry;
#[cfg(feature = "server")]
mod user_file;
#[cfg(feature = "server")]
mod web;

/// The binary's entry point. Not part of the library's API.
#[cfg(feature = "server")]
#[doc(hidden)]
pub use cli::main;
