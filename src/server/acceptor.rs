//! Accepts a port's connections within their limits, and does their TLS handshakes.

use std::{convert::Infallible, io, sync::Arc, time::Duration};

use socket2::{SockRef, TcpKeepalive};
use tokio::{
    net::{TcpListener, TcpStream},
    task::yield_now,
    time::{sleep, timeout},
};
use tokio_util::{either::Either, sync::CancellationToken, task::TaskTracker};

use super::{
    http::HttpServer,
    limits::{HEADER_TIMEOUT, PortLimits},
    tls::{self, TlsReceiver},
};
use crate::{
    fairness::{Connection, Fairness},
    grpc::Router,
    service::Service,
};

/// The pause after a failed accept. One that lacked a file descriptor would fail again at once.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
/// How many connections are accepted before other tasks run. That takes about as long as a caller's
/// turn, when each accept evicts another connection.
const MAX_ACCEPTS_PER_TURN: usize = 32;

/// Accepts and serves the connections of one port.
pub(super) struct Acceptor {
    /// `None` on a port that answers only probes.
    service: Option<Service>,
    http: HttpServer,
    tls: Option<TlsReceiver>,
    limits: PortLimits,
    fairness: Arc<Fairness>,
    /// One task for each open connection.
    tasks: TaskTracker,
    /// Cancelled to ask every connection to close.
    closing: CancellationToken,
}

/// Counts a connection in the metrics while it lives.
struct ConnectionGauge(Arc<Acceptor>);

impl Acceptor {
    /// `referee` is `None` for a port that answers only probes.
    pub fn new(
        referee: Option<(Arc<Router>, Service)>,
        web: axum::Router,
        tls: Option<TlsReceiver>,
        limits: PortLimits,
    ) -> Arc<Self> {
        let (router, service) = referee.unzip();
        Arc::new(Self {
            service,
            http: HttpServer { router, web, limits },
            tls,
            limits,
            fairness: Fairness::new(limits.max_connections, limits.memory_budget_bytes),
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
        })
    }

    /// Accepts connections, and keeps their memory within its budget, until this future is dropped.
    pub async fn accept_from(self: &Arc<Self>, listener: &TcpListener) -> Infallible {
        let accepting = async {
            loop {
                for _ in 0..MAX_ACCEPTS_PER_TURN {
                    self.accept_one(listener).await;
                }
                yield_now().await;
            }
        };
        tokio::select! {
            biased;
            never = self.fairness.enforce_budget() => never,
            never = accepting => never,
        }
    }

    /// Shuts every connection down gracefully, and waits until their calls have ended.
    pub async fn close(&self) {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    async fn accept_one(self: &Arc<Self>, listener: &TcpListener) {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => return,
            Err(error) => {
                tracing::warn!(%error, "cannot accept connections for now");
                self.note_refusal();
                return sleep(ACCEPT_RETRY_DELAY).await;
            }
        };
        let Some(slot) = self.fairness.acquire_slot().await else {
            tracing::debug!(%peer, "closed a connection beyond --max-connections");
            return self.note_refusal();
        };
        let serve =
            |connection| self.tasks.track_future(self.clone().serve_connection(stream, connection));
        self.fairness.spawn(slot, peer.ip(), serve).await;
    }

    /// Tells the service that a client could not connect, which counts as an outage.
    fn note_refusal(&self) {
        if let Some(service) = &self.service {
            service.note_refused_connection();
        }
    }

    /// The task of one connection: waits for its first byte, sets its socket options, and serves
    /// it.
    async fn serve_connection(self: Arc<Self>, stream: TcpStream, connection: Arc<Connection>) {
        let _gauge = ConnectionGauge::new(self.clone());
        // hyper and rustls make their buffers at once, and a silent connection needs none.
        let mut first_byte = [0];
        let first_bytes = timeout(self.limits.header_timeout(), stream.peek(&mut first_byte));
        let Some(Ok(Ok(1))) = self.closing.run_until_cancelled(first_bytes).await else { return };
        connection.note_first_bytes();
        // If this fails, the connection is only slower.
        let _ = stream.set_nodelay(true);
        // Without this limit, the kernel would hold megabytes for each peer who does not read.
        #[cfg(target_os = "linux")]
        let _ = SockRef::from(&stream).set_tcp_notsent_lowat(64 << 10);
        if let Err(error) = set_tcp_keepalive(&stream, self.limits.keepalive) {
            tracing::debug!(%error, "cannot set a connection's TCP keepalive");
        }
        match self.tls.clone() {
            // Boxed, so that the task of a connection without TLS stays small.
            Some(tls) => Box::pin(self.serve_tls(stream, tls, connection)).await,
            None => self.http.serve(Either::Left(stream), connection, &self.closing).await,
        }
    }

    /// Does the TLS handshake, and serves the connection for as long as its certificate is trusted.
    async fn serve_tls(
        &self,
        stream: TcpStream,
        mut tls: TlsReceiver,
        connection: Arc<Connection>,
    ) {
        let handshake = timeout(HEADER_TIMEOUT, tls.borrow_and_update().acceptor.accept(stream));
        let stream = match self.closing.run_until_cancelled(handshake).await {
            Some(Ok(Ok(stream))) => Box::new(stream),
            Some(Ok(Err(error))) => return tracing::debug!(%error, "a TLS handshake failed"),
            // The port is closing, or the handshake timed out.
            None | Some(Err(_)) => return,
        };
        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
        tokio::select! {
            () = self.http.serve(Either::Right(stream), connection, &self.closing) => {}
            () = tls::until_untrusted(tls, chain) => {
                tracing::info!("closed a connection whose certificate is not trusted any more");
            }
        }
    }
}

impl ConnectionGauge {
    fn new(connections: Arc<Acceptor>) -> Self {
        if let Some(service) = &connections.service {
            service.metrics().connections.inc();
        }
        Self(connections)
    }
}

impl Drop for ConnectionGauge {
    fn drop(&mut self) {
        if let Some(service) = &self.0.service {
            service.metrics().connections.dec();
        }
    }
}

/// Turns on TCP keepalive. HTTP/1 has no ping, so only TCP can find out that the reader of a quiet
/// stream has vanished.
/// `TCP_USER_TIMEOUT` would find one with unsent data sooner, but also resets a reader who only
/// pauses.
fn set_tcp_keepalive(stream: &TcpStream, idle_time: Duration) -> std::io::Result<()> {
    const PROBES: u32 = 4;
    // The system counts whole seconds, up to about nine hours.
    let in_range = |time: Duration| time.clamp(Duration::from_secs(1), Duration::from_secs(32_767));
    let keepalive = TcpKeepalive::new().with_time(in_range(idle_time));
    let keepalive = keepalive.with_interval(in_range(idle_time / PROBES)).with_retries(PROBES);
    SockRef::from(stream).set_tcp_keepalive(&keepalive)
}
