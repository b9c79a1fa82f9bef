//! The gRPC edge: the only place that knows protobuf messages and status codes.

mod access;
mod codec;
mod cutoff;
mod deadline;
mod framing;
mod from_proto;
mod grant;
mod handlers;
mod hs256;
mod intake;
mod measure;
mod methods;
mod open;
mod page;
mod router;
mod ruling;
mod status;
mod to_proto;

pub(crate) use access::{Access, ApiKey, MIN_KEY_CHARS};
pub(crate) use framing::{PREFIX_BYTES, framed, split_prefix};
#[cfg(test)]
pub(crate) use handlers::Handlers;
pub(crate) use intake::{Encoding, MAX_PARTS};
pub(crate) use open::report_health;
pub(crate) use router::{CallContext, Reply, Router};
pub(crate) use status::code_name;

/// The code generated from `game.proto`.
#[allow(clippy::all, reason = "generated")]
pub(crate) mod proto {
    use super::codec::Codec;

    tonic::include_proto!("tictactoe.v1");

    pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
}
