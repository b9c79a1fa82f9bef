//! Counts work and its latency, and shows progress.

use std::{
    fmt,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use hdrhistogram::Histogram;
use indicatif::ProgressBar;
use tokio::{sync::Barrier, task::JoinSet};

use crate::cli::terminal::progress_bar;

/// What all callers share.
pub(super) struct Benchmark {
    ready: Barrier,
    started: OnceLock<Instant>,
    duration: Duration,
    /// Whether the run ends after a number of games, and not after a time.
    counts_games: bool,
    bar: ProgressBar,
}

/// One caller's results.
pub(super) struct Recorder {
    benchmark: Arc<Benchmark>,
    count: u64,
    /// Timed calls that failed, which ends the run unless they were overloaded, and their time.
    overloaded: u64,
    overloaded_time: Duration,
    micros: Histogram<u64>,
}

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

    /// Waits for every caller, and stops at the first that fails.
    pub async fn collect(
        &self,
        mut callers: JoinSet<anyhow::Result<Recorder>>,
        unit: &'static str,
    ) -> anyhow::Result<BenchReport> {
        let (mut count, mut overloaded, mut micros) = (0, 0, Histogram::<u64>::new(2)?);
        let mut overloaded_time = Duration::ZERO;
        while !callers.is_empty() {
            let done = tokio::time::timeout(Duration::from_millis(100), callers.join_next()).await;
            if let Ok(Some(recorder)) = done {
                let recorder = recorder??;
                count += recorder.count;
                overloaded += recorder.overloaded;
                overloaded_time += recorder.overloaded_time;
                micros.add(recorder.micros)?;
            }
            if !self.counts_games {
                self.bar.set_position(self.elapsed().as_millis() as u64);
            }
        }
        self.bar.finish_and_clear();
        let seconds = self.elapsed().as_secs_f64();
        let [p50_ms, p99_ms, p999_ms] =
            [0.5, 0.99, 0.999].map(|q| micros.value_at_quantile(q) as f64 / 1e3);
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
            micros: Histogram::new(2)?,
        })
    }

    /// The clock starts when every caller has finished setting up.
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
        let reply = call.await.inspect_err(|_| {
            self.overloaded += 1;
            self.overloaded_time += started.elapsed();
        })?;
        self.record(count, started.elapsed());
        Ok(reply)
    }

    pub fn record(&mut self, count: usize, latency: Duration) {
        self.count += count as u64;
        // The histogram grows to fit, so this cannot fail.
        let _ = self.micros.record(latency.as_micros() as u64);
    }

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
