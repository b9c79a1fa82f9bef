//! Counts the work that a benchmark does, measures its latency, and shows its progress.

use std::{
    fmt,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use hdrhistogram::Histogram;
use indicatif::ProgressBar;
use tokio::{sync::Barrier, task::JoinSet};

use crate::cli::terminal::progress_bar;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// The significant digits to which latencies are kept.
const HISTOGRAM_DIGITS: u8 = 2;

/// One run of the benchmark: the clock and the progress bar that all its callers share.
pub(super) struct Benchmark {
    /// Holds each caller back until all have finished setting up.
    ready: Barrier,
    started: OnceLock<Instant>,
    duration: Duration,
    /// Whether the run ends after a number of games, and not after a time.
    counts_games: bool,
    bar: ProgressBar,
}

/// Records one caller's results.
pub(super) struct Recorder {
    benchmark: Arc<Benchmark>,
    /// The units of work that succeeded.
    count: u64,
    /// The timed calls that failed. Only `OVERLOADED` ones are reported, since any other ends the run.
    overloaded: u64,
    /// The total time of the `overloaded` calls.
    overloaded_time: Duration,
    latencies_us: Histogram<u64>,
}

/// The results of all callers together. The fields' names are those of `bench --json`.
#[derive(serde::Serialize)]
pub(super) struct BenchReport {
    unit: &'static str,
    count: u64,
    overloaded: u64,
    refusal_mean_ms: f64,
    seconds: f64,
    rate: f64,
    p50_ms: f64,
    p99_ms: f64,
    p999_ms: f64,
}

impl Benchmark {
    /// With `games`, the run ends after that many games. Otherwise it ends after `duration`.
    pub fn new(callers: usize, duration: Duration, games: Option<u32>) -> Self {
        let length = games.map_or(duration.as_millis() as u64, u64::from);
        Self {
            ready: Barrier::new(callers),
            started: OnceLock::new(),
            duration,
            counts_games: games.is_some(),
            bar: progress_bar(Some(length)),
        }
    }

    /// Waits for every caller, and adds up their results. It stops at the first caller that fails.
    pub async fn collect(
        &self,
        mut callers: JoinSet<anyhow::Result<Recorder>>,
        unit: &'static str,
    ) -> anyhow::Result<BenchReport> {
        let mut count = 0;
        let mut overloaded = 0;
        let mut latencies_us = Histogram::<u64>::new(HISTOGRAM_DIGITS)?;
        let mut overloaded_time = Duration::ZERO;
        while !callers.is_empty() {
            let done = tokio::time::timeout(PROGRESS_INTERVAL, callers.join_next()).await;
            if let Ok(Some(recorder)) = done {
                let recorder = recorder??;
                count += recorder.count;
                overloaded += recorder.overloaded;
                overloaded_time += recorder.overloaded_time;
                latencies_us.add(recorder.latencies_us)?;
            }
            if !self.counts_games {
                self.bar.set_position(self.elapsed().as_millis() as u64);
            }
        }
        self.bar.finish_and_clear();
        let seconds = self.elapsed().as_secs_f64();
        let [p50_ms, p99_ms, p999_ms] = [0.5, 0.99, 0.999]
            .map(|quantile| latencies_us.value_at_quantile(quantile) as f64 / 1e3);
        Ok(BenchReport {
            unit,
            count,
            overloaded,
            refusal_mean_ms: overloaded_time.as_secs_f64() * 1e3 / overloaded.max(1) as f64,
            seconds,
            rate: count as f64 / seconds,
            p50_ms,
            p99_ms,
            p999_ms,
        })
    }

    fn elapsed(&self) -> Duration {
        self.started.get().map(Instant::elapsed).unwrap_or_default()
    }
}

impl Recorder {
    pub fn new(benchmark: Arc<Benchmark>) -> anyhow::Result<Self> {
        Ok(Self {
            benchmark,
            count: 0,
            overloaded: 0,
            overloaded_time: Duration::ZERO,
            latencies_us: Histogram::new(HISTOGRAM_DIGITS)?,
        })
    }

    /// Waits until every caller has finished setting up, and starts the clock.
    pub async fn start(&self) {
        self.benchmark.ready.wait().await;
        self.benchmark.started.get_or_init(Instant::now);
    }

    pub fn has_time(&self) -> bool {
        self.benchmark.elapsed() < self.benchmark.duration
    }

    /// Times a call that does `count` units of work if it succeeds.
    pub async fn time<T, E>(
        &mut self,
        count: usize,
        call: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let started = Instant::now();
        let reply = call.await;
        if reply.is_ok() {
            self.record(count, started.elapsed());
        } else {
            self.overloaded += 1;
            self.overloaded_time += started.elapsed();
        }
        reply
    }

    pub fn record(&mut self, count: usize, latency: Duration) {
        self.count += count as u64;
        // The histogram grows to fit, so this cannot fail.
        let _ = self.latencies_us.record(latency.as_micros() as u64);
    }

    /// Advances the progress bar of a run that counts games.
    pub fn games_done(&self, games: usize) {
        self.benchmark.bar.inc(games as u64);
    }
}

impl fmt::Display for BenchReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { unit, count, overloaded, seconds, rate, p50_ms, p99_ms, p999_ms, .. } = self;
        writeln!(formatter, "{count} {unit} in {seconds:.1} s: {rate:.0} a second")?;
        write!(
            formatter,
            "latency: p50 {p50_ms:.2} ms, p99 {p99_ms:.2} ms, p99.9 {p999_ms:.2} ms"
        )?;
        if *overloaded > 0 {
            write!(formatter, "\n{overloaded} calls got OVERLOADED, and were sent again")?;
        }
        Ok(())
    }
}
