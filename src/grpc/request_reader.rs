//! Reads a request's body. Every limit on its size, and on its time to arrive, is here.

use std::{io::Read, time::Duration};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use http_body_util::{BodyExt, Full};
use hyper::{HeaderMap, body::Body as _, header::CONTENT_ENCODING};
use prost::encoding::{DecodeContext, WireType, decode_key, skip_field};
use prost_reflect::MethodDescriptor;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};
use tonic::{Code, Status, body::Body};

use super::{
    framing::{PREFIX_BYTES, Prefix, frame_message, split_prefix},
    methods::Method,
    router::{Request, Response, code_of},
};
use crate::{
    engine::InvalidField,
    fairness::ActiveCall,
    service::{Cause, Error},
};

const MAX_REQUEST_BYTES: usize = 4 << 20;
/// The limit without the API key.
pub(super) const MAX_SMALL_REQUEST_BYTES: usize = 16 << 10;
/// Players, labels, cells and the like in one request: above a full batch of games with 16 players
/// and 8 labels each. Decoded, two bytes can take a hundred.
pub(crate) const MAX_REQUEST_ITEMS: usize = 125_000;
/// For the key's requests that are still arriving, which no queue counts yet.
const BUFFER_BUDGET_BYTES: usize = 80 << 20;
/// The part of that room which large requests leave to small ones.
const RESERVED_FOR_SMALL_BYTES: usize = 16 << 20;

pub(super) struct RequestReader {
    buffer_budget: Semaphore,
    timeout: Duration,
}

#[derive(Clone, Copy)]
pub(crate) struct BodyFormat {
    /// The message has a prefix, as in gRPC. Or else it is the whole body.
    pub is_framed: bool,
    /// What turns it into protobuf, unless it is that already.
    pub transcode: Option<Transcode>,
}

type Transcode = fn(&MethodDescriptor, &HeaderMap, &[u8]) -> Result<Vec<u8>, Status>;

impl BodyFormat {
    pub(super) const GRPC: Self = Self { is_framed: true, transcode: None };
}

impl RequestReader {
    pub fn new(timeout: Duration) -> Self {
        Self { buffer_budget: Semaphore::new(BUFFER_BUDGET_BYTES), timeout }
    }

    /// Leaves the request with one whole gRPC message for its body, unpacked.
    pub async fn read(
        &self,
        method: &Method,
        request: &mut Request,
        encoding: BodyFormat,
        call: &ActiveCall,
    ) -> Result<(), Status> {
        let limit = max_request_bytes(call);
        let mut bytes = self.receive(request.body_mut(), encoding, call).await?;
        let headers = request.headers_mut();
        if !encoding.is_framed {
            if is_gzip_content(headers)? {
                bytes = decompress(&bytes, limit)?;
            }
            bytes = frame_message(0, &bytes);
        } else if let Some((Prefix { flags: 1, .. }, compressed)) = split_prefix(&bytes)
            && headers.get("grpc-encoding").is_some_and(|name| name == "gzip")
        {
            bytes = frame_message(0, &decompress(compressed, limit)?);
        }
        if let Some(transcode) = encoding.transcode {
            bytes = frame_message(
                0,
                &transcode(&method.descriptor, headers, uncompressed_message(&bytes)?)?,
            );
            headers.clear();
        }
        if bytes.len() > MAX_REQUEST_ITEMS
            && count_items(&bytes[PREFIX_BYTES..], 2) > MAX_REQUEST_ITEMS
        {
            return Err(invalid_request(
                "cannot be read: it has far more items or players than the limits allow",
            ));
        }
        call.set_buffered_bytes(bytes.capacity());
        *request.body_mut() = full_body(bytes);
        Ok(())
    }

    /// Leaves a gRPC request with its one message in memory, as it was sent.
    pub async fn buffer(&self, request: &mut Request, call: &ActiveCall) -> Result<(), Status> {
        *request.body_mut() =
            full_body(self.receive(request.body_mut(), BodyFormat::GRPC, call).await?);
        Ok(())
    }

