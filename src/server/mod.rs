//! Wires the layers together, from start-up to shutdown. Knows no flags, nor what a request means.
//!
//! [`acceptor`] takes each connection, and [`http`] passes its requests on to `grpc` or `web`.

mod acceptor;
mod database;
mod http;
mod limits;
mod listen;
#[cfg(test)]
mod tests;
pub(crate) mod tls;

use std::{panic::AssertUnwindSafe, pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use futures_util::FutureExt;
pub(crate) use limits::PortLimits;
pub(crate) use listen::bind;
use tokio::{net::TcpListener, task::JoinSet, time::timeout};

use self::{acceptor::Acceptor, tls::TlsReceiver};
use crate::{
    auth::Authenticator,
    grpc::Router,
    service::{self, Service, SystemClock},
    store::{Location, Store},
    telemetry::Tracer,
    web::{self, MainPortOptions, MetricsPort},
};

/// How long a shutdown waits for clients to finish. With the next timeout and a second for traces,
/// a shutdown takes under 10 s whatever is stuck. Only the rescue of a deleted database may take
/// longer.
const CLOSE_CONNECTIONS_TIMEOUT: Duration = Duration::from_secs(4);
/// How long a shutdown waits for the writer to stop and the database to close.
const STOP_WRITER_TIMEOUT: Duration = Duration::from_secs(4);

/// The memory budget of the main port's connections. It is half of the 256 MiB that the docs
/// promise, because the estimates are rough and the allocator keeps freed memory.
pub(crate) const MEMORY_BUDGET_BYTES: usize = 128 << 20;
/// The memory budget of a port that answers only probes and metrics.
const PROBE_MEMORY_BUDGET_BYTES: usize = 8 << 20;

/// What a server is started with.
pub(crate) struct Config {
    pub database: Location,
    pub authenticator: Arc<Authenticator>,
    pub cross_site: web::CrossSitePolicy,
    /// Whether to serve the page for browsers.
    pub has_page: bool,
    pub tls: Option<TlsReceiver>,
    pub limits: PortLimits,
    pub service: service::ServiceOptions,
    pub tracer: Tracer,
    /// A second port for metrics and probes. Without it, the main port serves the metrics.
    pub metrics_listener: Option<TcpListener>,
}

/// Runs the server. `shutdown` resolves to a delay, for which the server goes on serving but fails
/// its health checks. It then finishes the writes that it has accepted, and returns. `on_start` is
/// called with the URL's scheme once the database is open.
pub(crate) async fn serve(
    listener: TcpListener,
    config: Config,
    on_start: impl FnOnce(&str) -> anyhow::Result<()>,
    shutdown: impl Future<Output = Duration>,
) -> anyhow::Result<()> {
    let Config {
        database,
        authenticator: access,
        cross_site: guard,
        has_page,
        tls,
        limits,
        service: options,
        tracer,
        metrics_listener,
    } = config;
    let service_cell = web::ServiceCell::default();
    let metrics_port =
        if metrics_listener.is_some() { MetricsPort::Separate } else { MetricsPort::Main };
    let mut tasks = JoinSet::new();
    let connection_limits = listen::fit_to_file_limit(limits.max_connections);
    let limits = PortLimits { max_connections: connection_limits.main_port, ..limits };
    let probe_limits = PortLimits {
        max_connections: connection_limits.probe_port,
        memory_budget_bytes: PROBE_MEMORY_BUDGET_BYTES,
        ..limits
    };

    // Probes are answered from the start, while the database is still being opened.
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
    // Each step of opening and upgrading is a transaction, so it can be cancelled at any point.
    let store = tokio::select! {
        store = database::open(&database, answer_probes) => store,
        _ = &mut shutdown => {
            tracing::info!("shutting down before the database was open");
            return Ok(());
        }
    };
    let store = store.with_context(|| format!("cannot use the database {database}"))?;
    // Clients that connected during the wait must connect again to reach the service.
    tokio::spawn(async move { probes.close().await });

    tracing::info!("listening on {scheme}://{address} with the database {database}");
    if has_page && address.ip().is_unspecified() && access.is_open() {
        tracing::info!("to play on this machine, open {scheme}://localhost:{}", address.port());
    }
    if let Some(address) = metrics_address {
        tracing::info!("metrics and probes are at http://{address}");
    }
    let on_or_off = |is_on| if is_on { "on" } else { "off" };
    tracing::info!(
        "API key {}, TLS {}; finished games are deleted {}; idle games are aborted {}",
        on_or_off(!access.is_open()),
        on_or_off(tls.is_some()),
        describe_delay(options.retention),
        describe_delay(options.abort_idle),
    );
    on_start(scheme)?;

    let (service, writer) = Service::new(store.clone(), options, Arc::new(SystemClock));
    // The writer is not spawned: tokio polls the main future between any few tasks, so it never
    // waits behind a flood of calls. On one thread, a job also reaches it with no other thread to
    // wake.
    let mut writer = pin!(AssertUnwindSafe(writer).catch_unwind());
    service_cell.get_or_init(|| service.clone());
    let router = Router::new(service.clone(), access, tracer.clone(), limits.request_timeout)?;
    let router = Arc::new(router);
    let web_options = MainPortOptions { has_page, metrics_port, keepalive: limits.keepalive };
    let web = web::routes(service_cell, router.clone(), &guard, address.ip(), web_options);
    let acceptor = Acceptor::new(Some((router, service.clone())), web, tls, limits);
    tasks.spawn(service.clone().run_chores());

    let shutdown_due = async {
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
        () = shutdown_due => tracing::info!("shutting down"),
        never = acceptor.accept_from(&listener) => match never {},
        error = first_task_failure(&mut writer, &mut tasks) => return Err(error),
    }
    drop(listener);
    shut_down(&service, &acceptor, writer, &*store).await?;
    tracer.flush().await;
    Ok(())
}

/// Waits for the writer or a background task to end, which before a shutdown means that it
/// panicked. The server must then exit, or it would go on to referee without timeouts.
pub(crate) async fn first_task_failure(
    writer: impl Future,
    tasks: &mut JoinSet<()>,
) -> anyhow::Error {
    let part = tokio::select! {
        _ = writer => "the writer",
        Some(_) = tasks.join_next() => "a background task",
    };
    stopped_early(part)
}

/// Lets the calls in progress finish, stops the writer, and closes the database, each within its
/// timeout.
async fn shut_down(
    service: &Service,
    acceptor: &Acceptor,
    writer: impl Future<Output = std::thread::Result<()>>,
    store: &dyn Store,
) -> anyhow::Result<()> {
    service.drain();
    // This runs beside the writer, which must go on to answer the last calls.
    let stop_then_time_out = async {
        if timeout(CLOSE_CONNECTIONS_TIMEOUT, acceptor.close()).await.is_err() {
            tracing::warn!("cutting off clients that did not finish");
        }
        service.stop();
        tokio::time::sleep(STOP_WRITER_TIMEOUT).await;
    };
    let mut stop_then_time_out = pin!(stop_then_time_out);
    let writer_result = tokio::select! {
        result = writer => Some(result),
        () = &mut stop_then_time_out => None,
    };
    store.rescue().await;
    let Some(writer_result) = writer_result else {
        warn_of_slow_close();
        return Ok(());
    };
    tokio::select! {
        () = store.close() => {}
        () = stop_then_time_out => warn_of_slow_close(),
    }
    writer_result.map_err(|_| stopped_early("the writer"))
}

fn warn_of_slow_close() {
    tracing::warn!("the database did not close in time; the next start replays the rest");
}

fn stopped_early(part: &str) -> anyhow::Error {
    anyhow!("{part} stopped; every acknowledged write is in the database")
}

/// A delay in words, such as "after 1 day 12 hours", or "never".
fn describe_delay(delay: Option<Duration>) -> String {
    let Some(delay) = delay else { return "never".into() };
    let units = [
        ("day", 86_400_000),
        ("hour", 3_600_000),
        ("minute", 60_000),
        ("second", 1000),
        ("millisecond", 1),
    ];
    let mut text = String::from("after");
    let mut millis_left = delay.as_millis();
    for (unit, unit_millis) in units {
        let count = millis_left / unit_millis;
        millis_left %= unit_millis;
        if count > 0 {
            let plural = if count == 1 { "" } else { "s" };
            text += &format!(" {count} {unit}{plural}");
        }
    }
    text
}
