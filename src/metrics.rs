//! The Prometheus metrics that `/metrics` serves.

use std::time::Duration;

use prometheus_client::{
    encoding::{EncodeLabelSet, text},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

/// Every metric of the server. [`Metrics::new`] has the name and help text of each.
pub(crate) struct Metrics {
    registry: Registry,
    pub calls: Family<CallLabels, Counter>,
    pub call_seconds: Family<MethodLabel, Histogram, fn() -> Histogram>,
    commit_seconds: Histogram,
    checkpoint_commit_seconds: Histogram,
    batch_events: Histogram,
    pub storage_failures: Counter,
    pub loaded_events: Counter,
    pub outages: Counter,
    pub queue_depth: Gauge,
    pub games_in_memory: Gauge,
    pub cache_bytes: Gauge,
    pub watchers: Gauge,
    pub connections: Gauge,
    pub log_position: Gauge,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
pub(crate) struct CallLabels {
    pub method: &'static str,
    pub code: &'static str,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
pub(crate) struct MethodLabel {
    pub method: &'static str,
}

impl Metrics {
    pub fn new() -> Self {
        fn register<M: Metric + Clone>(
            registry: &mut Registry,
            name: &str,
            help: &str,
            metric: M,
        ) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let new_latency_histogram: fn() -> Histogram =
            || Histogram::new(exponential_buckets(0.000_125, 2.0, 17));
        let mut registry = Registry::with_prefix("tictactoe");
        let mut gauge = |name, help| register(&mut registry, name, help, Gauge::default());
        Self {
            queue_depth: gauge("queue_depth", "Commands waiting for the writer or a commit"),
            games_in_memory: gauge("games_in_memory", "Ids in the cache"),
            cache_bytes: gauge("cache_bytes", "Estimated size of the cache"),
            watchers: gauge("watchers", "Open WatchGame and WatchEvents streams"),
            connections: gauge("connections", "Open client connections"),
            log_position: gauge("log_position", "The last position of the log"),
            calls: register(
                &mut registry,
                "calls",
                "Calls by method and status code",
                Family::default(),
            ),
            call_seconds: register(
                &mut registry,
                "call_seconds",
                "Time to the reply, or to the start of a stream",
                Family::new_with_constructor(new_latency_histogram),
            ),
            commit_seconds: register(
                &mut registry,
                "commit_seconds",
                "Time to write and sync a batch",
                new_latency_histogram(),
            ),
            checkpoint_commit_seconds: register(
                &mut registry,
                "checkpoint_commit_seconds",
                "The same, for batches that carry a slice of a checkpoint",
                new_latency_histogram(),
            ),
            batch_events: register(
                &mut registry,
                "batch_events",
                "Events in a commit",
                Histogram::new(exponential_buckets(1.0, 2.0, 15)),
            ),
            loaded_events: register(
                &mut registry,
                "loaded_events",
                "Events replayed to bring games into memory",
                Counter::default(),
            ),
            storage_failures: register(
                &mut registry,
                "storage_failures",
                "Failed turns of the writer",
                Counter::default(),
            ),
            outages: register(
                &mut registry,
                "outages",
                "Outages that this server recorded",
                Counter::default(),
            ),
            registry,
        }
    }

    /// Records the time and size of a commit, unless it has no events.
    pub fn record_commit(&self, events: usize, time: Duration, has_checkpoint_slice: bool) {
        if events > 0 {
            self.commit_seconds.observe(time.as_secs_f64());
            self.batch_events.observe(events as f64);
            if has_checkpoint_slice {
                self.checkpoint_commit_seconds.observe(time.as_secs_f64());
            }
        }
    }

    /// All metrics in the OpenMetrics text format.
    pub fn render(&self) -> String {
        let mut output = String::new();
        // Writing to a string cannot fail.
        let _ = text::encode(&mut output, &self.registry);
        output
    }
}

/// Sets a gauge to a count.
pub(crate) fn set_gauge(gauge: &Gauge, count: usize) {
    gauge.set(count.try_into().unwrap_or(i64::MAX));
}
