//! Logs and traces.

use std::{env, io::IsTerminal};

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

const NAME: &str = env!("CARGO_PKG_NAME");

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// Exports a span for each call, if the standard OTEL variables ask for it.
#[derive(Clone, Default)]
pub(crate) struct Tracer(Option<(SdkTracerProvider, SdkTracer)>);

pub(crate) struct Span(Option<Box<opentelemetry_sdk::trace::Span>>);

/// Logs go to standard error.
pub(crate) fn start_logs(format: LogFormat, level: LevelFilter) {
    // Libraries may quote headers or connection settings in their warnings and below.
    let filter =
        Targets::new().with_default(level.min(LevelFilter::ERROR)).with_target(NAME, level);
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
        // The exporter has no TLS, and would drop every span without a word.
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
            resource = resource.with_service_name(NAME);
        }
        let exporter = opentelemetry_otlp::SpanExporter::builder().build()?;
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(OnRuntime(Handle::current(), exporter))
            .with_resource(resource.build())
            .build();
        let tracer = provider.tracer(NAME);
        Ok(Self(Some((provider, tracer))))
    }

    /// Continues the caller's `traceparent`, if there is one.
    pub fn start(&self, service: &'static str, method: &'static str, headers: &HeaderMap) -> Span {
        Span(self.0.as_ref().map(|(_, tracer)| {
            let parent = TraceContextPropagator::new().extract(&Headers(headers));
            let attributes =
                [("rpc.system", "grpc"), ("rpc.service", service), ("rpc.method", method)];
            let span = tracer
                .span_builder(format!("{service}/{method}"))
                .with_kind(SpanKind::Server)
                .with_attributes(attributes.map(|(key, value)| KeyValue::new(key, value)));
            Box::new(span.start_with_context(tracer, &parent))
        }))
    }

    /// Sends the spans in hand, and waits a second at most.
    pub async fn flush(self) {
        let Some((provider, _)) = self.0 else { return };
        let flush = move || provider.shutdown_with_timeout(std::time::Duration::from_secs(1));
        if let Ok(Err(error)) = tokio::task::spawn_blocking(flush).await {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}

impl Span {
    pub fn end(&mut self, code: Code) {
        let Some(mut span) = self.0.take() else { return };
        span.set_attribute(KeyValue::new("rpc.grpc.status_code", i64::from(i32::from(code))));
        // A refusal is the caller's fault, and no error of the server's.
        if matches!(code, Code::Unknown | Code::Internal | Code::Unavailable | Code::DataLoss) {
            span.set_status(trace::Status::error(code.description()));
        }
        span.end();
    }
}

/// The SDK exports from a plain thread of its own, and hyper's client needs tokio.
#[derive(Debug)]
struct OnRuntime(Handle, opentelemetry_otlp::SpanExporter);

impl SpanExporter for OnRuntime {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        self.0.block_on(self.1.export(batch))
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.1.set_resource(resource);
    }
}

struct Headers<'a>(&'a HeaderMap);

impl Extractor for Headers<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(|key| key.as_str()).collect()
    }
}
