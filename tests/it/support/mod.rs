//! What the tests share: a database, a server process and a client.

mod calls;
#[cfg(unix)]
pub mod cluster;
pub mod data;
mod database;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub mod disk;
#[cfg(target_os = "linux")]
pub mod engines;
mod examples;
pub mod http;
pub mod keys;
pub mod load;
pub mod proxy;
pub mod rulings;
mod server;
pub mod streams;
pub mod terminal;
pub mod wire;

pub use calls::*;
pub use database::Database;
pub use examples::EXAMPLES;
pub use server::{Server, run, signal, tictactoe};

#[allow(clippy::all, reason = "generated")]
pub mod proto {
    use tonic_prost::ProstCodec as Codec;

    tonic::include_proto!("tictactoe.v1");
}

use std::time::{Duration, Instant};

/// Long enough for a busy machine. Only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Tries until `attempt` gives something.
pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = attempt().await {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
