//! Finds the service for a call, and admits the referee's own, whichever way they came in.

use std::{convert::Infallible, mem, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use tonic::{
    Code, Status,
    body::Body,
    codec::CompressionEncoding,
    codegen::http::{self, header::AUTHORIZATION},
};
use tonic_health::server::HealthReporter;
use tower::Service as _;

use super::{
    access::Access,
    deadline::Deadline,
    grant::Grant,
    handlers::Handlers,
    intake::{self, Encoding, Intake},
    lines::Lines,
    measure::Call,
    methods::{self, Method},
    open::OpenServices,
    proto::game_service_server::{GameServiceServer, SERVICE_NAME},
};
use crate::{
    service::{self, Service},
    telemetry::Tracer,
};

pub(super) type Request = http::Request<Body>;
pub(super) type Response = http::Response<Body>;
pub(crate) type Reply = BoxFuture<'static, Result<Response, Infallible>>;

pub(crate) struct Router {
    pub methods: Vec<Method>,
    service: Service,
    access: Arc<Access>,
    tracer: Tracer,
    intake: Intake,
    lines: Lines,
    handlers: GameServiceServer<Handlers>,
    open: OpenServices,
}

impl Router {
    pub async fn new(
        service: Service,
        access: Arc<Access>,
        tracer: Tracer,
        request_timeout: Duration,
        health: &HealthReporter,
    ) -> anyhow::Result<Self> {
        let handlers = Handlers { service: service.clone(), access: access.clone() };
        Ok(Self {
            methods: methods::all()?,
            service,
            access,
            tracer,
            intake: Intake::new(request_timeout),
            lines: Lines::default(),
            handlers: GameServiceServer::new(handlers).accept_compressed(CompressionEncoding::Gzip),
            open: OpenServices::new(health).await?,
        })
    }

    /// Takes any gRPC call.
    pub fn route(self: &Arc<Self>, mut request: Request) -> Reply {
        let Some(index) = self.index_of(request.uri().path()) else {
            return self.open.call(request);
        };
        let router = self.clone();
        async move { Ok(router.call(&router.methods[index], &mut request, Encoding::GRPC).await) }
            .boxed()
    }

    pub fn method_at(&self, path: &str) -> Option<&Method> {
        self.methods.get(self.index_of(path)?)
    }

    /// Takes a call to one of the referee's methods. Whatever comes of it is measured.
    /// The request is borrowed, or each nested future would hold a copy of its own.
    pub async fn call(
        &self,
        method: &Method,
        request: &mut Request,
        encoding: Encoding,
    ) -> Response {
        let call = Call::start(method, request.headers(), self.service.metrics(), &self.tracer);
        let outcome = match Deadline::of(request.headers()) {
            Ok(None) => self.admit(method, request, encoding, None).await,
            Ok(Some(deadline)) => {
                // Boxed, so that a call with no deadline does not carry its state.
                Box::pin(deadline.limit(self.admit(method, request, encoding, Some(deadline))))
                    .await
            }
            Err(invalid) => Err(invalid.into()),
        };
        let response = outcome.unwrap_or_else(Status::into_http);
        call.end(code_of(&response));
        response
    }

    /// Checks the credential, reads the request within its limits, and waits for a token's turn.
    async fn admit(
        &self,
        method: &Method,
        request: &mut Request,
        encoding: Encoding,
        deadline: Option<Deadline>,
    ) -> Result<Response, Status> {
        let reloads = self.access.reloads();
        let grant = self.check_credential(method, request)?;
        self.intake.read(method, request, encoding, intake::limit_for(grant.as_ref())).await?;
        if let Some(deadline) = deadline {
            request.extensions_mut().insert(deadline);
        }
        let Some(grant) = grant else {
            return Ok(self.handle_if_still_admitted(method, request, reloads).await);
        };
        let place = self.lines.join(&grant.scope)?;
        request.extensions_mut().insert(grant);
        let in_turn =
            place.in_turn(method, || self.handle_if_still_admitted(method, request, reloads));
        Ok(Box::pin(in_turn).await)
    }

    fn check_credential(
        &self,
        method: &Method,
        request: &Request,
    ) -> service::Result<Option<Grant>> {
        let authorization = request.headers().get(AUTHORIZATION).map(|value| value.as_bytes());
        self.access.admit(method.needs, authorization, || self.service.now())
    }

    /// A caller can hold a call back, and so keep it until its key is gone or its token has expired.
    async fn handle_if_still_admitted(
        &self,
        method: &Method,
        request: &mut Request,
        reloads: u64,
    ) -> Response {
        let grant: Option<&Grant> = request.extensions().get();
        let has_expired = grant.is_some_and(|grant| grant.expires() <= self.service.now());
        if (has_expired || self.access.reloads() != reloads)
            && let Err(refusal) = self.check_credential(method, request)
        {
            return Status::from(refusal).into_http();
        }
        self.handle(request).await
    }

    fn handle(&self, request: &mut Request) -> impl Future<Output = Response> + use<> {
        // The generated service is always ready.
        self.handlers
            .clone()
            .call(mem::take(request))
            .map(|Ok(response)| intake::explain_undecodable(response))
    }

    fn index_of(&self, path: &str) -> Option<usize> {
        let name = path.strip_prefix('/')?.strip_prefix(SERVICE_NAME)?.strip_prefix('/')?;
        self.methods.iter().position(|method| method.name == name)
    }
}

/// A call that fails before its first message has its status in the headers.
pub(super) fn code_of(response: &Response) -> Code {
    let code = response.headers().get(Status::GRPC_STATUS);
    code.map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes()))
}
