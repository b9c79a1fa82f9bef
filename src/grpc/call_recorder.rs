//! Counts, times, logs and traces each call.

use std::time::Instant;

use hyper::HeaderMap;
use tonic::Code;

use super::{methods::Method, status::code_name};
use crate::{
    metrics::{CallLabels, MethodLabel, Metrics},
    proto::game_service_server::SERVICE_NAME,
    telemetry::{Span, Tracer},
};

/// Records one call when it is dropped, so a call that its client cancels is recorded too.
pub(super) struct CallRecorder<'a> {
    method: &'static str,
    started: Instant,
    /// `Cancelled` until the call ends.
    code: Code,
    span: Span,
    metrics: &'a Metrics,
}

impl<'a> CallRecorder<'a> {
    pub fn start(
        method: &Method,
        headers: &HeaderMap,
        metrics: &'a Metrics,
        tracer: &Tracer,
    ) -> Self {
        let span = tracer.start(SERVICE_NAME, method.name, headers);
        Self { method: method.name, started: Instant::now(), code: Code::Cancelled, span, metrics }
    }

    /// Records the call, with the code that it ended with.
    pub fn end(mut self, code: Code) {
        self.code = code;
    }
}

impl Drop for CallRecorder<'_> {
    fn drop(&mut self) {
        let Self { method, metrics, .. } = *self;
        let code = code_name(self.code);
        let elapsed = self.started.elapsed();
        metrics.calls.get_or_create(&CallLabels { method, code }).inc();
        metrics.call_seconds.get_or_create(&MethodLabel { method }).observe(elapsed.as_secs_f64());
        tracing::debug!(method, code, ?elapsed, "call");
        self.span.end(self.code);
    }
}
