//! Reads a request's body. Every limit on its size, and on its time to arrive, is here.

use std::{io::Read, time::Duration};

use flate2::read::MultiGzDecoder;
use http_body_util::BodyExt;
use hyper::{
    HeaderMap, Request,
    body::Body as _,
    header::{CONTENT_ENCODING, HeaderName, HeaderValue},
};
use prost::encoding::{DecodeContext, WireType, decode_key, skip_field};
use prost_reflect::MethodDescriptor;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::sleep,
};
use tonic::{Code, Status, body::Body, metadata::MetadataValue};

use super::framing::{COMPRESSED, PREFIX_BYTES, UNCOMPRESSED, split_prefix};
use crate::{
    engine::InvalidField,
    fairness::ActiveCall,
    service::{Error, ErrorKind},
};

/// The size limit of a request with the API key.
const MAX_REQUEST_BYTES: usize = 4 << 20;
/// The size limit of a request without the API key.
pub(super) const MAX_SMALL_REQUEST_BYTES: usize = 16 << 10;
/// The limit on nested messages and strings in a request, such as players, labels and cells. An
/// item of two bytes can take a hundred once it is decoded, so the size limit alone does not bound
/// memory. A full batch of games, with 16 players and 8 labels each, stays below this.
pub(crate) const MAX_REQUEST_ITEMS: usize = 125_000;
/// The memory for all of the key's requests that are still arriving, which no queue counts yet.
const BUFFER_BUDGET_BYTES: usize = 80 << 20;
/// The part of the buffer budget that only small requests may use.
const RESERVED_FOR_SMALL_BYTES: usize = 16 << 20;

const GRPC_ENCODING: HeaderName = HeaderName::from_static("grpc-encoding");

/// Reads each request into memory before it is decoded, so that its limits can be enforced.
pub(super) struct RequestReader {
    /// One permit for each byte of [`BUFFER_BUDGET_BYTES`].
    buffer_budget: Semaphore,
    /// How long a body may take to arrive.
    timeout: Duration,
}

/// How a request's body holds its message.
#[derive(Clone, Copy)]
pub(crate) struct BodyFormat {
    /// Whether the message has a length prefix, as in gRPC. If not, it is the whole body.
    pub is_framed: bool,
    /// `None` if the message is protobuf already.
    pub transcode: Option<Transcode>,
}

/// Turns a request message of another format, such as JSON, into protobuf.
type Transcode = fn(&MethodDescriptor, &HeaderMap, &[u8]) -> Result<Vec<u8>, Status>;

impl BodyFormat {
    pub(super) const GRPC: Self = Self { is_framed: true, transcode: None };
}

impl RequestReader {
    pub fn new(timeout: Duration) -> Self {
        Self { buffer_budget: Semaphore::new(BUFFER_BUDGET_BYTES), timeout }
    }

    /// Reads the body of a call, in any format, and returns its message as protobuf.
    pub async fn read_protobuf(
        &self,
        method: &MethodDescriptor,
        request: &mut Request<Body>,
        format: BodyFormat,
        call: &ActiveCall,
    ) -> Result<Vec<u8>, Status> {
        let mut message = self.read_message(request, format, call).await?;
        if let Some(transcode) = format.transcode {
            message = transcode(method, request.headers(), &message)?;
        }
        check_item_count(&message)?;
        call.set_buffered_bytes(message.capacity());
        Ok(message)
    }

    /// Reads a body's one message, without its prefix and uncompressed.
    async fn read_message(
        &self,
        request: &mut Request<Body>,
        format: BodyFormat,
        call: &ActiveCall,
    ) -> Result<Vec<u8>, Status> {
        let mut bytes = self.receive(request.body_mut(), format, call).await?;
        let is_gzip = if format.is_framed {
            remove_prefix(&mut bytes, request.headers())?
        } else {
            is_gzip_content(request.headers())?
        };
        // Clients mark an empty message as compressed, and send no gzip header for it.
        if is_gzip && !bytes.is_empty() {
            return decompress(&bytes, max_request_bytes(call));
        }
        Ok(bytes)
    }

    /// Collects a body's bytes, within the limits on its time and size.
    async fn receive(
        &self,
        body: &mut Body,
        format: BodyFormat,
        call: &ActiveCall,
    ) -> Result<Vec<u8>, Status> {
        tokio::select! {
            biased;
            received = self.receive_within_size(body, format, call) => received,
            // In a block, the timer is made only if the body has to be waited for.
            () = async { sleep(self.timeout).await } => {
                Err(Error::from(ErrorKind::Overloaded("the request took too long to arrive")).into())
            }
        }
    }

    /// Collects a body's bytes. If it announces a length that is too large, it is refused at once.
    async fn receive_within_size(
        &self,
        body: &mut Body,
        format: BodyFormat,
        call: &ActiveCall,
    ) -> Result<Vec<u8>, Status> {
        let limit = max_request_bytes(call);
        let content_length = body.size_hint().exact().and_then(|bytes| bytes.try_into().ok());
        let mut bytes = Vec::new();
        let mut reservation = None;
        loop {
            let (received, announced) = match (format.is_framed, split_prefix(&bytes)) {
                (false, _) => (bytes.len(), content_length),
                (true, None) => (0, None),
                (true, Some((prefix, message))) => (message.len(), Some(prefix.length)),
            };
            let size = announced.unwrap_or(received);
            if size > limit {
                return Err(invalid_request(format!("is larger than {}", describe_limit(limit))));
            }
            if received > size {
                return Err(invalid_request("cannot be read: it goes on after its one message"));
            }
            call.set_buffered_bytes(bytes.capacity());
            // `fairness` counts every caller's buffers but the key's, so those are counted here.
            let is_partial = received > 0 && received < size;
            let is_large = size > MAX_SMALL_REQUEST_BYTES;
            if call.has_key() && reservation.is_none() && (is_partial || is_large) {
                reservation = Some(self.reserve_buffer(announced.unwrap_or(limit))?);
            }
            match body.frame().await {
                None => return Ok(bytes),
                Some(Ok(frame)) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
                Some(Err(status)) if status.code() == Code::Cancelled => return Err(status),
                Some(Err(_)) => return Err(invalid_request("did not arrive whole")),
            }
        }
    }

