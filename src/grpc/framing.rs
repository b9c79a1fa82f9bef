//! The length prefix before each message, in gRPC and in Connect's streams.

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
    let length = u32::try_from(message.len()).unwrap_or(u32::MAX).to_be_bytes();
    [&[flags], &length[..], message].concat()
}
