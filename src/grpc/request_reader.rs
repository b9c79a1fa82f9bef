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
    framing::{PREFIX_BYTES, Prefix, framed, split_prefix},
    methods::Method,
    router::{Request, Response, code_of},
};
use crate::{
    engine::InvalidField,
    fairness::Call,
    service::{Cause, Error},
};

const MAX_REQUEST_BYTES: usize = 4 << 20;
/// The limit without the API key.
pub(super) const SMALL_REQUEST_BYTES: usize = 16 << 10;
/// Players, labels, cells and the like in one request: above a full batch of games with 16 players
/// and 8 labels each. Decoded, two bytes can take a hundred.
pub(crate) const MAX_PARTS: usize = 125_000;
/// For the key's requests that are still arriving, which no queue counts yet.
const ROOM_BYTES: usize = 80 << 20;
/// The part of that room which large requests leave to small ones.
const SMALL_ROOM_BYTES: usize = 16 << 20;

pub(super) struct Intake {
    room: Semaphore,
    timeout: Duration,
}

#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    /// The message has a prefix, as in gRPC. Or else it is the whole body.
    pub is_framed: bool,
    /// What turns it into protobuf, unless it is that already.
    pub transcode: Option<Transcode>,
}

type Transcode = fn(&MethodDescriptor, &HeaderMap, &[u8]) -> Result<Vec<u8>, Status>;

impl Encoding {
    pub(super) const GRPC: Self = Self { is_framed: true, transcode: None };
}

impl Intake {
    pub fn new(timeout: Duration) -> Self {
        Self { room: Semaphore::new(ROOM_BYTES), timeout }
    }

    /// Leaves the request with one whole gRPC message for its body, unpacked.
    pub async fn read(
        &self,
        method: &Method,
        request: &mut Request,
        encoding: Encoding,
        call: &Call,
    ) -> Result<(), Status> {
        let limit = limit_for(call);
        let mut bytes = self.receive(request.body_mut(), encoding, call).await?;
        let headers = request.headers_mut();
        if !encoding.is_framed {
            if is_gzip_content(headers)? {
                bytes = unzip(&bytes, limit)?;
            }
            bytes = framed(0, &bytes);
        } else if let Some((Prefix { flags: 1, .. }, packed)) = split_prefix(&bytes)
            && headers.get("grpc-encoding").is_some_and(|name| name == "gzip")
        {
            bytes = framed(0, &unzip(packed, limit)?);
        }
        if let Some(transcode) = encoding.transcode {
            bytes = framed(0, &transcode(&method.descriptor, headers, plain_message(&bytes)?)?);
            headers.clear();
        }
        if bytes.len() > MAX_PARTS && count_parts(&bytes[PREFIX_BYTES..], 2) > MAX_PARTS {
            return Err(invalid(
                "cannot be read: it has far more items or players than the limits allow",
            ));
        }
        call.hold(bytes.capacity());
        *request.body_mut() = whole(bytes);
        Ok(())
    }

    /// Leaves a gRPC request with its one message in memory, as it was sent.
    pub async fn buffer(&self, request: &mut Request, call: &Call) -> Result<(), Status> {
        *request.body_mut() = whole(self.receive(request.body_mut(), Encoding::GRPC, call).await?);
        Ok(())
    }

    async fn receive(
        &self,
        body: &mut Body,
        encoding: Encoding,
        call: &Call,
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
        encoding: Encoding,
        call: &Call,
    ) -> Result<Vec<u8>, Status> {
        let limit = limit_for(call);
        let content_length = body.size_hint().exact().and_then(|bytes| bytes.try_into().ok());
        let mut bytes = Vec::new();
        let mut room = None;
        loop {
            let (received, announced) = match (encoding.is_framed, split_prefix(&bytes)) {
                (false, _) => (bytes.len(), content_length),
                (true, None) => (0, None),
                (true, Some((prefix, message))) => (message.len(), Some(prefix.length)),
            };
            let size = announced.unwrap_or(received);
            if size > limit {
                return Err(invalid(format!("is larger than {}", in_words(limit))));
            }
            if received > size {
                return Err(invalid("cannot be read: it goes on after its one message"));
            }
            call.hold(bytes.capacity());
            let is_partial = received > 0 && received < size;
            if call.has_key() && room.is_none() && (is_partial || size > SMALL_REQUEST_BYTES) {
                room = Some(self.take_room(announced.unwrap_or(limit))?);
            }
            match body.frame().await {
                None => return Ok(bytes),
                Some(Ok(frame)) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
                Some(Err(status)) if status.code() == Code::Cancelled => return Err(status),
                Some(Err(_)) => return Err(invalid("did not arrive whole")),
            }
        }
    }

    fn take_room(&self, bytes: usize) -> Result<SemaphorePermit<'_>, Error> {
        let reserved = if bytes > SMALL_REQUEST_BYTES { SMALL_ROOM_BYTES } else { 0 };
        let taken = self.room.try_acquire_many(bytes as u32).ok();
        let taken = taken.filter(|_| self.room.available_permits() >= reserved);
        Ok(taken.ok_or(Cause::Overloaded("too many requests are still arriving"))?)
    }
}

fn limit_for(call: &Call) -> usize {
    if call.has_key() { MAX_REQUEST_BYTES } else { SMALL_REQUEST_BYTES }
}

fn whole(bytes: Vec<u8>) -> Body {
    Body::new(Full::new(Bytes::from(bytes)))
}

/// Handlers give every error its details. One without comes from decoding the request.
pub(super) fn explain_undecodable(response: Response) -> Response {
    let headers = response.headers();
    if code_of(&response) != Code::Internal || headers.contains_key(Status::GRPC_STATUS_DETAILS) {
        return response;
    }
    let status = Status::from_header_map(headers);
    invalid(format!("cannot be read: {}", status.as_ref().map_or("", Status::message))).into_http()
}

fn is_gzip_content(headers: &HeaderMap) -> Result<bool, Error> {
    let name = headers.get(CONTENT_ENCODING).map(|name| name.as_bytes().to_ascii_lowercase());
    match name.as_deref() {
        None | Some(b"identity") => Ok(false),
        Some(b"gzip") => Ok(true),
        Some(_) => Err(InvalidField::new("Content-Encoding", "must be gzip, or left out").into()),
    }
}

fn unzip(packed: &[u8], limit: usize) -> Result<Vec<u8>, Status> {
    let mut bytes = Vec::new();
    let read = MultiGzDecoder::new(packed).take(limit as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(|_| invalid("is not gzip, as its headers say"))? > limit {
        return Err(invalid(format!("is larger, once unpacked, than {}", in_words(limit))));
    }
    Ok(bytes)
}

fn plain_message(frame: &[u8]) -> Result<&[u8], Status> {
    match split_prefix(frame) {
        Some((Prefix { flags: 0, length }, message)) if length == message.len() => Ok(message),
        _ => {
            Err(invalid("cannot be read: it must be one whole message, plain or packed with gzip"))
        }
    }
}

/// Counts nested messages and strings, this many levels down. Bad bytes are left to the decoder.
fn count_parts(mut bytes: &[u8], levels: u8) -> usize {
    let mut count = 0;
    while levels > 0
        && count <= MAX_PARTS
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

fn in_words(limit: usize) -> &'static str {
    if limit == SMALL_REQUEST_BYTES {
        "the limit of 16 KiB for a token, health and reflection"
    } else {
        "the limit of 4 MiB"
    }
}

fn invalid(problem: impl Into<String>) -> Status {
    Error::from(InvalidField::new("request", problem)).into()
}
