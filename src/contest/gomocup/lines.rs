//! Reads lines that end in CR, LF or both, in bounded memory.

use std::io;

use bytes::{Bytes, BytesMut};
use tokio::io::AsyncRead;
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, Decoder, FramedRead};

/// The longest line that is kept. No request or answer comes near it, so a longer line can only be
/// a log message.
pub(super) const MAX_LINE_BYTES: usize = 4096;

/// A stream of lines.
pub(crate) type LineReader<R> = FramedRead<R, LineDecoder>;

/// Splits bytes into trimmed lines of text.
pub(crate) struct LineDecoder(AnyDelimiterCodec);

/// Streams the trimmed lines of an input. A line that is too long comes as `None`.
pub(crate) fn lines<R: AsyncRead>(input: R) -> LineReader<R> {
    let codec = AnyDelimiterCodec::new_with_max_length(b"\r\n".into(), Vec::new(), MAX_LINE_BYTES);
    FramedRead::new(input, LineDecoder(codec))
}

impl Decoder for LineDecoder {
    type Item = Option<String>;
    type Error = io::Error;

    fn decode(&mut self, bytes: &mut BytesMut) -> io::Result<Option<Self::Item>> {
        as_text(self.0.decode(bytes))
    }

    fn decode_eof(&mut self, bytes: &mut BytesMut) -> io::Result<Option<Self::Item>> {
        as_text(self.0.decode_eof(bytes))
    }
}

fn as_text(
    line: Result<Option<Bytes>, AnyDelimiterCodecError>,
) -> io::Result<Option<Option<String>>> {
    match line {
        Ok(line) => Ok(line.map(|line| Some(String::from_utf8_lossy(&line).trim().to_owned()))),
        Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => Ok(Some(None)),
        Err(AnyDelimiterCodecError::Io(error)) => Err(error),
    }
}
