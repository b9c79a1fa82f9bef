//! Finds the service for a call, and admits the referee's own, whichever way they came in.

use std::{convert::Infallible, hash::RandomState, mem, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use tonic::{
    Code, Status,
    body::Body,
    codec::CompressionEncoding,
    codegen::http::{self, HeaderMap, header::AUTHORIZATION},
};
use tonic_health::server::HealthReporter;
use tower::Service as _;

use super::{
    call_recorder::Measurement,
    deadline::Deadline,
    handlers::Handlers,
    methods::{self, Method},
    request_reader::{self, Encoding, Intake},
    standard_services::OpenServices,
};
use crate::{
    auth::{Authenticator, TokenClaims, bearer},
    fairness::{Call, CallerId, Connection},
    proto::game_service_server::{GameServiceServer, SERVICE_NAME},
    service::{self, Cause, Error, Service},
    telemetry::Tracer,
};

pub(super) type Request = http::Request<Body>;
pub(super) type Response = http::Response<Body>;
pub(crate) type Reply = BoxFuture<'static, Result<Response, Infallible>>;

pub(crate) struct Router {
    pub methods: Vec<Method>,
    service: Service,
    access: Arc<Authenticator>,
    tracer: Tracer,
    intake: Intake,
    scope_hasher: RandomState,
    handlers: GameServiceServer<Handlers>,
    open: OpenServices,
}

/// What a request's headers have shown.
#[derive(Clone)]
pub(crate) struct CallContext {
    pub call: Arc<Call>,
    /// `None` if it is for none of the referee's methods.
    credential: Option<Credential>,
}

#[derive(Clone)]
struct Credential {
    method_index: usize,
    /// The key has no grant.
    grant: service::Result<Option<Box<TokenClaims>>>,
    /// How often the keys had been replaced when it was checked.
    reloads: u64,
}

impl CallContext {
    /// For a port that does not serve the referee.
    pub fn anonymous<B>(request: &http::Request<B>, connection: &Arc<Connection>) -> Self {
        Self { call: connection.begin_call(None, request), credential: None }
    }
}

impl Router {
    pub async fn new(
        service: Service,
        access: Arc<Authenticator>,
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
            scope_hasher: RandomState::new(),
            handlers: GameServiceServer::new(handlers).accept_compressed(CompressionEncoding::Gzip),
            open: OpenServices::new(health).await?,
        })
    }

    /// Finds out whose call a request is, as soon as its headers have come.
    pub fn begin<B>(
        &self,
        request: &http::Request<B>,
        connection: &Arc<Connection>,
    ) -> CallContext {
        let credential = self.index_of(request.uri().path()).map(|method_index| {
            let reloads = self.access.reloads();
            Credential { method_index, grant: self.authenticate(request.headers()), reloads }
        });
        let caller = match credential.as_ref().map(|credential| &credential.grant) {
            Some(Ok(Some(grant))) => Some(grant.scope.caller_id(&self.scope_hasher)),
            Some(Ok(None)) => Some(CallerId::Key),
            Some(Err(_)) | None => None,
        };
        CallContext { call: connection.begin_call(caller, request), credential }
    }

    /// Takes any gRPC call.
    pub fn route(self: &Arc<Self>, mut request: Request, context: CallContext) -> Reply {
        let router = self.clone();
        if context.credential.is_none() {
            return async move { Ok(router.open.call(request, &context.call, &router.intake).await) }
                .boxed();
        }
        async move { Ok(router.call(&mut request, &context, Encoding::GRPC).await) }.boxed()
    }

    pub fn method_of(&self, context: &CallContext) -> Option<&Method> {
        self.methods.get(context.credential.as_ref()?.method_index)
    }

    /// Takes a call to one of the referee's methods. Whatever comes of it is measured.
    /// The arguments are borrowed, or each nested future would hold a copy of its own.
    pub async fn call(
        &self,
        request: &mut Request,
        context: &CallContext,
        encoding: Encoding,
    ) -> Response {
        let CallContext { call, credential: Some(credential) } = context else {
            return Status::from(Error::from(Cause::Bug("a call has no method"))).into_http();
        };
        let method = &self.methods[credential.method_index];
        let measurement =
            Measurement::start(method, request.headers(), self.service.metrics(), &self.tracer);
        let outcome = match Deadline::of(request.headers()) {
            Ok(None) => self.admit(request, credential, call, encoding, None).await,
            Ok(Some(deadline)) => {
                let admitting = self.admit(request, credential, call, encoding, Some(deadline));
                // Boxed, so that a call with no deadline does not carry its state.
                Box::pin(deadline.limit(admitting)).await
            }
            Err(invalid) => Err(invalid.into()),
        };
        let response = outcome.unwrap_or_else(Status::into_http);
        measurement.end(code_of(&response));
        response
    }

    /// Checks the credential, reads the request within its limits, and waits for a token's turn.
    async fn admit(
        &self,
        request: &mut Request,
        credential: &Credential,
        call: &Call,
        encoding: Encoding,
        deadline: Option<Deadline>,
    ) -> Result<Response, Status> {
        let method = &self.methods[credential.method_index];
        let grant = credential.grant.as_ref().map_err(Error::clone)?.as_deref();
        if let Some(grant) = grant {
            grant.scope.allows(method.needs)?;
        }
        self.intake.read(method, request, encoding, call).await?;
        if let Some(deadline) = deadline {
            request.extensions_mut().insert(deadline);
        }
        let Some(grant) = grant else {
            self.check_again(request, credential)?;
            return Ok(self.handle(request).await);
        };
        request.extensions_mut().insert(grant.clone());
        // Boxed, so that the key's calls do not carry its state.
        Box::pin(self.handle_in_turn(method, request, credential, call)).await
    }

    async fn handle_in_turn(
        &self,
        method: &Method,
        request: &mut Request,
        credential: &Credential,
        call: &Call,
    ) -> Result<Response, Status> {
        let _turn = call.wait_in_line().await;
        self.check_again(request, credential)?;
        let is_stream = method.descriptor.is_server_streaming();
        if is_stream && !call.may_stream(self.service.free_watchers(), self.service.max_watchers())
        {
            return Err(
                Error::from(Cause::Overloaded("this token has its share of the streams")).into()
            );
        }
        let response = self.handle(request).await;
        if is_stream && code_of(&response) == Code::Ok {
            call.become_stream();
        }
        Ok(response)
    }

    fn authenticate(&self, headers: &HeaderMap) -> service::Result<Option<Box<TokenClaims>>> {
        let credential = headers.get(AUTHORIZATION).and_then(|value| bearer(value.as_bytes()));
        Ok(self.access.authenticate(credential, || self.service.now())?.map(Box::new))
    }

    /// A caller can hold a call back, and so keep it until its key is gone or its token has expired.
    fn check_again(&self, request: &Request, credential: &Credential) -> service::Result<()> {
        let has_expired =
            matches!(&credential.grant, Ok(Some(grant)) if grant.expires() <= self.service.now());
        if has_expired || self.access.reloads() != credential.reloads {
            self.authenticate(request.headers())?;
        }
        Ok(())
    }

    fn handle(&self, request: &mut Request) -> impl Future<Output = Response> + use<> {
        // The generated service is always ready.
        self.handlers
            .clone()
            .call(mem::take(request))
            .map(|Ok(response)| request_reader::explain_undecodable(response))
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
