//! Routes a call to its gRPC service, and admits the calls to the referee (`GameService`).
//!
//! A call takes two steps. [`Router::begin_call`] finds out whose it is from the headers alone, so
//! that the rest of the work can run in that caller's turns on the CPU. [`Router::call_referee`]
//! then reads the body and runs the handler. gRPC, gRPC-Web, Connect and JSON all take these same
//! steps.

use std::{
    convert::Infallible,
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use hyper::{HeaderMap, Request, Response, header::AUTHORIZATION};
use prost_reflect::MethodDescriptor;
use tonic::{Code, Status, body::Body};

use super::{
    call_recorder::CallRecorder,
    deadline::Deadline,
    dispatch::call_handler,
    handlers::Handlers,
    methods::{self, Method},
    request_reader::{BodyFormat, RequestReader},
    standard_services::StandardServices,
};
use crate::{
    auth::{Authenticator, VerifiedCredential, bearer_credential},
    fairness::{ActiveCall, CallerId, Connection},
    proto::game_service_server::SERVICE_NAME,
    service::{self, Error, ErrorKind, Service},
    telemetry::Tracer,
};

/// The work that answers a call. It cannot fail, because an error is a response too.
pub(crate) type ResponseFuture = BoxFuture<'static, Result<Response<Body>, Infallible>>;

/// The entry to the server's gRPC services: the referee, health and reflection.
pub(crate) struct Router {
    /// The referee's RPCs.
    pub methods: Vec<Method>,
    service: Service,
    authenticator: Arc<Authenticator>,
    tracer: Tracer,
    request_reader: RequestReader,
    /// Turns a token's scope into its [`CallerId`].
    scope_hasher: RandomState,
    handlers: Handlers,
    standard_services: StandardServices,
}

/// What is known of a call from its headers, before its body is read.
#[derive(Clone)]
pub(crate) struct CallContext {
    /// Counts the call against its caller's limits.
    pub call: Arc<ActiveCall>,
    /// `None` unless the path names one of the referee's RPCs.
    rpc: Option<RefereeRpc>,
}

/// The RPC that a request names, and the result of checking its credential.
#[derive(Clone)]
struct RefereeRpc {
    /// An index into [`Router::methods`].
    method_index: usize,
    credential: service::Result<VerifiedCredential>,
    /// The [`Authenticator::key_generation`] when the credential was checked.
    key_generation: u64,
}

impl CallContext {
    /// Begins a call with no credential, on a port that does not serve the referee.
    pub fn anonymous<B>(request: &Request<B>, connection: &Arc<Connection>) -> Self {
        Self { call: ActiveCall::begin(connection, None, request), rpc: None }
    }

    /// See [`VerifiedCredential::role_name`]. `None` unless the referee has accepted a credential.
    pub fn role_name(&self) -> Option<&'static str> {
        Some(self.rpc.as_ref()?.credential.as_ref().ok()?.role_name())
    }
}

impl Router {
    pub fn new(
        service: Service,
        authenticator: Arc<Authenticator>,
        tracer: Tracer,
        request_timeout: Duration,
    ) -> anyhow::Result<Self> {
        let handlers = Handlers { service: service.clone(), authenticator: authenticator.clone() };
        Ok(Self {
            methods: methods::all()?,
            standard_services: StandardServices::new(service.clone())?,
            service,
            authenticator,
            tracer,
            request_reader: RequestReader::new(request_timeout),
            scope_hasher: RandomState::new(),
            handlers,
        })
    }

    /// Authenticates a request as soon as its headers have come, and counts it against its caller.
    /// A bad credential is refused later, by [`Self::call_referee`].
    pub fn begin_call<B>(&self, request: &Request<B>, connection: &Arc<Connection>) -> CallContext {
        let Some(method_index) = self.method_index(request.uri().path()) else {
            return CallContext::anonymous(request, connection);
        };
        let key_generation = self.authenticator.key_generation();
        let credential = self.authenticate(request.headers());
        let caller = credential.as_ref().ok().map(|credential| self.caller_id(credential));
        CallContext {
            call: ActiveCall::begin(connection, caller, request),
            rpc: Some(RefereeRpc { method_index, credential, key_generation }),
        }
    }

    /// Sends a gRPC call to the referee, or else to health or reflection.
    pub fn route_grpc(
        self: &Arc<Self>,
        mut request: Request<Body>,
        context: CallContext,
    ) -> ResponseFuture {
        let router = self.clone();
        if context.rpc.is_some() {
            async move { Ok(router.call_referee(&mut request, &context, BodyFormat::GRPC).await) }
                .boxed()
        } else {
            async move { Ok(router.call_standard(&mut request, &context, BodyFormat::GRPC).await) }
                .boxed()
        }
    }

    /// The same for a call whose body has another format.
    pub async fn route(
        &self,
        request: &mut Request<Body>,
        context: &CallContext,
        format: BodyFormat,
    ) -> Response<Body> {
        if context.rpc.is_some() {
            self.call_referee(request, context, format).await
        } else {
            self.call_standard(request, context, format).await
        }
    }

    /// The RPC that a path names, of the referee or of a standard service.
    pub fn method_at(&self, path: &str) -> Option<&MethodDescriptor> {
        match self.method_index(path) {
            Some(index) => Some(&self.methods[index].descriptor),
            None => self.standard_services.method(path),
        }
    }