    /// Takes bytes from the buffer budget, or refuses the request. It never waits.
    fn reserve_buffer(&self, bytes: usize) -> Result<SemaphorePermit<'_>, Error> {
        let must_stay_free =
            if bytes > MAX_SMALL_REQUEST_BYTES { RESERVED_FOR_SMALL_BYTES } else { 0 };
        match self.buffer_budget.try_acquire_many(bytes as u32) {
            Ok(permit) if self.buffer_budget.available_permits() >= must_stay_free => Ok(permit),
            _ => Err(ErrorKind::Overloaded("too many requests are still arriving").into()),
        }
    }
}

fn max_request_bytes(call: &ActiveCall) -> usize {
    if call.has_key() { MAX_REQUEST_BYTES } else { MAX_SMALL_REQUEST_BYTES }
}

/// Takes the prefix off a frame, which must hold one whole message. Returns whether that is gzip.
fn remove_prefix(frame: &mut Vec<u8>, headers: &HeaderMap) -> Result<bool, Status> {
    let may_be_gzip = allows_gzip_messages(headers)?;
    let whole = split_prefix(frame).filter(|(prefix, message)| prefix.length == message.len());
    let is_gzip = match whole.map(|(prefix, _)| prefix.flags) {
        Some(UNCOMPRESSED) => false,
        Some(COMPRESSED) if may_be_gzip => true,
        _ => {
            let problem = "cannot be read: it must be one whole message, plain or packed with gzip";
            return Err(invalid_request(problem));
        }
    };
    frame.drain(..PREFIX_BYTES);
    Ok(is_gzip)
}

/// Reads `grpc-encoding`. gRPC prescribes the code and the header that refuse an unknown one.
fn allows_gzip_messages(headers: &HeaderMap) -> Result<bool, Status> {
    match headers.get(GRPC_ENCODING).map(HeaderValue::as_bytes) {
        None | Some(b"identity") => Ok(false),
        Some(b"gzip") => Ok(true),
        Some(_) => {
            let mut status = Status::unimplemented("grpc-encoding must be gzip, or left out");
            let accepted = MetadataValue::from_static("gzip,identity");
            status.metadata_mut().insert("grpc-accept-encoding", accepted);
            Err(status)
        }
    }
}

fn is_gzip_content(headers: &HeaderMap) -> Result<bool, Error> {
    let name = headers.get(CONTENT_ENCODING).map(|name| name.as_bytes().to_ascii_lowercase());
    match name.as_deref() {
        None | Some(b"identity") => Ok(false),
        Some(b"gzip") => Ok(true),
        Some(_) => Err(InvalidField::new("Content-Encoding", "must be gzip, or left out").into()),
    }
}

/// Decompresses gzip, and stops as soon as the output passes the limit.
fn decompress(compressed: &[u8], limit: usize) -> Result<Vec<u8>, Status> {
    let mut bytes = Vec::new();
    let mut decoder = MultiGzDecoder::new(compressed).take(limit as u64 + 1);
    decoder
        .read_to_end(&mut bytes)
        .map_err(|_| invalid_request("is not gzip, as its headers say"))?;
    if bytes.len() > limit {
        let problem = format!("is larger, once unpacked, than {}", describe_limit(limit));
        return Err(invalid_request(problem));
    }
    Ok(bytes)
}

/// Enforces [`MAX_REQUEST_ITEMS`] on a message, before it is decoded.
fn check_item_count(message: &[u8]) -> Result<(), Status> {
    // Each item takes at least a byte, so a short request needs no count.
    if message.len() > MAX_REQUEST_ITEMS && count_items(message, 2) > MAX_REQUEST_ITEMS {
        let problem = "cannot be read: it has far more items or players than the limits allow";
        return Err(invalid_request(problem));
    }
    Ok(())
}

/// Counts nested messages and strings, `depth` levels down. Bad bytes are left for the decoder.
fn count_items(mut bytes: &[u8], depth: u8) -> usize {
    let mut count = 0;
    while depth > 0
        && count <= MAX_REQUEST_ITEMS
        && let Ok((tag, wire_type)) = decode_key(&mut bytes)
    {
        if wire_type == WireType::LengthDelimited {
            let length = prost::decode_length_delimiter(&mut bytes).unwrap_or(usize::MAX);
            let Some(item) = bytes.split_off(..length) else { break };
            count += 1 + count_items(item, depth - 1);
        } else if skip_field(wire_type, tag, &mut bytes, DecodeContext::default()).is_err() {
            break;
        }
    }
    count
}

fn describe_limit(limit: usize) -> &'static str {
    if limit == MAX_SMALL_REQUEST_BYTES {
        "the limit of 16 KiB for a token, health and reflection"
    } else {
        "the limit of 4 MiB"
    }
}

pub(super) fn invalid_request(problem: impl Into<String>) -> Status {
    Error::from(InvalidField::new("request", problem)).into()
}
