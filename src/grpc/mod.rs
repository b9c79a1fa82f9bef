//! The gRPC edge: the only place that knows protobuf messages and status codes.

mod access;
mod codec;
mod from_proto;
mod gateway;
mod handlers;
mod hs256;
mod intake;
mod page_token;
#[cfg(test)]
mod simulation;
mod status;
mod to_proto;

pub(crate) use access::{Access, ApiKey};
pub(crate) use from_proto::MOST_BATCH_ITEMS;
pub(crate) use gateway::Gateway;
pub(crate) use intake::{MOST_REQUEST_BYTES, SMALL_REQUEST_BYTES};
pub(crate) use status::code_name;

/// The code generated from `game.proto`.
#[allow(clippy::all, reason = "generated")]
pub(crate) mod proto {
    use super::codec::Codec;

    tonic::include_proto!("tictactoe.v1");

    pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
}
