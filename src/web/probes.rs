//! Health and metrics, for orchestrators. They answer while the database is still opening.

use std::sync::{Arc, OnceLock};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};

use crate::service::{Health, Service};

/// The service, once it has started.
pub(crate) type ServiceCell = Arc<OnceLock<Service>>;

pub(super) fn health(service: ServiceCell) -> Router {
    // The process exits when one of its parts dies, so to answer at all is to be sound.
    Router::new().route("/livez", get("alive\n")).route("/healthz", get(ready)).with_state(service)
}

pub(super) fn metrics(service: ServiceCell) -> Router {
    let render = async |State(service): State<ServiceCell>| {
        let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
        (
            [(CONTENT_TYPE, format)],
            service.get().map_or_else(|| "# EOF\n".into(), Service::render_metrics),
        )
    };
    Router::new().route("/metrics", get(render)).with_state(service)
}

async fn ready(State(service): State<ServiceCell>) -> impl IntoResponse {
    match service.get().map_or(Health::Starting, |service| *service.health().borrow()) {
        Health::Serving => (StatusCode::OK, "serving\n"),
        Health::Starting => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
        Health::StorageFailed => (StatusCode::SERVICE_UNAVAILABLE, "storage unavailable\n"),
        Health::Draining => (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n"),
    }
}
