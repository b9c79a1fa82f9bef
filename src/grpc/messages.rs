//! Decodes a request's message for its handler, and encodes the handler's replies.
//!
//! tonic's generated server would do both, but it reads every request as a stream, though the whole
//! message is in memory by now.

use std::{convert::Infallible, mem};

use bytes::Bytes;
use futures_util::{Stream, stream};
use http_body_util::StreamBody;
use hyper::{
    HeaderMap, Request, Response,
    body::Frame,
    header::{CONTENT_TYPE, HeaderValue},
};
use prost::Message;
use tonic::{
    Status,
    body::Body,
    codec::{Codec as _, EncodeBody, SingleMessageCompressionOverride},
    metadata::{GRPC_CONTENT_TYPE, MetadataMap},
};

use super::{framing::encode_frame, request_reader::invalid_request};
use crate::proto::Codec;

/// `message` is the request's body, as protobuf.
pub(super) fn decode<T: Message + Default>(
    request: &mut Request<Body>,
    message: Vec<u8>,
) -> Result<tonic::Request<T>, Status> {
    let unreadable = |error| invalid_request(format!("cannot be read: {error}"));
    let message = T::decode(&message[..]).map_err(unreadable)?;
    let metadata = MetadataMap::from_headers(mem::take(request.headers_mut()));
    Ok(tonic::Request::from_parts(metadata, mem::take(request.extensions_mut()), message))
}

/// The response with one message.
pub(super) fn unary<T: Message>(reply: tonic::Response<T>) -> Response<Body> {
    let (metadata, message, _) = reply.into_parts();
    let mut trailers = HeaderMap::with_capacity(1);
    trailers.insert(Status::GRPC_STATUS, HeaderValue::from_static("0"));
    let frames = [Frame::data(Bytes::from(encode_frame(&message))), Frame::trailers(trailers)];
    response(metadata, Body::new(StreamBody::new(stream::iter(frames.map(Ok::<_, Infallible>)))))
}

/// The response with a stream of messages.
pub(super) fn streaming<T: Message + 'static>(
    reply: tonic::Response<impl Stream<Item = Result<T, Status>> + Send + 'static>,
) -> Response<Body> {
    let (metadata, messages, _) = reply.into_parts();
    let encoder = Codec::<T, ()>::default().encoder();
    let compression = SingleMessageCompressionOverride::Disable;
    let body = EncodeBody::new_server(encoder, messages, None, compression, None);
    response(metadata, Body::new(body))
}

fn response(metadata: MetadataMap, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    *response.headers_mut() = metadata.into_headers();
    // Without this, the first header would make room for six.
    response.headers_mut().reserve(1);
    response.headers_mut().insert(CONTENT_TYPE, GRPC_CONTENT_TYPE);
    response
}
