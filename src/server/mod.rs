//! Wires the layers together, from start-up to shutdown.

mod connections;
pub(crate) mod tls;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
pub(crate) use connections::Limits;
use tokio::{net::TcpListener, task::JoinSet, time::timeout};
use tokio_rustls::TlsAcceptor;
use tonic_health::server::HealthReporter;

use crate::{
    grpc::{self, Access, Router},
    service::{self, Service, SystemClock},
    store::{self, Location},
    telemetry::Tracer,
    web,
};

/// These and the second for traces keep a shutdown under 10 s, whatever is stuck.
const CONNECTIONS_GRACE: Duration = Duration::from_secs(4);
const WRITER_GRACE: Duration = Duration::from_secs(4);

pub(crate) struct Config {
    pub database: Location,
    pub access: Access,
    pub guard: web::Guard,
    pub tls: Option<TlsAcceptor>,
    pub limits: Limits,
    pub service: service::Options,
    pub tracer: Tracer,
}

/// Serves until `shutdown` resolves, then finishes the writes in hand.
pub(crate) async fn serve(
    listener: TcpListener,
    config: Config,
    shutdown: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    let Config { database, access, guard, tls, limits, service, tracer } = config;
    let mut shutdown = std::pin::pin!(shutdown);
    // Each step of opening and upgrading is a transaction, so it can be left at any point.
    let store = tokio::select! {
        store = store::open(&database, store::Access::Write, &log_progress) => store,
        () = &mut shutdown => {
            tracing::info!("shutting down before the database was open");
            return Ok(());
        }
    };
    let store = store.with_context(|| format!("cannot use the database {database}"))?;

    let address = listener.local_addr()?;
    let scheme = if tls.is_some() { "https" } else { "http" };
    tracing::info!("listening on {scheme}://{address} with the database {database}");
    if address.ip().is_unspecified() {
        tracing::info!("to play on this machine, open {scheme}://localhost:{}", address.port());
    }
    if access.is_open() && !address.ip().is_loopback() {
        tracing::warn!(
            "no API key is set, so anyone who can reach {address} may play, read and delete \
             every game; set --api-key or --api-key-file"
        );
    }

    let (service, mut writer) = Service::start(store.clone(), service, Arc::new(SystemClock))?;
    let (is_keyless, health) = (access.is_open(), HealthReporter::new());
    let router =
        Router::new(service.clone(), access, tracer.clone(), limits.request_timeout, &health);
    let router = Arc::new(router.await?);
    let web = web::routes(
        service.clone(),
        router.clone(),
        guard,
        is_keyless,
        address.ip(),
        limits.keepalive,
    );
    let connections = connections::Connections::new(router, web, service.metrics(), tls, limits);
    let mut tasks = JoinSet::new();
    tasks.spawn(service.clone().run_chores());
    tasks.spawn(grpc::report_health(service.clone(), health));

    tokio::select! {
        () = shutdown => tracing::info!("shutting down"),
        never = connections.accept_from(listener) => match never {},
        error = first_end(&mut writer, &mut tasks) => return Err(error),
    }
    service.drain();
    if timeout(CONNECTIONS_GRACE, connections.close()).await.is_err() {
        tracing::warn!("cutting off clients that did not finish");
    }
    service.stop();
    let finish = async {
        let stopped = writer.await;
        store.close().await;
        stopped
    };
    match timeout(WRITER_GRACE, finish).await {
        Ok(stopped) => stopped?,
        Err(_) => {
            tracing::warn!("the database did not close in time; the next start replays the rest")
        }
    }
    tracer.flush().await;
    Ok(())
}

/// These end before a shutdown only by a panic. To go on would be to referee without timeouts.
pub(crate) async fn first_end(
    writer: &mut service::WriterEnd,
    tasks: &mut JoinSet<()>,
) -> anyhow::Error {
    let what = tokio::select! {
        _ = writer => "the writer",
        Some(_) = tasks.join_next() => "a background task",
    };
    anyhow!("{what} stopped; every acknowledged write is in the database")
}

fn log_progress(done: u64, total: Option<u64>) {
    const PAGE: u64 = store::PAGE_ROWS as u64;
    if done <= PAGE || done.is_multiple_of(256 * PAGE) || Some(done) == total {
        let total = total.unwrap_or(done);
        tracing::info!("making the derived tables from the log: {done} of {total} events");
    }
}
