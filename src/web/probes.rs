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

/// Holds the service once it has started, and is empty while the database is being opened.
pub(crate) type ServiceCell = Arc<OnceLock<Service>>;

/// The routes `/livez` and `/healthz`.
pub(super) fn health(service: ServiceCell) -> Router {
    // The process exits when one of its parts dies, so any answer proves that it is alive.
    Router::new().route("/livez", get("alive\n")).route("/healthz", get(ready)).with_state(service)
}

/// The route `/metrics`.
pub(super) fn metrics(service: ServiceCell) -> Router {
    let render = async |State(service): State<ServiceCell>| {
        let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
        let body = match service.get() {
            Some(service) => service.render_metrics(service.database_metrics().await),
            None => "# EOF\n".into(),
        };
        ([(CONTENT_TYPE, format)], body)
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
