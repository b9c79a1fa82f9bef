//! Everything on the port that is not plain gRPC.

mod connect;
mod content_type;
mod cross_site;
mod gateway;
mod grpc_web;
mod json_request;
mod page;
mod probes;
mod reply;
mod reply_messages;
mod sse;

use std::{
    net::IpAddr,
    sync::Arc,
    time::{Duration, SystemTime},
};

use axum::{
    Extension, Router,
    extract::Request,
    http::{HeaderValue, StatusCode, header::DATE},
    middleware::map_response,
    response::Response,
    routing::post,
};
pub(crate) use cross_site::{Guard, parse_host, parse_origin};
pub(crate) use probes::ServiceCell;

use crate::grpc::{self, CallContext};

/// The main port. A quiet stream gets a comment after each `keepalive`.
pub(crate) fn routes(
    service: ServiceCell,
    router: Arc<grpc::Router>,
    guard: &Guard,
    listener: IpAddr,
    has_metrics: bool,
    keepalive: Duration,
) -> Router {
    let call = async move |Extension(context): Extension<CallContext>, request: Request| {
        if grpc_web::is_grpc_web(request.headers()) {
            grpc_web::call(router, request, context).await
        } else {
            gateway::call(router, request, context, keepalive).await
        }
    };
    let mut routes = page::routes().route("/{service}/{method}", post(call));
    if has_metrics {
        routes = routes.merge(probes::metrics(service.clone()));
    }
    // A probe names the pod by its address, and learns nothing that is secret.
    (guard.apply(routes, listener, false).merge(guard.apply_cors(probes::health(service))))
        .layer(map_response(add_date))
}

/// The port of `--metrics-listen`.
pub(crate) fn metrics_routes(service: ServiceCell, guard: &Guard, listener: IpAddr) -> Router {
    guard.apply(probes::metrics(service.clone()), listener, true).merge(probes::health(service))
}

/// The main port of a replica that waits to migrate. A gRPC client takes a 503 with no body for
/// `UNAVAILABLE`, and tries again.
pub(crate) fn waiting_routes() -> Router {
    probes::health(ServiceCell::default()).fallback(StatusCode::SERVICE_UNAVAILABLE)
}

/// The page sets its clock by this. hyper's own is off for HTTP/2, where gRPC would pay for it.
async fn add_date(mut response: Response) -> Response {
    if let Ok(date) = HeaderValue::try_from(httpdate::fmt_http_date(SystemTime::now())) {
        response.headers_mut().insert(DATE, date);
    }
    response
}
