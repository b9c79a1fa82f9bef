//! Serves gRPC and plain HTTP on one connection.

use std::{
    convert::Infallible,
    future::{pending, poll_fn},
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
use tokio::{
    net::TcpStream,
    time::{Sleep, sleep, timeout},
};
use tokio_rustls::server::TlsStream;
use tokio_util::{either::Either, sync::CancellationToken};
use tonic::body::Body;
use tower::ServiceExt;

use super::limits::PortLimits;
use crate::{
    fairness::{Connection, ReplyBody, RequestBody, Socket},
    grpc::{CallContext, ResponseFuture, Router},
};

/// How long an idle HTTP/1 connection stays open. Common load balancers keep one for 60 s, and must
/// be the side that closes it.
const HTTP1_IDLE_TIMEOUT: Duration = Duration::from_secs(75);

/// A plain or a TLS stream. It is one type, so that hyper is compiled once.
type Transport = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// Speaks HTTP/1 and HTTP/2 on a port's connections, and passes each request to `grpc` or `web`.
pub(super) struct HttpServer {
    /// `None` on a port that answers only probes.
    pub router: Option<Arc<Router>>,
    /// The routes of everything that is not plain gRPC.
    pub web: axum::Router,
    pub limits: PortLimits,
}

/// Runs each HTTP/2 call of a connection in its caller's turns. hyper hands a call over right after
/// [`HttpServer::begin_call`], so it is always the connection's latest.
#[derive(Clone)]
struct CallExecutor(Arc<Connection>);

impl HttpServer {
    /// Serves a connection until it ends. It is shut down gracefully when `closing` is cancelled,
    /// or when a request's headers are overdue.
    pub async fn serve(
        &self,
        stream: Transport,
        connection: Arc<Connection>,
        closing: &CancellationToken,
    ) {
        let http = connection_builder(self.limits, CallExecutor(connection.clone()));
        let socket = TokioIo::new(Socket::new(stream, connection.clone()));
        let requests = service_fn(|request| self.begin_call(request, &connection));
        let mut serving = pin!(http.serve_connection(socket, requests));
        // The last twentieth of the timeout is for the graceful shutdown, in which a call may still
        // begin.
        let header_timeout = self.limits.header_timeout();
        let grace_period = header_timeout / 20;
        tokio::select! {
            biased;
            _ = serving.as_mut() => return,
            () = closing.cancelled() => {}
            () = headers_overdue(&connection, header_timeout - grace_period) => {}
        }
        serving.as_mut().graceful_shutdown();
        let has_ended = timeout(grace_period, serving.as_mut()).await.is_ok();
        // Wait for calls in progress, but not for a peer that still owes its headers.
        if !has_ended && connection.awaiting_headers().is_none() {
            let _ = serving.await;
        }
    }

    /// The entry of every request, which hyper calls as soon as the headers have come. Finds out
    /// whose call it is, and returns the work that answers it.
    fn begin_call(
        &self,
        request: Request<Incoming>,
        connection: &Arc<Connection>,
    ) -> impl Future<Output = Result<Response<ReplyBody<Body>>, Infallible>> + Send + use<> {
        let context = match &self.router {
            Some(router) => router.begin_call(&request, connection),
            None => CallContext::anonymous(&request, connection),
        };
        let call = context.call.clone();
        let response = match &self.router {
            Some(router) if is_grpc(&request) => {
                // `fairness` does not count the key's memory, so its gRPC bodies need no draining.
                let request = if call.has_key() {
                    request.map(Body::new)
                } else {
                    self.with_draining_body(request, &context)
                };
                router.route_grpc(request, context)
            }
            _ => self.route_web(self.with_draining_body(request, &context), context),
        };
        response.map_ok(|response| response.map(|body| ReplyBody::new(body, call)))
    }

    /// Wraps a request's body so that it is read to its end, even if the call is refused before
    /// that.
    fn with_draining_body(
        &self,
        request: Request<Incoming>,
        context: &CallContext,
    ) -> Request<Body> {
        let timeout = self.limits.request_timeout;
        request.map(|body| Body::new(RequestBody::new(body, context.call.clone(), timeout)))
    }

    /// Sends a request that is not plain gRPC to the routes of `web`.
    fn route_web(&self, mut request: Request<Body>, context: CallContext) -> ResponseFuture {
        let call = context.call.clone();
        let is_http2 = request.version() == Version::HTTP_2;
        request.extensions_mut().insert(context);
        let response = self.web.clone().oneshot(request).map_ok(|response| response.map(Body::new));
        if is_http2 || call.has_key() {
            return response.boxed();
        }
        // hyper would run an HTTP/1 call in the connection's turn that read it, which was not yet
        // its caller's. So the call gets a task of its own.
        let task = call.spawn(response).fallible();
        async move {
            // The task is cancelled only together with its connection.
            let Some(response) = task.await else { return pending().await };
            response
        }
        .boxed()
    }
}

impl<F: Future<Output = ()> + Send + 'static> Executor<F> for CallExecutor {
    fn execute(&self, call: F) {
        self.0.spawn_latest_call(call);
    }
}

/// hyper's settings for both versions of HTTP.
fn connection_builder(limits: PortLimits, executor: CallExecutor) -> auto::Builder<CallExecutor> {
    let mut http = auto::Builder::new(executor);
    http.http1()
        .timer(TokioTimer::new())
        .header_read_timeout(HTTP1_IDLE_TIMEOUT)
        .max_buf_size(64 << 10);
    http.http2()
        .timer(TokioTimer::new())
        .auto_date_header(false)
        .max_concurrent_streams(limits.max_streams)
        // h2 cuts a connection off once its small unread frames, at 256 bytes each, fill half of
        // this window. Every call in flight may have two.
        .initial_connection_window_size(limits.max_streams.clamp(1 << 10, 1 << 20) << 10)
        .max_local_error_reset_streams(1024)
        // A client may cancel all its calls at once.
        .max_pending_accept_reset_streams(limits.max_streams as usize)
        .max_send_buf_size(64 << 10)
        .keep_alive_interval(limits.keepalive)
        .keep_alive_timeout(limits.keepalive);
    http
}

/// Whether a request is plain gRPC, which skips the cross-site checks of `web`.
fn is_grpc(request: &Request<Incoming>) -> bool {
    // Browsers speak HTTP/2 only over TLS, and must ask before they send this type to another site.
    let content_type = request.headers().get(CONTENT_TYPE).map(|value| value.as_bytes());
    let suffix = content_type.and_then(|value| value.strip_prefix(b"application/grpc"));
    // gRPC-Web comes from browsers, and so must pass the checks of `Host` and origin.
    request.version() == Version::HTTP_2
        && suffix.is_some_and(|suffix| !suffix.starts_with(b"-web"))
}

/// Resolves once the connection has waited `limit` for one request's headers. hyper's own timer
/// would count idle time too. Poll this after the connection, since only its reads begin or end a
/// wait.
fn headers_overdue(connection: &Connection, limit: Duration) -> impl Future<Output = ()> {
    let mut timed_wait = None;
    let mut timer: Option<Pin<Box<Sleep>>> = None;
    poll_fn(move |context| {
        let current_wait = connection.awaiting_headers();
        if current_wait != timed_wait {
            timed_wait = current_wait;
            timer = current_wait.map(|_| Box::pin(sleep(limit)));
        }
        match &mut timer {
            Some(timer) => timer.as_mut().poll(context),
            None => Poll::Pending,
        }
    })
}
