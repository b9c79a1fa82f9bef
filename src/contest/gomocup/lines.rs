//! Lines that end in CR, LF or both, read in bounded memory.

use std::io;

use bytes::{Bytes, BytesMut};
use tokio::io::AsyncRead;
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, Decoder, FramedRead};

/// No request or answer comes near it, so a longer line is a remark and can be dropped.
const MAX_LINE_BYTES: usize = 4096;

pub(crate) type LineReader<R> = FramedRead<R, LineDecoder>;

pub(crate) struct LineDecoder(AnyDelimiterCodec);

/// Each line comes trimmed. One that was too long comes empty.
pub(crate) fn lines<R: AsyncRead>(input: R) -> LineReader<R> {
    let codec = AnyDelimiterCodec::new_with_max_length(b"\r\n".into(), Vec::new(), MAX_LINE_BYTES);
    FramedRead::new(input, LineDecoder(codec))
}

impl Decoder for LineDecoder {
    type Item = String;
    type Error = io::Error;

    fn decode(&mut self, bytes: &mut BytesMut) -> io::Result<Option<String>> {
        as_text(self.0.decode(bytes))
    }

    fn decode_eof(&mut self, bytes: &mut BytesMut) -> io::Result<Option<String>> {
        as_text(self.0.decode_eof(bytes))
    }
}

fn as_text(line: Result<Option<Bytes>, AnyDelimiterCodecError>) -> io::Result<Option<String>> {
    match line {
        Ok(line) => Ok(line.map(|line| String::from_utf8_lossy(&line).trim().to_owned())),
        Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => Ok(Some(String::new())),
        Err(AnyDelimiterCodecError::Io(error)) => Err(error),
    }
}
