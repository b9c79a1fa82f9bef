//! Accepts connections within their limits, and serves gRPC and plain HTTP on each.

use std::{
    convert::Infallible,
    future::{pending, poll_fn},
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::Poll,
    time::Duration,
};

use futures_util::{FutureExt, TryFutureExt};
use hyper::{Request, Response, Version, body::Incoming, header::CONTENT_TYPE, service::Service};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
use prometheus_client::metrics::gauge::Gauge;
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::server::TlsStream;
use tokio_util::{either::Either, sync::CancellationToken, task::TaskTracker};
use tonic::body::Body;
use tower::ServiceExt;

use super::tls::{self, Tls};
use crate::grpc::{Reply, Router};

/// For a TLS handshake, and for a first request.
const PATIENCE: Duration = Duration::from_secs(20);
/// Common balancers keep an idle connection for 60 s, and must be the ones to close it.
const HTTP1_IDLE: Duration = Duration::from_secs(75);
/// An accept that failed for want of descriptors fails again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

/// One type for both, so that hyper is compiled once.
type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub max_connections: usize,
    pub max_streams: u32,
    /// A silent peer is pinged after this long, and dropped after as long again.
    pub keepalive: Duration,
    pub request_timeout: Duration,
}

pub(super) struct Connections {
    grpc: Option<Arc<Router>>,
    web: axum::Router,
    tls: Option<Tls>,
    http: auto::Builder<TokioExecutor>,
    limits: Limits,
    count: Gauge,
    tasks: TaskTracker,
    closing: CancellationToken,
}

/// The requests of one connection.
struct Requests<'a> {
    connections: &'a Connections,
    was_used: &'a AtomicBool,
}

impl Connections {
    pub fn new(
        grpc: Option<Arc<Router>>,
        web: axum::Router,
        count: Gauge,
        tls: Option<Tls>,
        limits: Limits,
    ) -> Arc<Self> {
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1()
            .timer(TokioTimer::new())
            .header_read_timeout(HTTP1_IDLE)
            .max_buf_size(64 << 10);
        http.http2()
            .timer(TokioTimer::new())
            .auto_date_header(false)
            .max_concurrent_streams(limits.max_streams)
            .max_local_error_reset_streams(1024)
            // A client that cancels all its calls at once is within its rights.
            .max_pending_accept_reset_streams(limits.max_streams as usize)
            .max_send_buf_size(64 << 10)
            .keep_alive_interval(limits.keepalive)
            .keep_alive_timeout(limits.keepalive);
        Arc::new(Self {
            grpc,
            web,
            tls,
            http,
            limits,
            count,
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
        })
    }

    pub async fn accept_from(self: &Arc<Self>, listener: &TcpListener) -> Infallible {
        loop {
            match listener.accept().await {
                Ok((_, peer)) if self.tasks.len() >= self.limits.max_connections => {
                    tracing::debug!(%peer, "closed a connection beyond --max-connections");
                }
                Ok((stream, _)) => drop(self.tasks.spawn(self.clone().greet(stream))),
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::warn!(%error, "cannot accept connections for now");
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    /// Tells clients to go, and waits until their calls have ended.
    pub async fn close(&self) {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    async fn greet(self: Arc<Self>, stream: TcpStream) {
        self.count.inc();
        // Without it the connection is only slower.
        let _ = stream.set_nodelay(true);
        if let Err(error) = keep_alive(&stream, self.limits.keepalive) {
            tracing::debug!(%error, "cannot set a connection's TCP keepalive");
        }
        match self.tls.clone() {
            Some(tls) => drop(Box::pin(self.serve_tls(stream, tls)).await),
            None => self.serve(Either::Left(stream)).await,
        }
        self.count.dec();
    }

    async fn serve_tls(self: &Arc<Self>, stream: TcpStream, mut tls: Tls) -> Option<()> {
        let handshake = timeout(PATIENCE, tls.borrow_and_update().acceptor.accept(stream));
        let stream = self.closing.run_until_cancelled(handshake).await?.ok()?;
        let stream = stream.inspect_err(|error| tracing::debug!(%error, "a TLS handshake failed"));
        let stream = Box::new(stream.ok()?);
        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
        tokio::select! {
            () = self.serve(Either::Right(stream)) => {}
            () = tls::until_untrusted(tls, chain) => {
                tracing::info!("closed a connection whose certificate is not trusted any more");
            }
        }
        Some(())
    }

    async fn serve(self: &Arc<Self>, stream: Stream) {
        let was_used = AtomicBool::new(false);
        let service = Requests { connections: self, was_used: &was_used };
        let mut connection = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        let never_used = async {
            sleep(PATIENCE).await;
            if was_used.load(Ordering::Relaxed) {
                pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            _ = after_other_tasks(connection.as_mut()) => return,
            () = self.closing.cancelled() => {}
            () = never_used => {}
        }
        connection.as_mut().graceful_shutdown();
        // A call may have begun at the last moment. It is waited for; a silent peer is not.
        if timeout(PATIENCE, connection.as_mut()).await.is_err() && was_used.load(Ordering::Relaxed)
        {
            let _ = connection.await;
        }
    }
}

impl Service<Request<Incoming>> for Requests<'_> {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Reply;

    fn call(&self, request: Request<Incoming>) -> Reply {
        self.was_used.store(true, Ordering::Relaxed);
        let Connections { grpc, web, .. } = self.connections;
        // Browsers speak HTTP/2 only over TLS, and must ask before they send this type to another site.
        let content_type = request.headers().get(CONTENT_TYPE).map(|value| value.as_bytes());
        let suffix = content_type.and_then(|value| value.strip_prefix(b"application/grpc"));
        // gRPC-Web comes from browsers, and so must pass the checks of `Host` and origin.
        let is_grpc = request.version() == Version::HTTP_2
            && suffix.is_some_and(|it| !it.starts_with(b"-web"));
        if let Some(grpc) = grpc.as_ref().filter(|_| is_grpc) {
            return grpc.route(request.map(Body::new));
        }
        web.clone().oneshot(request).map_ok(|response| response.map(Body::new)).boxed()
    }
}

/// HTTP/1 has no ping, so only TCP can find out that the reader of a quiet stream has vanished.
/// `TCP_USER_TIMEOUT` would find one with unsent data sooner, but also resets a reader who only pauses.
fn keep_alive(stream: &TcpStream, silence: Duration) -> std::io::Result<()> {
    const PROBES: u32 = 4;
    // The system counts whole seconds, up to about nine hours.
    let in_range = |span: Duration| span.clamp(Duration::from_secs(1), Duration::from_secs(32_767));
    let probes = TcpKeepalive::new().with_time(in_range(silence));
    let probes = probes.with_interval(in_range(silence / PROBES)).with_retries(PROBES);
    SockRef::from(stream).set_tcp_keepalive(&probes)
}

/// tokio runs a woken task next, so a connection would make a system call for every reply. One that
/// wakes itself goes to the back of the queue, and then sends all that are ready at once.
fn after_other_tasks<F: Future + Unpin>(mut future: F) -> impl Future<Output = F::Output> {
    let mut has_waited = false;
    poll_fn(move |context| {
        has_waited = !has_waited;
        if has_waited {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        Pin::new(&mut future).poll(context)
    })
}
