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

use super::limits::Limits;
use crate::{
    fairness::{Connection, ReplyBody, RequestBody, Socket},
    grpc::{CallContext, ResponseFuture, Router},
};

/// Common balancers keep an idle connection for 60 s, and must be the ones to close it.
const HTTP1_IDLE_TIMEOUT: Duration = Duration::from_secs(75);

/// One type for both, so that hyper is compiled once.
type Transport = Either<TcpStream, Box<TlsStream<TcpStream>>>;

pub(super) struct HttpServer {
    /// `None` on a port that answers only probes.
    pub router: Option<Arc<Router>>,
    pub web: axum::Router,
    pub limits: Limits,
}

/// Runs the tasks of a connection's HTTP/2 calls. hyper hands each over right after its `begin_call`.
#[derive(Clone)]
struct CallExecutor(Arc<Connection>);

impl HttpServer {
    /// Returns when the connection ends. Once `closing` is cancelled, it tells the client to go.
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
        // The last part of the time is for saying goodbye, in which a call may still begin.
        let header_timeout = self.limits.header_timeout();
        let goaway_time = header_timeout / 20;
        tokio::select! {
            biased;
            _ = serving.as_mut() => return,
            () = closing.cancelled() => {}
            () = headers_overdue(&connection, header_timeout - goaway_time) => {}
        }
        serving.as_mut().graceful_shutdown();
        // A call is waited for, and a silent peer is not.
        if timeout(goaway_time, serving.as_mut()).await.is_err()
            && connection.awaiting_headers().is_none()
        {
            let _ = serving.await;
        }
    }

    /// Begins a call, and returns the work that answers it.
    fn begin_call(
        &self,
        request: Request<Incoming>,
        connection: &Arc<Connection>,
    ) -> impl Future<Output = Result<Response<ReplyBody<Body>>, Infallible>> + Send + use<> {
        let router = self.router.as_ref();
        let context = match router {
            Some(router) => router.begin_call(&request, connection),
            None => CallContext::anonymous(&request, connection),
        };
        let call = context.call.clone();
        let reply = match router.filter(|_| is_grpc(&request)) {
            Some(router) if call.has_key() => router.route_grpc(request.map(Body::new), context),
            Some(router) => router.route_grpc(self.with_draining_body(request, &context), context),
            None => self.answer_http(self.with_draining_body(request, &context), context),
        };
        reply.map_ok(|response| response.map(|body| ReplyBody::new(body, call)))
    }

    fn with_draining_body(
        &self,
        request: Request<Incoming>,
        context: &CallContext,
    ) -> Request<Body> {
        let timeout = self.limits.request_timeout;
        request.map(|body| Body::new(RequestBody::new(body, context.call.clone(), timeout)))
    }

    fn answer_http(&self, mut request: Request<Body>, context: CallContext) -> ResponseFuture {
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

fn connection_builder(limits: Limits, executor: CallExecutor) -> auto::Builder<CallExecutor> {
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
        let awaited = connection.awaiting_headers();
        if awaited != timer.as_ref().map(|(request, _)| *request) {
            timer = awaited.map(|request| (request, Box::pin(sleep(limit))));
        }
        timer.as_mut().map_or(Poll::Pending, |(_, timer)| timer.as_mut().poll(context))
    })
}
