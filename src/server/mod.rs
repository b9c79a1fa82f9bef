//! Wires the layers together, from start-up to shutdown.

mod acceptor;
mod database;
mod http;
mod limits;
mod listen;
pub(crate) mod tls;

use std::{panic::AssertUnwindSafe, pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use futures_util::FutureExt;
pub(crate) use limits::Limits;
pub(crate) use listen::bind;
use tokio::{net::TcpListener, task::JoinSet, time::timeout};
use tonic_health::server::HealthReporter;

use self::{acceptor::Acceptor, tls::TlsReceiver};
use crate::{
    auth::Authenticator,
    grpc::{self, Router},
    service::{self, Service, SystemClock},
    store::Location,
    telemetry::Tracer,
    web,
};

/// These and the second for traces keep a shutdown under 10 s, whatever is stuck. Only the rescue
/// of a deleted database may take longer.
const CLOSE_CONNECTIONS_TIMEOUT: Duration = Duration::from_secs(4);
const STOP_WRITER_TIMEOUT: Duration = Duration::from_secs(4);

/// Estimates are rough and the allocator keeps freed memory, so this is half of the promised 256 MiB.
pub(crate) const MAX_HELD_BYTES: usize = 128 << 20;
const PROBE_MEMORY_BUDGET_BYTES: usize = 8 << 20;

pub(crate) struct Config {
    pub database: Location,
    pub access: Arc<Authenticator>,
    pub guard: web::Guard,
    pub tls: Option<TlsReceiver>,
    pub limits: Limits,
    pub service: service::Options,
    pub tracer: Tracer,
    pub metrics_listener: Option<TcpListener>,
}

/// Serves until `shutdown` resolves and for as long again as it says, then finishes the writes in hand.
/// `on_start` gets the URL's scheme, once the database is open.
pub(crate) async fn serve(
    listener: TcpListener,
    config: Config,
    on_start: impl FnOnce(&str) -> anyhow::Result<()>,
    shutdown: impl Future<Output = Duration>,
) -> anyhow::Result<()> {
    let Config { database, access, guard, tls, limits, service: options, tracer, metrics_listener } =
        config;
    let service_cell = web::ServiceCell::default();
    let has_metrics = metrics_listener.is_none();
    let mut tasks = JoinSet::new();
    let files = listen::fit_to_file_limit(limits.max_connections);
    let limits = Limits { max_connections: files.connections, ..limits };
    let probe_limits = Limits {
        max_connections: files.probes,
        max_held_bytes: PROBE_MEMORY_BUDGET_BYTES,
        ..limits
    };
    let metrics_address = metrics_listener.as_ref().map(TcpListener::local_addr).transpose()?;
    if let Some((listener, address)) = metrics_listener.zip(metrics_address) {
        let routes = web::metrics_routes(service_cell.clone(), &guard, address.ip());
        let probes = Acceptor::new(None, routes, None, probe_limits);
        tasks.spawn(async move { match probes.accept_from(&listener).await {} });
    }
    let address = listener.local_addr()?;
    let scheme = if tls.is_some() { "https" } else { "http" };
    // An orchestrator must see that a replica is alive, however long it waits for older ones.
    let probes = Acceptor::new(None, web::waiting_routes(), tls.clone(), probe_limits);
    let answer_probes = async {
        tracing::info!("answering only /livez and /healthz at {scheme}://{address} for now");
        probes.accept_from(&listener).await
    };
    let mut shutdown = pin!(shutdown);
    // Each step of opening and upgrading is a transaction, so it can be left at any point.
    let store = tokio::select! {
        store = database::open(&database, answer_probes) => store,
        _ = &mut shutdown => {
            tracing::info!("shutting down before the database was open");
            return Ok(());
        }
    };
    let store = store.with_context(|| format!("cannot use the database {database}"))?;
    // Their clients must connect again to reach the service.
    tokio::spawn(async move { probes.close().await });

    tracing::info!("listening on {scheme}://{address} with the database {database}");
    if address.ip().is_unspecified() && access.is_open() {
        tracing::info!("to play on this machine, open {scheme}://localhost:{}", address.port());
    }
    if let Some(address) = metrics_address {
        tracing::info!("metrics and probes are at http://{address}");
    }
    let on = |is_on| if is_on { "on" } else { "off" };
    tracing::info!(
        "API key {}, TLS {}; finished games are deleted {}; idle games are aborted {}",
        on(!access.is_open()),
        on(tls.is_some()),
        describe_delay(options.retention),
        describe_delay(options.abort_idle),
    );
    on_start(scheme)?;

    let (service, writer) = Service::new(store.clone(), options, Arc::new(SystemClock));
    // Not spawned: tokio polls the main future between any few tasks, so the writer never waits
    // behind a flood of calls. On one thread, a job also reaches it with no other thread to wake.
    let mut writer = pin!(AssertUnwindSafe(writer).catch_unwind());
    service_cell.get_or_init(|| service.clone());
    let health = HealthReporter::new();
    let router =
        Router::new(service.clone(), access, tracer.clone(), limits.request_timeout, &health);
    let router = Arc::new(router.await?);
    let web = web::routes(
        service_cell,
        router.clone(),
        &guard,
        address.ip(),
        has_metrics,
        limits.keepalive,
    );
    let connections = Acceptor::new(Some((router, service.clone())), web, tls, limits);
    tasks.spawn(service.clone().run_chores());
    tasks.spawn(grpc::report_health(service.clone(), health));

    let leave = async {
        let delay = shutdown.await;
        if !delay.is_zero() {
            tracing::info!(
                "failing health checks, and shutting down {}",
                describe_delay(Some(delay))
            );
            service.announce_drain();
            tokio::time::sleep(delay).await;
        }
    };
    tokio::select! {
        () = leave => tracing::info!("shutting down"),
        never = connections.accept_from(&listener) => match never {},
        error = first_end(&mut writer, &mut tasks) => return Err(error),
    }
    drop(listener);
    service.drain();
    let finish = async {
        if timeout(CLOSE_CONNECTIONS_TIMEOUT, connections.close()).await.is_err() {
            tracing::warn!("cutting off clients that did not finish");
        }
        service.stop();
        tokio::time::sleep(STOP_WRITER_TIMEOUT).await;
    };
    let mut finish = pin!(finish);
    let stopped = tokio::select! {
        stopped = writer => Some(stopped),
        () = &mut finish => None,
    };
    store.rescue().await;
    if let Some(stopped) = stopped {
        tokio::select! {
            () = store.close() => {}
            () = finish => warn_of_slow_close(),
        }
        stopped.map_err(|_| stopped_early("the writer"))?;
    } else {
        warn_of_slow_close();
    }
    tracer.flush().await;
    Ok(())
}

/// These end before a shutdown only by a panic. To go on would be to referee without timeouts.
pub(crate) async fn first_end(writer: impl Future, tasks: &mut JoinSet<()>) -> anyhow::Error {
    let what = tokio::select! {
        _ = writer => "the writer",
        Some(_) = tasks.join_next() => "a background task",
    };
    stopped_early(what)
}

fn warn_of_slow_close() {
    tracing::warn!("the database did not close in time; the next start replays the rest");
}

fn stopped_early(what: &str) -> anyhow::Error {
    anyhow!("{what} stopped; every acknowledged write is in the database")
}

/// Such as "after 1 day 12 hours".
fn describe_delay(span: Option<Duration>) -> String {
    let Some(mut rest) = span.map(|span| span.as_millis()) else { return "never".into() };
    let units = [
        ("day", 86_400_000),
        ("hour", 3_600_000),
        ("minute", 60_000),
        ("second", 1000),
        ("millisecond", 1),
    ];
    let part = |(name, size): (&str, u128)| {
        let count = rest / size;
        rest %= size;
        (count > 0).then(|| format!(" {count} {name}{}", if count == 1 { "" } else { "s" }))
    };
    format!("after{}", units.into_iter().filter_map(part).collect::<String>())
}