    async fn call_standard(
        &self,
        request: &mut Request<Body>,
        context: &CallContext,
        format: BodyFormat,
    ) -> Response<Body> {
        let Self { standard_services, request_reader, .. } = self;
        let result = standard_services.call(request, &context.call, request_reader, format).await;
        result.unwrap_or_else(Status::into_http)
    }

    /// Answers a call to the referee within its deadline, and records its outcome. The arguments
    /// are borrowed to keep the future small: each nested one would hold its own copy.
    async fn call_referee(
        &self,
        request: &mut Request<Body>,
        context: &CallContext,
        format: BodyFormat,
    ) -> Response<Body> {
        let CallContext { call, rpc: Some(rpc) } = context else {
            return Status::from(Error::from(ErrorKind::Bug("a call has no method"))).into_http();
        };
        let method = &self.methods[rpc.method_index];
        let recorder =
            CallRecorder::start(method, request.headers(), self.service.metrics(), &self.tracer);
        let result = match Deadline::from_headers(request.headers()) {
            Ok(None) => self.admit_and_handle(request, rpc, call, format, None).await,
            Ok(Some(deadline)) => {
                let handling = self.admit_and_handle(request, rpc, call, format, Some(deadline));
                // Boxed, so that the future of a call with no deadline stays small.
                Box::pin(deadline.enforce(handling)).await
            }
            Err(invalid) => Err(invalid.into()),
        };
        recorder.end(result.as_ref().map_or_else(Status::code, |_| Code::Ok));
        result.unwrap_or_else(Status::into_http)
    }

    /// Checks that the caller may call the RPC, reads the request, and runs its handler.
    /// The handler finds the deadline and the credential in the request's extensions.
    async fn admit_and_handle(
        &self,
        request: &mut Request<Body>,
        rpc: &RefereeRpc,
        call: &ActiveCall,
        format: BodyFormat,
        deadline: Option<Deadline>,
    ) -> Result<Response<Body>, Status> {
        let method = &self.methods[rpc.method_index];
        let credential = rpc.credential.as_ref().map_err(Error::clone)?;
        credential.check_permission(method.permission)?;
        let reader = &self.request_reader;
        let message = reader.read_protobuf(&method.descriptor, request, format, call).await?;
        if let Some(deadline) = deadline {
            request.extensions_mut().insert(deadline);
        }
        if credential.claims().is_some() {
            // Boxed, so that the future of a call with a key stays small.
            return Box::pin(self.handle_token_call(method, request, message, rpc, call)).await;
        }
        self.attach_credential(method, request, rpc)?;
        call_handler(&self.handlers, method.name, request, message).await
    }

    /// Runs a handler within a token's limits on running calls and on open streams.
    async fn handle_token_call(
        &self,
        method: &Method,
        request: &mut Request<Body>,
        message: Vec<u8>,
        rpc: &RefereeRpc,
        call: &ActiveCall,
    ) -> Result<Response<Body>, Status> {
        // A token may have only a few calls running, and a few replies unsent.
        let _permits = call.acquire_permits().await;
        self.attach_credential(method, request, rpc)?;
        let is_stream = method.descriptor.is_server_streaming();
        if is_stream
            && !call.may_open_stream(self.service.free_watchers(), self.service.max_watchers())
        {
            let cause = ErrorKind::Overloaded("this token has its share of the streams");
            return Err(Error::from(cause).into());
        }
        let response = call_handler(&self.handlers, method.name, request, message).await?;
        if is_stream {
            call.count_as_stream();
        }
        Ok(response)
    }

    /// Verifies the API key or token in a request's headers.
    pub fn authenticate(&self, headers: &HeaderMap) -> service::Result<VerifiedCredential> {
        let header = headers.get(AUTHORIZATION);
        let credential = header.and_then(|header| bearer_credential(header.as_bytes()));
        Ok(self.authenticator.authenticate(credential, || self.service.now())?)
    }

    /// Puts the credential in the request's extensions, if the handler needs it.
    ///
    /// It is checked again if the token has expired or the keys have changed since the headers
    /// came. Otherwise a caller could delay a request's body, and use it after losing the
    /// credential or its role.
    fn attach_credential(
        &self,
        method: &Method,
        request: &mut Request<Body>,
        rpc: &RefereeRpc,
    ) -> service::Result<()> {
        let mut credential = rpc.credential.clone()?;
        let has_expired =
            credential.claims().is_some_and(|claims| claims.expire_time() <= self.service.now());
        if has_expired || self.authenticator.key_generation() != rpc.key_generation {
            credential = self.authenticate(request.headers())?;
            credential.check_permission(method.permission)?;
        }
        // An extension costs allocations, which a key's moves are spared.
        if credential.claims().is_some() || !method.permission.is_same_for_all_keys() {
            request.extensions_mut().insert(credential);
        }
        Ok(())
    }

    /// The caller whose limits a credential shares.
    fn caller_id(&self, credential: &VerifiedCredential) -> CallerId {
        let Some(claims) = credential.claims() else { return CallerId::Key };
        let hash = self.scope_hasher.hash_one(&claims.scope);
        if claims.scope.can_act() { CallerId::Seat(hash) } else { CallerId::Watchers(hash) }
    }

    /// Finds the RPC that a path such as `/tictactoe.v1.GameService/Move` names.
    fn method_index(&self, path: &str) -> Option<usize> {
        let name = path.strip_prefix('/')?.strip_prefix(SERVICE_NAME)?.strip_prefix('/')?;
        self.methods.iter().position(|method| method.name == name)
    }
}
