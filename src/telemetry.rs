//! Logs, and OpenTelemetry traces.

use std::{env, io::IsTerminal, time::Duration};

use anyhow::ensure;
use opentelemetry::{
    KeyValue,
    propagation::{Extractor, TextMapPropagator},
    trace::{self, Span as _, SpanKind, Tracer as _, TracerProvider as _},
};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider, SpanData, SpanExporter},
};
use tokio::runtime::Handle;
use tonic::{Code, codegen::http::HeaderMap};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

const CRATE_NAME: &str = env!("CARGO_PKG_NAME");
/// The target of the lines that only `--log-level trace` shows. They are logged as `debug`, since
/// the build leaves the level `trace` out.
pub(crate) const BACKGROUND_LOG: &str = "background";
/// How long a shutdown waits for the last spans to be exported.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

// No doc comments on the variants: clap would show them in `--help`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// Exports a span for each call, if the standard OTEL variables ask for it.
#[derive(Clone, Default)]
pub(crate) struct Tracer(Option<TraceExport>);

/// The OpenTelemetry objects of a tracer that is turned on.
#[derive(Clone)]
struct TraceExport {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

/// The span of one call, which is empty if tracing is off.
pub(crate) struct Span(Option<Box<opentelemetry_sdk::trace::Span>>);

/// Starts logging to standard error.
pub(crate) fn start_logs(format: LogFormat, level: LevelFilter) {
    // Libraries may quote headers or connection settings in their warnings and below.
    let mut filter =
        Targets::new().with_default(level.min(LevelFilter::ERROR)).with_target(CRATE_NAME, level);
    if level == LevelFilter::TRACE {
        filter = filter.with_target(BACKGROUND_LOG, level);
    }
    // A log that cannot be written, as on a full disk, must not stop the server.
    let layer =
        fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let layer = match format {
        LogFormat::Text if std::io::stderr().is_terminal() => layer.boxed(),
        LogFormat::Text => layer.with_ansi(false).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(filter).init();
}

impl Tracer {
    /// Sets up the export of traces from the standard `OTEL_*` variables.
    pub fn from_env() -> anyhow::Result<Self> {
        let var = |name| env::var(name).unwrap_or_default().to_ascii_lowercase();
        let endpoints = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"];
        let is_wanted = match var("OTEL_TRACES_EXPORTER").as_str() {
            "" => endpoints.into_iter().any(|name| !var(name).is_empty()),
            exporters => exporters.split(',').any(|name| name.trim() == "otlp"),
        };
        if !is_wanted || var("OTEL_SDK_DISABLED") == "true" {
            return Ok(Self(None));
        }
        // The exporter has no TLS, and would silently drop every span.
        let endpoint = endpoints.into_iter().rfind(|name| !var(name).is_empty());
        if let Some(name) = endpoint {
            ensure!(
                var(name).starts_with("http://"),
                "{name} must start with http://; for TLS, send through a local collector"
            );
        }
        let mut resource = Resource::builder();
        if var("OTEL_SERVICE_NAME").is_empty()
            && !var("OTEL_RESOURCE_ATTRIBUTES").contains("service.name=")
        {
            resource = resource.with_service_name(CRATE_NAME);
        }
        let exporter = opentelemetry_otlp::SpanExporter::builder().build()?;
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(ExporterOnTokio { runtime: Handle::current(), exporter })
            .with_resource(resource.build())
            .build();
        let tracer = provider.tracer(CRATE_NAME);
        Ok(Self(Some(TraceExport { provider, tracer })))
    }

    /// Starts a call's span, as a child of the `traceparent` header if there is one.
    pub fn start(&self, service: &'static str, method: &'static str, headers: &HeaderMap) -> Span {
        let Some(TraceExport { tracer, .. }) = &self.0 else { return Span(None) };
        let parent = TraceContextPropagator::new().extract(&HeaderExtractor(headers));
        let attributes = [("rpc.system", "grpc"), ("rpc.service", service), ("rpc.method", method)];
        let span = tracer
            .span_builder(format!("{service}/{method}"))
            .with_kind(SpanKind::Server)
            .with_attributes(attributes.map(|(key, value)| KeyValue::new(key, value)));
        Span(Some(Box::new(span.start_with_context(tracer, &parent))))
    }

    /// Exports the spans that are still buffered, at shutdown.
    pub async fn flush(self) {
        let Some(TraceExport { provider, .. }) = self.0 else { return };
        let flush = move || provider.shutdown_with_timeout(FLUSH_TIMEOUT);
        if let Ok(Err(error)) = tokio::task::spawn_blocking(flush).await {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}

impl Span {
    pub fn end(&mut self, code: Code) {
        let Some(mut span) = self.0.take() else { return };
        span.set_attribute(KeyValue::new("rpc.grpc.status_code", i64::from(i32::from(code))));
        // Other codes are the caller's fault, so they do not mark the span as failed.
        if matches!(code, Code::Unknown | Code::Internal | Code::Unavailable | Code::DataLoss) {
            span.set_status(trace::Status::error(code.description()));
        }
        span.end();
    }
}

/// Runs an exporter on tokio, which hyper's client needs. The SDK calls it from a plain thread.
#[derive(Debug)]
struct ExporterOnTokio {
    runtime: Handle,
    exporter: opentelemetry_otlp::SpanExporter,
}

impl SpanExporter for ExporterOnTokio {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        self.runtime.block_on(self.exporter.export(batch))
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}

/// Lets OpenTelemetry read the trace context from a request's headers.
struct HeaderExtractor<'a>(&'a HeaderMap);

impl Extractor for HeaderExtractor<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(|key| key.as_str()).collect()
    }
}
