//! Everything on the port that is not gRPC.

mod guard;
mod json;
mod page;
mod reply;
mod sse;

use std::{net::IpAddr, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
pub(crate) use guard::{Guard, parse_host, parse_origin};

use crate::{
    grpc,
    service::{Health, Service},
};

/// A quiet stream gets a comment after each `keepalive`.
pub(crate) fn routes(
    service: Service,
    router: Arc<grpc::Router>,
    guard: Guard,
    is_keyless: bool,
    listener: IpAddr,
    keepalive: Duration,
) -> Router {
    let routes = Router::new()
        .route("/healthz", get(health))
        .route("/metrics", get(metrics))
        .with_state(service)
        .merge(page::routes())
        .merge(json::routes(router, keepalive));
    guard.protect(routes, is_keyless, listener)
}

async fn health(State(service): State<Service>) -> impl IntoResponse {
    match *service.health().borrow() {
        Health::Serving => (StatusCode::OK, "serving\n"),
        Health::Starting => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
        Health::StorageFailed => (StatusCode::SERVICE_UNAVAILABLE, "storage unavailable\n"),
        Health::Draining => (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n"),
    }
}

async fn metrics(State(service): State<Service>) -> impl IntoResponse {
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(CONTENT_TYPE, format)], service.render_metrics())
}
