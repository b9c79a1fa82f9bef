//! Counts, times, logs and traces each call.

use std::time::Instant;

use futures_util::TryFutureExt;
use tower::{Layer, layer::layer_fn, service_fn};

use super::{Request, Rpc, code_of, method_of};
use crate::{
    grpc::{proto::game_service_server::SERVICE_NAME, status::code_name},
    metrics::{CallLabels, MethodLabel},
    service::Service,
    telemetry::Tracer,
};

pub(in crate::grpc) fn layer<S: Rpc>(
    service: Service,
    tracer: Tracer,
) -> impl Layer<S, Service: Rpc> {
    layer_fn(move |mut inner: S| {
        let (service, tracer) = (service.clone(), tracer.clone());
        service_fn(move |request: Request| {
            let (method, started, service) = (method_of(&request), Instant::now(), service.clone());
            let span = tracer.start(SERVICE_NAME, method, request.headers());
            inner.call(request).inspect_ok(move |response| {
                let (code, metrics, elapsed) =
                    (code_of(response), service.metrics(), started.elapsed());
                metrics.calls.get_or_create(&CallLabels { method, code: code_name(code) }).inc();
                metrics
                    .call_seconds
                    .get_or_create(&MethodLabel { method })
                    .observe(elapsed.as_secs_f64());
                tracing::debug!(method, code = code_name(code), ?elapsed, "call");
                span.end(code);
            })
        })
    })
}
