//! The code generated from `game.proto`, for the server and its clients. Knows neither of them.

mod codec;

pub(crate) use codec::Codec;
pub(crate) use generated::*;

/// The proto's encoded `FileDescriptorSet`, for reflection and for JSON.
pub(crate) const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

#[allow(clippy::all, reason = "generated")]
mod generated {
    use super::codec::Codec;

    tonic::include_proto!("tictactoe.v1");
}
