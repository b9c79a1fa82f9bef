//! gRPC-Web, for generated browser clients. Each call goes through the router like any other.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::Request,
    http::{HeaderMap, HeaderValue, header::CONTENT_TYPE},
    response::Response,
};
use tonic_web::GrpcWebLayer;
use tower::{Layer, ServiceExt, service_fn};

use crate::grpc::{self, CallContext};

pub(super) fn is_grpc_web(headers: &HeaderMap) -> bool {
    let suffix = headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.as_bytes().strip_prefix(b"application/grpc-web"));
    matches!(suffix, Some(b"" | b"+proto" | b"-text" | b"-text+proto"))
}

/// Answers a gRPC-Web call, which tonic's layer translates to gRPC and back.
pub(super) async fn call(
    router: Arc<grpc::Router>,
    request: Request,
    context: CallContext,
) -> Response {
    let inner = service_fn(|request| router.route_grpc(request, context.clone()));
    let Ok(mut response) = GrpcWebLayer::new().layer(inner).oneshot(request).await;
    // nginx would hold a stream's messages back otherwise.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response.map(Body::new)
}
