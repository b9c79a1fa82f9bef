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
    call_recorder::CallRecorder,
    deadline::Deadline,
    handlers::Handlers,
    methods::{self, Method},
    request_reader::{self, BodyFormat, RequestReader},
    standard_services::StandardServices,
};
use crate::{
    auth::{Authenticator, TokenClaims, bearer_credential},
    fairness::{ActiveCall, CallerId, Connection},
    proto::game_service_server::{GameServiceServer, SERVICE_NAME},
    service::{self, Cause, Error, Service},
    telemetry::Tracer,
};

pub(super) type Request = http::Request<Body>;
pub(super) type Response = http::Response<Body>;
pub(crate) type ResponseFuture = BoxFuture<'static, Result<Response, Infallible>>;

pub(crate) struct Router {
    pub methods: Vec<Method>,
    service: Service,
    authenticator: Arc<Authenticator>,
    tracer: Tracer,
    request_reader: RequestReader,
    scope_hasher: RandomState,
    handlers: GameServiceServer<Handlers>,
    standard_services: StandardServices,
}

/// What a request's headers have shown.
#[derive(Clone)]
pub(crate) struct CallContext {
    pub call: Arc<ActiveCall>,
    /// `None` if it is for none of the referee's methods.
    credential: Option<Credential>,
}

#[derive(Clone)]
struct Credential {
    method_index: usize,
    /// The key has no grant.
    claims: service::Result<Option<Box<TokenClaims>>>,
    /// How often the keys had been replaced when it was checked.
    key_generation: u64,
}

impl CallContext {
    /// For a port that does not serve the referee.
    pub fn anonymous<B>(request: &http::Request<B>, connection: &Arc<Connection>) -> Self {
        Self { call: ActiveCall::begin(connection, None, request), credential: None }
    }
}

impl Router {
    pub async fn new(
        service: Service,
        authenticator: Arc<Authenticator>,
        tracer: Tracer,
        request_timeout: Duration,
        health: &HealthReporter,
    ) -> anyhow::Result<Self> {
        let handlers = Handlers { service: service.clone(), access: authenticator.clone() };
        Ok(Self {
            methods: methods::all()?,
            service,
            authenticator,
            tracer,
            request_reader: RequestReader::new(request_timeout),
            scope_hasher: RandomState::new(),
            handlers: GameServiceServer::new(handlers).accept_compressed(CompressionEncoding::Gzip),
            standard_services: StandardServices::new(health).await?,
        })
    }

    /// Finds out whose call a request is, as soon as its headers have come.
    pub fn begin_call<B>(
        &self,
        request: &http::Request<B>,
        connection: &Arc<Connection>,
    ) -> CallContext {
        let credential = self.method_index(request.uri().path()).map(|method_index| {
            let key_generation = self.authenticator.key_generation();
            Credential {
                method_index,
                claims: self.authenticate(request.headers()),
                key_generation,
            }
        });
        let caller = match credential.as_ref().map(|credential| &credential.claims) {
            Some(Ok(Some(claims))) => Some(claims.scope.caller_id(&self.scope_hasher)),
            Some(Ok(None)) => Some(CallerId::Key),
            Some(Err(_)) | None => None,
        };
        CallContext { call: ActiveCall::begin(connection, caller, request), credential }
    }

    /// Takes any gRPC call.
    pub fn route_grpc(
        self: &Arc<Self>,
        mut request: Request,
        context: CallContext,
    ) -> ResponseFuture {
        let router = self.clone();
        if context.credential.is_none() {
            return async move {
                Ok(router
                    .standard_services
                    .call(request, &context.call, &router.request_reader)
                    .await)
            }
            .boxed();
        }
        async move { Ok(router.call_referee(&mut request, &context, BodyFormat::GRPC).await) }
            .boxed()
    }

    pub fn called_method(&self, context: &CallContext) -> Option<&Method> {
        self.methods.get(context.credential.as_ref()?.method_index)
    }

