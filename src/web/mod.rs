//! Everything on the port that is not gRPC.

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};

use crate::service::{Health, Service};

pub(crate) fn routes(service: Service) -> Router {
    Router::new().route("/healthz", get(health)).route("/metrics", get(metrics)).with_state(service)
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
