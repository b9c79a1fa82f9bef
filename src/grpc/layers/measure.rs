//! Counts, times, logs and traces each call.

use std::time::Instant;

use futures_util::TryFutureExt;
use tonic::Code;
use tower::{Layer, layer::layer_fn, service_fn};

use super::{Request, Rpc, code_of, method_of};
use crate::{
    grpc::{proto::game_service_server::SERVICE_NAME, status::code_name},
    metrics::{CallLabels, MethodLabel},
    service::Service,
    telemetry::{Span, Tracer},
};

/// It is recorded when it is dropped, so a call that its caller gives up counts too.
struct Call {
    method: &'static str,
    started: Instant,
    code: Code,
    span: Span,
    service: Service,
}

pub(in crate::grpc) fn layer<S: Rpc>(
    service: Service,
    tracer: Tracer,
) -> impl Layer<S, Service: Rpc> {
    layer_fn(move |mut inner: S| {
        let (service, tracer) = (service.clone(), tracer.clone());
        service_fn(move |request: Request| {
            let (method, service) = (method_of(&request), service.clone());
            let span = tracer.start(SERVICE_NAME, method, request.headers());
            let call =
                Call { method, started: Instant::now(), code: Code::Cancelled, span, service };
            inner.call(request).inspect_ok(move |response| call.end(code_of(response)))
        })
    })
}

impl Call {
    fn end(mut self, code: Code) {
        self.code = code;
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let (method, code, elapsed) = (self.method, code_name(self.code), self.started.elapsed());
        let metrics = self.service.metrics();
        metrics.calls.get_or_create(&CallLabels { method, code }).inc();
        metrics.call_seconds.get_or_create(&MethodLabel { method }).observe(elapsed.as_secs_f64());
        tracing::debug!(method, code, ?elapsed, "call");
        self.span.end(self.code);
    }
}