    /// Takes a call to one of the referee's methods. Whatever comes of it is measured.
    /// The arguments are borrowed, or each nested future would hold a copy of its own.
    pub async fn call_referee(
        &self,
        request: &mut Request,
        context: &CallContext,
        format: BodyFormat,
    ) -> Response {
        let CallContext { call, credential: Some(credential) } = context else {
            return Status::from(Error::from(Cause::Bug("a call has no method"))).into_http();
        };
        let method = &self.methods[credential.method_index];
        let recorder =
            CallRecorder::start(method, request.headers(), self.service.metrics(), &self.tracer);
        let outcome = match Deadline::of(request.headers()) {
            Ok(None) => self.admit_and_handle(request, credential, call, format, None).await,
            Ok(Some(deadline)) => {
                let admitting =
                    self.admit_and_handle(request, credential, call, format, Some(deadline));
                // Boxed, so that a call with no deadline does not carry its state.
                Box::pin(deadline.limit(admitting)).await
            }
            Err(invalid) => Err(invalid.into()),
        };
        let response = outcome.unwrap_or_else(Status::into_http);
        recorder.end(code_of(&response));
        response
    }

    /// Checks the credential, reads the request within its limits, and waits for a token's turn.
    async fn admit_and_handle(
        &self,
        request: &mut Request,
        credential: &Credential,
        call: &ActiveCall,
        format: BodyFormat,
        deadline: Option<Deadline>,
    ) -> Result<Response, Status> {
        let method = &self.methods[credential.method_index];
        let claims = credential.claims.as_ref().map_err(Error::clone)?.as_deref();
        if let Some(claims) = claims {
            claims.scope.check_permission(method.permission)?;
        }
        self.request_reader.read(method, request, format, call).await?;
        if let Some(deadline) = deadline {
            request.extensions_mut().insert(deadline);
        }
        let Some(claims) = claims else {
            self.recheck_credential(request, credential)?;
            return Ok(self.run_handler(request).await);
        };
        request.extensions_mut().insert(claims.clone());
        // Boxed, so that the key's calls do not carry its state.
        Box::pin(self.handle_token_call(method, request, credential, call)).await
    }

    async fn handle_token_call(
        &self,
        method: &Method,
        request: &mut Request,
        credential: &Credential,
        call: &ActiveCall,
    ) -> Result<Response, Status> {
        let _turn = call.acquire_permits().await;
        self.recheck_credential(request, credential)?;
        let is_stream = method.descriptor.is_server_streaming();
        if is_stream
            && !call.may_open_stream(self.service.free_watchers(), self.service.max_watchers())
        {
            return Err(
                Error::from(Cause::Overloaded("this token has its share of the streams")).into()
            );
        }
        let response = self.run_handler(request).await;
        if is_stream && code_of(&response) == Code::Ok {
            call.count_as_stream();
        }
        Ok(response)
    }

    fn authenticate(&self, headers: &HeaderMap) -> service::Result<Option<Box<TokenClaims>>> {
        let credential =
            headers.get(AUTHORIZATION).and_then(|value| bearer_credential(value.as_bytes()));
        Ok(self.authenticator.authenticate(credential, || self.service.now())?.map(Box::new))
    }

    /// A caller can hold a call back, and so keep it until its key is gone or its token has expired.
    fn recheck_credential(
        &self,
        request: &Request,
        credential: &Credential,
    ) -> service::Result<()> {
        let has_expired = matches!(&credential.claims, Ok(Some(claims)) if claims.expire_time() <= self.service.now());
        if has_expired || self.authenticator.key_generation() != credential.key_generation {
            self.authenticate(request.headers())?;
        }
        Ok(())
    }

    fn run_handler(&self, request: &mut Request) -> impl Future<Output = Response> + use<> {
        // The generated service is always ready.
        self.handlers
            .clone()
            .call(mem::take(request))
            .map(|Ok(response)| request_reader::explain_undecodable(response))
    }

    fn method_index(&self, path: &str) -> Option<usize> {
        let name = path.strip_prefix('/')?.strip_prefix(SERVICE_NAME)?.strip_prefix('/')?;
        self.methods.iter().position(|method| method.name == name)
    }
}

/// A call that fails before its first message has its status in the headers.
pub(super) fn code_of(response: &Response) -> Code {
    let code = response.headers().get(Status::GRPC_STATUS);
    code.map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes()))
}
