//! The five bytes before each message, in gRPC and in Connect's streams.

pub(crate) const PREFIX_BYTES: usize = 5;

#[derive(Clone, Copy)]
pub(crate) struct Prefix {
    /// 1 for a compressed message.
    pub flags: u8,
    pub length: usize,
}

/// The prefix and all that follows it, once it has arrived.
pub(crate) fn split_prefix(bytes: &[u8]) -> Option<(Prefix, &[u8])> {
    let (&[flags, length @ ..], rest) = bytes.split_first_chunk::<PREFIX_BYTES>()?;
    Some((Prefix { flags, length: u32::from_be_bytes(length) as usize }, rest))
}

pub(crate) fn frame_message(flags: u8, message: &[u8]) -> Vec<u8> {
    let length = u32::try_from(message.len()).unwrap_or(u32::MAX).to_be_bytes();
    [&[flags], &length[..], message].concat()
}
