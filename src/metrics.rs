//! The Prometheus metrics that `/metrics` serves.

use std::time::Duration;

use prometheus_client::{
    encoding::{EncodeLabelSet, text},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

const PREFIX: &str = "tictactoe";

/// The metrics that the server keeps itself. [`Metrics::new`] has the name and help text of each.
pub(crate) struct Metrics {
    registry: Registry,
    pub calls: Family<CallLabels, Counter>,
    pub call_seconds: Family<MethodLabel, Histogram, fn() -> Histogram>,
    commit_seconds: Histogram,
    checkpoint_commit_seconds: Histogram,
    batch_events: Histogram,
    pub games_ended: Family<ReasonLabel, Counter>,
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

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
pub(crate) struct ReasonLabel {
    pub reason: &'static str,
}

/// The metrics that are read from the database for a scrape.
#[derive(Clone, Copy)]
pub(crate) struct DatabaseMetrics {
    pub games_in_progress: u64,
    pub feed_lag: Duration,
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
        let mut registry = Registry::with_prefix(PREFIX);
        let build_info = Family::<_, Gauge>::default();
        build_info.get_or_create(&[("version", env!("CARGO_PKG_VERSION"))]).set(1);
        registry.register("build_info", "Always 1, with the server's version", build_info);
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
            games_ended: register(
                &mut registry,
                "games_ended",
                "Games that this server ended, by reason",
                Family::default(),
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

    /// All metrics in the OpenMetrics text format. Unknown ones are left out, so that they are not
    /// taken for zero.
    pub fn render(&self, from_database: Option<DatabaseMetrics>) -> String {
        let mut output = String::new();
        // Writing to a string cannot fail.
        if let Some(metrics) = from_database {
            let _ = text::encode_registry(&mut output, &metrics.registry());
        }
        let _ = text::encode(&mut output, &self.registry);
        output
    }
}

impl DatabaseMetrics {
    fn registry(self) -> Registry {
        let mut registry = Registry::with_prefix(PREFIX);
        registry.register(
            "games_in_progress",
            "Games in progress in the whole database",
            ConstGauge::new(self.games_in_progress),
        );
        registry.register(
            "feed_lag_seconds",
            "Age of the oldest event that the slowest reader of the feed has not been sent",
            ConstGauge::new(self.feed_lag.as_secs_f64()),
        );
        registry
    }
}

/// Sets a gauge to a count.
pub(crate) fn set_gauge(gauge: &Gauge, count: usize) {
    gauge.set(count.try_into().unwrap_or(i64::MAX));
}
