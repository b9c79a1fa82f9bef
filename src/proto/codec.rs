//! The protobuf codec, with buffers that fit a move.

use std::marker::PhantomData;

use prost::Message;
use tonic::codec::BufferSettings;
use tonic_prost::{ProstCodec, ProstDecoder, ProstEncoder};

/// The size that a buffer starts with. tonic's default of 8 KiB is allocated twice for each call
/// of a client, and kept for as long as a stream is open.
const INITIAL_BUFFER_BYTES: usize = 256;
/// A stream sends its encoded messages once this many bytes are ready, even if more could follow.
const FLUSH_BYTES: usize = 32 << 10;

/// prost's codec with smaller buffers. `build.rs` makes the generated code use it.
pub(crate) struct Codec<Sent, Received>(PhantomData<(Sent, Received)>);

impl<Sent, Received> Default for Codec<Sent, Received> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Sent, Received> tonic::codec::Codec for Codec<Sent, Received>
where
    Sent: Message + Send + 'static,
    Received: Message + Default + Send + 'static,
{
    type Encode = Sent;
    type Decode = Received;
    type Encoder = ProstEncoder<Sent>;
    type Decoder = ProstDecoder<Received>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstCodec::<Sent, Received>::raw_encoder(buffer_settings())
    }

    fn decoder(&mut self) -> Self::Decoder {
        ProstCodec::<Sent, Received>::raw_decoder(buffer_settings())
    }
}

fn buffer_settings() -> BufferSettings {
    BufferSettings::new(INITIAL_BUFFER_BYTES, FLUSH_BYTES)
}
