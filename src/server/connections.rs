//! Accepts connections within their limits, and serves gRPC and plain HTTP on each.

use std::{
    convert::Infallible,
    future::{pending, poll_fn},
    io,
    pin::{Pin, pin},
    sync::Arc,
    task::Poll,
    time::Duration,
};

use futures_util::{FutureExt, TryFutureExt};
use hyper::{
    Request, Response, Version, body::Incoming, header::CONTENT_TYPE, rt::Executor,
    service::service_fn,
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::conn::auto,
};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    net::{TcpListener, TcpStream},
    task::yield_now,
    time::{Sleep, sleep, timeout},
};
use tokio_rustls::server::TlsStream;
use tokio_util::{either::Either, sync::CancellationToken, task::TaskTracker};
use tonic::body::Body;
use tower::ServiceExt;

use super::tls::{self, Tls};
use crate::{
    fairness::{Connection, Fairness, ReplyBody, RequestBody, Socket},
    grpc::{CallContext, Reply, Router},
    service::Service,
};

/// For a connection's first bytes, for a TLS handshake, and for a request's headers.
const HEADER_TIMEOUT: Duration = Duration::from_secs(20);
/// Common balancers keep an idle connection for 60 s, and must be the ones to close it.
const HTTP1_IDLE: Duration = Duration::from_secs(75);
/// An accept that failed for want of descriptors fails again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// About as long as a caller's turn, when each makes room by closing another connection.
const ACCEPTS_PER_TURN: usize = 32;

/// One type for both, so that hyper is compiled once.
type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub max_connections: usize,
    /// For unfinished, unread and unauthenticated calls, as `fairness` counts them.
    pub max_held_bytes: usize,
    pub max_streams: u32,
    /// A silent peer is pinged after this long, and dropped after as long again.
    pub keepalive: Duration,
    pub request_timeout: Duration,
}

pub(super) struct Connections {
    /// `None` on a port that answers only probes.
    referee: Option<(Arc<Router>, Service)>,
    web: axum::Router,
    tls: Option<Tls>,
    limits: Limits,
    fairness: Arc<Fairness>,
    tasks: TaskTracker,
    closing: CancellationToken,
}

/// Runs the tasks of a connection's HTTP/2 calls. hyper hands each over right after its `begin`.
#[derive(Clone)]
struct CallExecutor(Arc<Connection>);

/// Counts a connection in the metrics while it lives.
struct ConnectionGauge(Arc<Connections>);

impl Connections {
    pub fn new(
        referee: Option<(Arc<Router>, Service)>,
        web: axum::Router,
        tls: Option<Tls>,
        limits: Limits,
    ) -> Arc<Self> {
        Arc::new(Self {
            referee,
            web,
            tls,
            limits,
            fairness: Fairness::new(limits.max_connections, limits.max_held_bytes),
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
        })
    }

