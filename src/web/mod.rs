//! All HTTP that is not plain gRPC: JSON, Connect, gRPC-Web, the page, health and metrics.
//! Knows no SQL, and no rules of play.

mod connect;
mod content_type;
mod cross_site;
mod error;
mod gateway;
mod grpc_web;
mod json_request;
mod page;
mod probes;
mod qr_code;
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
pub(crate) use cross_site::{CrossSitePolicy, parse_host, parse_origin};
pub(crate) use probes::ServiceCell;

use self::cross_site::IpHosts;
use crate::grpc::{self, CallContext};

/// The port that serves `/metrics`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MetricsPort {
    Main,
    /// The port of `--metrics-listen`.
    Separate,
}

/// What the main port serves beside the API, and how.
pub(crate) struct MainPortOptions {
    pub has_page: bool,
    pub metrics_port: MetricsPort,
    /// How often a quiet stream of server-sent events gets a comment.
    pub keepalive: Duration,
}

/// The routes of the main port.
pub(crate) fn routes(
    service: ServiceCell,
    router: Arc<grpc::Router>,
    guard: &CrossSitePolicy,
    listen_address: IpAddr,
    MainPortOptions { has_page, metrics_port, keepalive }: MainPortOptions,
) -> Router {
    let page = if has_page {
        page::routes().merge(qr_code::routes(router.clone()))
    } else {
        page::not_found()
    };
    let call_rpc = async move |Extension(context): Extension<CallContext>, request: Request| {
        if grpc_web::is_grpc_web(request.headers()) {
            grpc_web::call(router, request, context).await
        } else {
            gateway::call(router, request, context, keepalive).await
        }
    };
    let mut routes = Router::new().route("/{service}/{method}", post(call_rpc)).merge(page);
    if metrics_port == MetricsPort::Main {
        routes = routes.merge(probes::metrics(service.clone()));
    }
    let routes = guard.apply(routes, listen_address, IpHosts::LoopbackOnly);
    // Health skips the check of `Host`: a probe names the pod by its address, and learns no secret.
    let health = guard.apply_cors(probes::health(service));
    routes.merge(health).layer(map_response(add_date))
}

/// The routes of the port of `--metrics-listen`.
pub(crate) fn metrics_routes(
    service: ServiceCell,
    guard: &CrossSitePolicy,
    listen_address: IpAddr,
) -> Router {
    let metrics = guard.apply(probes::metrics(service.clone()), listen_address, IpHosts::Any);
    metrics.merge(probes::health(service))
}

/// The routes of the main port while a replica waits to migrate. A gRPC client takes a 503 with no
/// body for `UNAVAILABLE`, and tries again.
pub(crate) fn waiting_routes() -> Router {
    probes::health(ServiceCell::default()).fallback(StatusCode::SERVICE_UNAVAILABLE)
}

/// Adds the `Date` header, by which the page sets its clock. hyper's own is turned off for HTTP/2,
/// where every gRPC call would pay for it.
async fn add_date(mut response: Response) -> Response {
    if let Ok(date) = HeaderValue::try_from(httpdate::fmt_http_date(SystemTime::now())) {
        response.headers_mut().insert(DATE, date);
    }
    response
}
