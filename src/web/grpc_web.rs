//! gRPC-Web, for generated browser clients. Each call goes through the router like any other.

use std::{iter, sync::Arc};

use axum::{
    body::{Body, Bytes},
    extract::Request,
    http::{HeaderMap, HeaderValue, header::CONTENT_TYPE},
    response::Response,
};
use futures_util::{TryStreamExt, stream};
use tonic_web::GrpcWebLayer;
use tower::{Layer, ServiceExt, service_fn};

use crate::grpc::{self, CallContext};

pub(super) fn is_grpc_web(headers: &HeaderMap) -> bool {
    matches!(type_suffix(headers), Some(b"" | b"+proto")) || is_base64(headers)
}

/// Answers a gRPC-Web call, which tonic's layer translates to gRPC and back.
pub(super) async fn call(
    router: Arc<grpc::Router>,
    mut request: Request,
    context: CallContext,
) -> Response {
    if is_base64(request.headers()) {
        request = request.map(split_at_padding);
    }
    let inner = service_fn(|request| router.route_grpc(request, context.clone()));
    let Ok(mut response) = GrpcWebLayer::new().layer(inner).oneshot(request).await;
    // nginx would hold a stream's messages back otherwise.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response.map(Body::new)
}

fn is_base64(headers: &HeaderMap) -> bool {
    matches!(type_suffix(headers), Some(b"-text" | b"-text+proto"))
}

fn type_suffix(headers: &HeaderMap) -> Option<&[u8]> {
    headers.get(CONTENT_TYPE)?.as_bytes().strip_prefix(b"application/grpc-web")
}

/// Ends a frame of the body at each `=`. A client may pad each piece that it sends, and tonic's
/// layer can decode a frame only if its padding is at the end.
fn split_at_padding(body: Body) -> Body {
    let pieces = |mut rest: Bytes| {
        stream::iter(iter::from_fn(move || {
            let length = rest.split_inclusive(|&byte| byte == b'=').next()?.len();
            Some(Ok::<_, axum::Error>(rest.split_to(length)))
        }))
    };
    Body::from_stream(body.into_data_stream().map_ok(pieces).try_flatten())
}
