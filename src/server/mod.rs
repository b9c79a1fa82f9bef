//! Wires the layers together, from start-up to shutdown.

mod connections;
pub(crate) mod tls;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, bail};
pub(crate) use connections::Limits;
use tokio::{net::TcpListener, time::timeout};
use tokio_rustls::TlsAcceptor;

use crate::{
    grpc::{Access, Gateway},
    service::{self, Service, SystemClock},
    store::{self, Location, Store},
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
    let store = Store::open(&database, store::Access::Write).await;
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

    let (service, mut writer) = Service::start(store.clone(), service, Arc::new(SystemClock));
    let gateway = Gateway::new(service.clone(), access, tracer.clone()).await?;
    let gateway = Arc::new(gateway.with_request_timeout(limits.request_timeout));
    let web = web::routes(service.clone(), gateway.clone(), guard, address.ip(), limits.keepalive);
    let connections = connections::Connections::new(gateway, web, service.metrics(), tls, limits);
    tokio::spawn(service.clone().run_chores());

    tokio::select! {
        () = shutdown => tracing::info!("shutting down"),
        never = connections.accept_from(listener) => match never {},
        _ = &mut writer => bail!("the writer stopped; every acknowledged write is in the database"),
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
