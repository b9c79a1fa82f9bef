//! The protobuf codec, with buffers that fit a move, and a bound on what a request decodes to.

use std::marker::PhantomData;

use bytes::Buf;
use prost::{
    Message, Name,
    encoding::{DecodeContext, WireType, decode_key, skip_field},
};
use tonic::{
    Status,
    codec::{BufferSettings, DecodeBuf},
};
use tonic_prost::{ProstCodec, ProstDecoder, ProstEncoder};

/// tonic's default is 8 KiB, twice for each call and for as long as a stream is open.
const FIRST_BUFFER_BYTES: usize = 256;
const FLUSH_BYTES: usize = 32 << 10;
/// Players, labels, cells and the like in one request: above a full batch of games with 16 players
/// and 8 labels each. Decoded, two bytes can take a hundred.
pub(crate) const MOST_PARTS: usize = 125_000;

pub(crate) struct Codec<Sent, Received>(PhantomData<(Sent, Received)>);

pub(crate) struct Decoder<Received>(ProstDecoder<Received>);

impl<Sent, Received> Default for Codec<Sent, Received> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Sent, Received> tonic::codec::Codec for Codec<Sent, Received>
where
    Sent: Message + Send + 'static,
    Received: Name + Default + Send + 'static,
{
    type Encode = Sent;
    type Decode = Received;
    type Encoder = ProstEncoder<Sent>;
    type Decoder = Decoder<Received>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstCodec::<Sent, Received>::raw_encoder(buffers())
    }

    fn decoder(&mut self) -> Self::Decoder {
        Decoder(ProstCodec::<Sent, Received>::raw_decoder(buffers()))
    }
}

impl<Received: Name + Default> tonic::codec::Decoder for Decoder<Received> {
    type Item = Received;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf<'_>) -> Result<Option<Received>, Status> {
        let may_have_too_many =
            message.remaining() > MOST_PARTS && Received::NAME.ends_with("Request");
        if may_have_too_many && count_parts(message.chunk(), 2) > MOST_PARTS {
            // The intake layer makes this an `INVALID_FIELD`, like every failure to decode.
            return Err(Status::internal("it has far more items or players than the limits allow"));
        }
        self.0.decode(message)
    }

    fn buffer_settings(&self) -> BufferSettings {
        buffers()
    }
}

fn buffers() -> BufferSettings {
    BufferSettings::new(FIRST_BUFFER_BYTES, FLUSH_BYTES)
}

/// Counts nested messages and strings, this many levels down. Bad bytes are left to the decoder.
fn count_parts(mut bytes: &[u8], levels: u8) -> usize {
    let mut count = 0;
    while levels > 0
        && count <= MOST_PARTS
        && let Ok((tag, wire_type)) = decode_key(&mut bytes)
    {
        if wire_type == WireType::LengthDelimited {
            let length = prost::decode_length_delimiter(&mut bytes).unwrap_or(usize::MAX);
            let Some(part) = bytes.split_off(..length) else { break };
            count += 1 + count_parts(part, levels - 1);
        } else if skip_field(wire_type, tag, &mut bytes, DecodeContext::default()).is_err() {
            break;
        }
    }
    count
}