    async fn receive(
        &self,
        body: &mut Body,
        encoding: BodyFormat,
        call: &ActiveCall,
    ) -> Result<Vec<u8>, Status> {
        let late = |_| Error::from(Cause::Overloaded("the request took too long to arrive"));
        timeout(self.timeout, self.receive_within_limits(body, encoding, call))
            .await
            .map_err(late)?
    }

    /// Goes by the announced length where there is one, so that it refuses before the rest comes.
    async fn receive_within_limits(
        &self,
        body: &mut Body,
        encoding: BodyFormat,
        call: &ActiveCall,
    ) -> Result<Vec<u8>, Status> {
        let limit = max_request_bytes(call);
        let content_length = body.size_hint().exact().and_then(|bytes| bytes.try_into().ok());
        let mut bytes = Vec::new();
        let mut buffer_budget = None;
        loop {
            let (received, announced) = match (encoding.is_framed, split_prefix(&bytes)) {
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
            let is_partial = received > 0 && received < size;
            if call.has_key()
                && buffer_budget.is_none()
                && (is_partial || size > MAX_SMALL_REQUEST_BYTES)
            {
                buffer_budget = Some(self.reserve_buffer(announced.unwrap_or(limit))?);
            }
            match body.frame().await {
                None => return Ok(bytes),
                Some(Ok(frame)) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
                Some(Err(status)) if status.code() == Code::Cancelled => return Err(status),
                Some(Err(_)) => return Err(invalid_request("did not arrive whole")),
            }
        }
    }

    fn reserve_buffer(&self, bytes: usize) -> Result<SemaphorePermit<'_>, Error> {
        let reserved = if bytes > MAX_SMALL_REQUEST_BYTES { RESERVED_FOR_SMALL_BYTES } else { 0 };
        let taken = self.buffer_budget.try_acquire_many(bytes as u32).ok();
        let taken = taken.filter(|_| self.buffer_budget.available_permits() >= reserved);
        Ok(taken.ok_or(Cause::Overloaded("too many requests are still arriving"))?)
    }
}

fn max_request_bytes(call: &ActiveCall) -> usize {
    if call.has_key() { MAX_REQUEST_BYTES } else { MAX_SMALL_REQUEST_BYTES }
}

fn full_body(bytes: Vec<u8>) -> Body {
    Body::new(Full::new(Bytes::from(bytes)))
}

/// Handlers give every error its details. One without comes from decoding the request.
pub(super) fn explain_undecodable(response: Response) -> Response {
    let headers = response.headers();
    if code_of(&response) != Code::Internal || headers.contains_key(Status::GRPC_STATUS_DETAILS) {
        return response;
    }
    let status = Status::from_header_map(headers);
    invalid_request(format!("cannot be read: {}", status.as_ref().map_or("", Status::message)))
        .into_http()
}

fn is_gzip_content(headers: &HeaderMap) -> Result<bool, Error> {
    let name = headers.get(CONTENT_ENCODING).map(|name| name.as_bytes().to_ascii_lowercase());
    match name.as_deref() {
        None | Some(b"identity") => Ok(false),
        Some(b"gzip") => Ok(true),
        Some(_) => Err(InvalidField::new("Content-Encoding", "must be gzip, or left out").into()),
    }
}

fn decompress(compressed: &[u8], limit: usize) -> Result<Vec<u8>, Status> {
    let mut bytes = Vec::new();
    let read = MultiGzDecoder::new(compressed).take(limit as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|_| invalid_request("is not gzip, as its headers say"))? > limit {
        return Err(invalid_request(format!(
            "is larger, once unpacked, than {}",
            describe_limit(limit)
        )));
    }
    Ok(bytes)
}

fn uncompressed_message(frame: &[u8]) -> Result<&[u8], Status> {
    match split_prefix(frame) {
        Some((Prefix { flags: 0, length }, message)) if length == message.len() => Ok(message),
        _ => Err(invalid_request(
            "cannot be read: it must be one whole message, plain or packed with gzip",
        )),
    }
}

/// Counts nested messages and strings, this many levels down. Bad bytes are left to the decoder.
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

fn invalid_request(problem: impl Into<String>) -> Status {
    Error::from(InvalidField::new("request", problem)).into()
}