    pub async fn accept_from(self: &Arc<Self>, listener: &TcpListener) -> Infallible {
        let accepting = async {
            loop {
                for _ in 0..ACCEPTS_PER_TURN {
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

    /// Tells clients to go, and waits until their calls have ended.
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
                return sleep(ACCEPT_PAUSE).await;
            }
        };
        let Some(slot) = self.fairness.make_room().await else {
            tracing::debug!(%peer, "closed a connection beyond --max-connections");
            return self.note_refusal();
        };
        let greet = |connection| self.tasks.track_future(self.clone().greet(stream, connection));
        self.fairness.spawn(slot, peer.ip(), greet).await;
    }

    fn header_timeout(&self) -> Duration {
        HEADER_TIMEOUT.min(self.limits.request_timeout)
    }

    fn note_refusal(&self) {
        if let Some((_, service)) = &self.referee {
            service.note_refused_connection();
        }
    }

    async fn greet(self: Arc<Self>, stream: TcpStream, connection: Arc<Connection>) {
        let _gauge = ConnectionGauge::new(self.clone());
        // hyper and rustls make their buffers at once, and a silent connection needs none.
        let mut first_byte = [0];
        let first_bytes = timeout(self.header_timeout(), stream.peek(&mut first_byte));
        let Some(Ok(Ok(1))) = self.closing.run_until_cancelled(first_bytes).await else { return };
        connection.note_first_bytes();
        // Without it the connection is only slower.
        let _ = stream.set_nodelay(true);
        // Or the kernel would hold megabytes for each peer who does not read.
        #[cfg(target_os = "linux")]
        let _ = SockRef::from(&stream).set_tcp_notsent_lowat(64 << 10);
        if let Err(error) = keep_alive(&stream, self.limits.keepalive) {
            tracing::debug!(%error, "cannot set a connection's TCP keepalive");
        }
        match self.tls.clone() {
            Some(tls) => drop(Box::pin(self.serve_tls(stream, tls, connection)).await),
            None => self.serve(Either::Left(stream), connection).await,
        }
    }

    async fn serve_tls(
        &self,
        stream: TcpStream,
        mut tls: Tls,
        connection: Arc<Connection>,
    ) -> Option<()> {
        let handshake = timeout(HEADER_TIMEOUT, tls.borrow_and_update().acceptor.accept(stream));
        let stream = self.closing.run_until_cancelled(handshake).await?.ok()?;
        let stream = stream.inspect_err(|error| tracing::debug!(%error, "a TLS handshake failed"));
        let stream = Box::new(stream.ok()?);
        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
        tokio::select! {
            () = self.serve(Either::Right(stream), connection) => {}
            () = tls::until_untrusted(tls, chain) => {
                tracing::info!("closed a connection whose certificate is not trusted any more");
            }
        }
        Some(())
    }

    async fn serve(&self, stream: Stream, connection: Arc<Connection>) {
        let http = http_settings(self.limits, CallExecutor(connection.clone()));
        let socket = TokioIo::new(Socket::new(stream, connection.clone()));
        let requests = service_fn(|request| self.begin(request, &connection));
        let mut serving = pin!(http.serve_connection(socket, requests));
        // The last part of the time is for saying goodbye, in which a call may still begin.
        let header_timeout = self.header_timeout();
        let goodbye = header_timeout / 20;
        tokio::select! {
            biased;
            _ = serving.as_mut() => return,
            () = self.closing.cancelled() => {}
            () = headers_overdue(&connection, header_timeout - goodbye) => {}
        }
        serving.as_mut().graceful_shutdown();
        // A call is waited for, and a silent peer is not.
        if timeout(goodbye, serving.as_mut()).await.is_err()
            && connection.awaited_request().is_none()
        {
            let _ = serving.await;
        }
    }

    /// Begins a call, and returns the work that answers it.
    fn begin(
        &self,
        request: Request<Incoming>,
        connection: &Arc<Connection>,
    ) -> impl Future<Output = Result<Response<ReplyBody<Body>>, Infallible>> + Send + use<> {
        let router = self.referee.as_ref().map(|(router, _)| router);
        let context = match router {
            Some(router) => router.begin(&request, connection),
            None => CallContext::anonymous(&request, connection),
        };
        let call = context.call.clone();
        let reply = match router.filter(|_| is_grpc(&request)) {
            Some(router) if call.has_key() => router.route(request.map(Body::new), context),
            Some(router) => router.route(self.read_to_its_end(request, &context), context),
            None => self.answer_http(self.read_to_its_end(request, &context), context),
        };
        reply.map_ok(|response| response.map(|body| ReplyBody::new(body, call)))
    }

    fn read_to_its_end(&self, request: Request<Incoming>, context: &CallContext) -> Request<Body> {
        let timeout = self.limits.request_timeout;
        request.map(|body| Body::new(RequestBody::new(body, context.call.clone(), timeout)))
    }

    fn answer_http(&self, mut request: Request<Body>, context: CallContext) -> Reply {
        let (call, version) = (context.call.clone(), request.version());
        request.extensions_mut().insert(context);
        let reply = self.web.clone().oneshot(request).map_ok(|response| response.map(Body::new));
        if version == Version::HTTP_2 || call.has_key() {
            return reply.boxed();
        }
        // hyper would run an HTTP/1 call in the turn that read it, which is not yet its caller's.
        let task = call.spawn(reply).fallible();
        async move {
            // It is cancelled only together with its connection.
            let Some(reply) = task.await else { return pending().await };
            reply
        }
        .boxed()
    }
}

impl<F: Future<Output = ()> + Send + 'static> Executor<F> for CallExecutor {
    fn execute(&self, call: F) {
        self.0.spawn_latest_call(call);
    }
}

impl ConnectionGauge {
    fn new(connections: Arc<Connections>) -> Self {
        if let Some((_, service)) = &connections.referee {
            service.metrics().connections.inc();
        }
        Self(connections)
    }
}

impl Drop for ConnectionGauge {
    fn drop(&mut self) {
        if let Some((_, service)) = &self.0.referee {
            service.metrics().connections.dec();
        }
    }
}

fn http_settings(limits: Limits, executor: CallExecutor) -> auto::Builder<CallExecutor> {
    let mut http = auto::Builder::new(executor);
    http.http1().timer(TokioTimer::new()).header_read_timeout(HTTP1_IDLE).max_buf_size(64 << 10);
    http.http2()
        .timer(TokioTimer::new())
        .auto_date_header(false)
        .max_concurrent_streams(limits.max_streams)
        // h2 cuts a connection off once its small unread frames, at 256 bytes each, fill half of
        // this window. Every call in flight may have two.
        .initial_connection_window_size(limits.max_streams.clamp(1 << 10, 1 << 20) << 10)
        .max_local_error_reset_streams(1024)
        // A client that cancels all its calls at once is within its rights.
        .max_pending_accept_reset_streams(limits.max_streams as usize)
        .max_send_buf_size(64 << 10)
        .keep_alive_interval(limits.keepalive)
        .keep_alive_timeout(limits.keepalive);
    http
}

fn is_grpc(request: &Request<Incoming>) -> bool {
    // Browsers speak HTTP/2 only over TLS, and must ask before they send this type to another site.
    let content_type = request.headers().get(CONTENT_TYPE).map(|value| value.as_bytes());
    let suffix = content_type.and_then(|value| value.strip_prefix(b"application/grpc"));
    // gRPC-Web comes from browsers, and so must pass the checks of `Host` and origin.
    request.version() == Version::HTTP_2 && suffix.is_some_and(|it| !it.starts_with(b"-web"))
}

/// Ends once one request's headers have been due for `limit`. hyper's own timer counts idle time too.
/// Poll it after the connection, whose reads are what can change that.
fn headers_overdue(connection: &Connection, limit: Duration) -> impl Future<Output = ()> {
    let mut timer: Option<(u64, Pin<Box<Sleep>>)> = None;
    poll_fn(move |context| {
        let awaited = connection.awaited_request();
        if awaited != timer.as_ref().map(|(request, _)| *request) {
            timer = awaited.map(|request| (request, Box::pin(sleep(limit))));
        }
        timer.as_mut().map_or(Poll::Pending, |(_, timer)| timer.as_mut().poll(context))
    })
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
