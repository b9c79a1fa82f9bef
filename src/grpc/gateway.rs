//! The door that every gRPC call goes through: routing, the access check, limits and measurement.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use prost_reflect::{DescriptorPool, ServiceDescriptor};
use tonic::{
    Code, Status,
    body::Body,
    codegen::http::{HeaderMap, Request, Response, header::AUTHORIZATION},
};
use tonic_health::{
    ServingStatus,
    pb::health_server::HealthServer,
    server::{HealthReporter, HealthService},
};
use tower::{ServiceExt, util::BoxCloneSyncService};

use super::{
    access::{Access, Grant},
    handlers::Handlers,
    intake::{Intake, MOST_REQUEST_BYTES, Room, SMALL_REQUEST_BYTES},
    proto::{
        self,
        game_service_server::{GameServiceServer, SERVICE_NAME},
    },
    status::code_name,
};
use crate::{
    engine::InvalidField,
    metrics::{CallLabels, MethodLabel},
    service::{Error, Health, Service},
    telemetry::Tracer,
};

type OpenService = BoxCloneSyncService<Request<Body>, Response<Body>, Infallible>;

pub(crate) struct Gateway {
    service: Service,
    access: Arc<Access>,
    tracer: Tracer,
    intake: Intake,
    games: GameServiceServer<Handlers>,
    descriptor: ServiceDescriptor,
    /// The only labels that metrics get, whatever paths callers make up.
    methods: Vec<&'static str>,
    /// Health and reflection, which need no key.
    open: [(&'static str, OpenService); 3],
}

impl Gateway {
    pub async fn new(service: Service, access: Access, tracer: Tracer) -> anyhow::Result<Self> {
        let access = Arc::new(access);
        let handlers = Handlers { service: service.clone(), access: access.clone() };
        let descriptor =
            DescriptorPool::decode(proto::DESCRIPTORS)?.get_service_by_name(SERVICE_NAME);
        let descriptor =
            descriptor.ok_or_else(|| anyhow::anyhow!("no descriptor for {SERVICE_NAME}"))?;
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .include_reflection_service(false)
                .register_encoded_file_descriptor_set(tonic_reflection::pb::v1::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(
                    tonic_reflection::pb::v1alpha::FILE_DESCRIPTOR_SET,
                )
                .register_encoded_file_descriptor_set(proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
        };
        let health =
            HealthServer::new(HealthService::from_health_reporter(report_health(&service).await))
                .max_decoding_message_size(SMALL_REQUEST_BYTES);
        let v1 = reflection().build_v1()?.max_decoding_message_size(SMALL_REQUEST_BYTES);
        let v1alpha = reflection().build_v1alpha()?.max_decoding_message_size(SMALL_REQUEST_BYTES);
        Ok(Self {
            games: GameServiceServer::new(handlers).max_decoding_message_size(MOST_REQUEST_BYTES),
            methods: descriptor.methods().map(|method| &*method.name().to_owned().leak()).collect(),
            open: [
                ("grpc.health.v1.Health", OpenService::new(health)),
                ("grpc.reflection.v1.ServerReflection", OpenService::new(v1)),
                ("grpc.reflection.v1alpha.ServerReflection", OpenService::new(v1alpha)),
            ],
            service,
            access,
            tracer,
            intake: Intake::new(),
            descriptor,
        })
    }

    /// The service as the proto describes it.
    pub fn descriptor(&self) -> &ServiceDescriptor {
        &self.descriptor
    }

    pub fn is_keyless(&self) -> bool {
        self.access.is_open()
    }

    /// Holds a request that arrives in another encoding to the same limits of size.
    pub fn make_room(
        &self,
        method: &str,
        headers: &HeaderMap,
        length: usize,
    ) -> Result<Room, Error> {
        self.intake.make_room(length, self.admit(method, headers)?.is_none())
    }

    /// Refuses a call whose request has not arrived after this long.
    pub fn with_request_timeout(mut self, timeout: Duration) -> Self {
        self.intake.timeout = timeout;
        self
    }

    pub async fn call(&self, request: Request<Body>) -> Response<Body> {
        let path = request.uri().path().strip_prefix('/').and_then(|path| path.split_once('/'));
        let (service, method) = path.unwrap_or_default();
        if let Some(method) =
            self.methods.iter().find(|&&known| service == SERVICE_NAME && known == method)
        {
            return self.observe(method, request).await;
        }
        match self.open.iter().find(|(name, _)| *name == service) {
            Some((_, open)) => {
                open.clone().oneshot(request).await.unwrap_or_else(|never| match never {})
            }
            None => Status::new(Code::Unimplemented, "no such method: list them by reflection")
                .into_http(),
        }
    }

    async fn observe(&self, method: &'static str, request: Request<Body>) -> Response<Body> {
        let started = Instant::now();
        let span = self.tracer.start(SERVICE_NAME, method, request.headers());
        let response = self
            .serve(method, request)
            .await
            .unwrap_or_else(|error| Status::from(error).into_http());
        let code = code_of(&response);
        let (metrics, elapsed) = (self.service.metrics(), started.elapsed());
        metrics.calls.get_or_create(&CallLabels { method, code: code_name(code) }).inc();
        metrics.call_seconds.get_or_create(&MethodLabel { method }).observe(elapsed.as_secs_f64());
        tracing::debug!(method, code = code_name(code), ?elapsed, "call");
        span.end(code);
        response
    }

    fn admit(&self, method: &str, headers: &HeaderMap) -> Result<Option<Grant>, Error> {
        let authorization = headers.get(AUTHORIZATION).map(|value| value.as_bytes());
        self.access.admit(method, authorization, self.service.now())
    }

    async fn serve(&self, method: &str, request: Request<Body>) -> Result<Response<Body>, Error> {
        let grant = self.admit(method, request.headers())?;
        let mut request = request.map(|body| self.intake.bound(body, grant.is_none()));
        if let Some(grant) = grant {
            request.extensions_mut().insert(grant);
        }
        let Ok(response) = self.games.clone().oneshot(request).await;
        // Handlers give every error its details. One without comes from decoding the request.
        let has_details = response.headers().contains_key(Status::GRPC_STATUS_DETAILS);
        if !has_details && code_of(&response) == Code::Internal {
            let status = Status::from_header_map(response.headers());
            let problem =
                format!("cannot be read: {}", status.as_ref().map_or("", Status::message));
            return Err(InvalidField::new("request", problem).into());
        }
        Ok(response)
    }
}

/// A call that fails before its first message has its status in the headers.
fn code_of(response: &Response<Body>) -> Code {
    response
        .headers()
        .get(Status::GRPC_STATUS)
        .map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes()))
}

/// Keeps the standard health service in step with the referee.
async fn report_health(service: &Service) -> HealthReporter {
    async fn report(reporter: &HealthReporter, health: Health) {
        let is_serving = health == Health::Serving;
        let status = if is_serving { ServingStatus::Serving } else { ServingStatus::NotServing };
        for name in ["", SERVICE_NAME] {
            reporter.set_service_status(name, status).await;
        }
    }
    let (reporter, mut health) = (HealthReporter::new(), service.health());
    let first = *health.borrow_and_update();
    report(&reporter, first).await;
    let mut updater = reporter.clone();
    tokio::spawn(async move {
        while health.changed().await.is_ok() {
            let latest = *health.borrow_and_update();
            report(&updater, latest).await;
            if latest == Health::Draining {
                // Ends each Watch after its last status, or it would hold up the shutdown.
                for name in ["", SERVICE_NAME] {
                    updater.clear_service_status(name).await;
                }
            }
        }
    });
    reporter
}
