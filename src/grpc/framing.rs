//! The length prefix before each message, in gRPC and in Connect's streams.

use prost::Message;

pub(crate) const PREFIX_BYTES: usize = 5;
/// The flags of an ordinary message.
pub(crate) const UNCOMPRESSED: u8 = 0;
/// The flags of a message that is compressed as the headers say.
pub(super) const COMPRESSED: u8 = 1;

/// A byte of flags, and four bytes with the message's length.
#[derive(Clone, Copy)]
pub(crate) struct Prefix {
    pub flags: u8,
    pub length: usize,
}

/// Splits bytes into the prefix and all that follows it. `None` until the prefix is complete.
pub(crate) fn split_prefix(bytes: &[u8]) -> Option<(Prefix, &[u8])> {
    let (&[flags, length @ ..], rest) = bytes.split_first_chunk::<PREFIX_BYTES>()?;
    Some((Prefix { flags, length: u32::from_be_bytes(length) as usize }, rest))
}

/// Puts a prefix before a message.
pub(crate) fn frame_message(flags: u8, message: &[u8]) -> Vec<u8> {
    let mut frame = begin_frame(flags, message.len());
    frame.extend_from_slice(message);
    frame
}

/// Encodes a message as protobuf, behind its prefix.
pub(super) fn encode_frame(message: &impl Message) -> Vec<u8> {
    let mut frame = begin_frame(UNCOMPRESSED, message.encoded_len());
    // This fails only for a buffer that cannot grow.
    let _ = message.encode(&mut frame);
    frame
}

/// A prefix, with room for its message.
fn begin_frame(flags: u8, length: usize) -> Vec<u8> {
    let mut frame = Vec::with_capacity(PREFIX_BYTES + length);
    frame.push(flags);
    frame.extend(u32::try_from(length).unwrap_or(u32::MAX).to_be_bytes());
    frame
}
