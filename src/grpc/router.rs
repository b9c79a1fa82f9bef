//! Finds the service for a call, and stacks the layers in front of the referee's own.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use prost_reflect::{DescriptorPool, ServiceDescriptor};
use tonic::{
    Status,
    codec::CompressionEncoding,
    codegen::http::{HeaderMap, header::AUTHORIZATION},
};
use tonic_health::server::HealthReporter;
use tower::{Service as _, ServiceBuilder, service_fn};

use super::{
    access::{Access, Grant},
    handlers::Handlers,
    layers::{
        MOST_REQUEST_BYTES, Meter, Method, Request, Response, Route, SMALL_REQUEST_BYTES, admit,
        deadline, intake, measure, turns,
    },
    open,
    proto::{
        self,
        game_service_server::{GameServiceServer, SERVICE_NAME},
    },
};
use crate::{service::Service, telemetry::Tracer};

pub(crate) struct Router {
    service: Service,
    access: Arc<Access>,
    room: intake::Room,
    games: Route,
    /// The service as the proto describes it.
    pub descriptor: ServiceDescriptor,
    /// The only labels that metrics get, whatever paths callers make up.
    methods: Vec<&'static str>,
    open: [(&'static str, Route); 3],
}

impl Router {
    pub async fn new(
        service: Service,
        access: Arc<Access>,
        tracer: Tracer,
        request_timeout: Duration,
        health: &HealthReporter,
    ) -> anyhow::Result<Self> {
        let room = intake::Room::new();
        let handlers = Handlers { service: service.clone(), access: access.clone() };
        let server = GameServiceServer::new(handlers).accept_compressed(CompressionEncoding::Gzip);
        // The intake sees only packed bytes, so the decoder holds the unpacked ones to the same limits.
        let decode = service_fn(move |request: Request| {
            let is_token = request.extensions().get::<Grant>().is_some();
            let limit = if is_token { SMALL_REQUEST_BYTES } else { MOST_REQUEST_BYTES };
            server.clone().max_decoding_message_size(limit).call(request)
        });
        let games = ServiceBuilder::new()
            .layer(measure::layer(service.clone(), tracer))
            .layer(deadline::layer())
            .layer(admit::layer(access.clone(), service.clone()))
            .layer(intake::layer(room.clone(), request_timeout))
            .layer(turns::layer())
            .service(decode);
        let descriptor =
            DescriptorPool::decode(proto::DESCRIPTORS)?.get_service_by_name(SERVICE_NAME);
        let descriptor = descriptor.context("the proto has no service")?;
        let methods =
            descriptor.methods().map(|method| &*method.name().to_owned().leak()).collect();
        let open = open::services(health).await?;
        Ok(Self { service, access, room, games: Route::new(games), descriptor, methods, open })
    }

    /// Holds a request that arrives in another encoding to the same limits of size.
    pub fn meter(&self, method: &str, headers: &HeaderMap) -> Meter {
        let authorization = headers.get(AUTHORIZATION).map(|value| value.as_bytes());
        let grant = self.access.admit(method, authorization, || self.service.now());
        self.room.meter(matches!(grant, Ok(None)))
    }

    pub async fn call(&self, mut request: Request) -> Response {
        let path = request.uri().path().strip_prefix('/').and_then(|path| path.split_once('/'));
        let (service, method) = path.unwrap_or_default();
        let method = self.methods.iter().find(|&&known| service == SERVICE_NAME && known == method);
        let mut route = match (method, self.open.iter().find(|(name, _)| *name == service)) {
            (Some(&method), _) => {
                request.extensions_mut().insert(Method(method));
                self.games.clone()
            }
            (None, Some((_, open))) => open.clone(),
            (None, None) => {
                return Status::unimplemented("no such method: list them by reflection")
                    .into_http();
            }
        };
        // These services are always ready.
        let Ok(response) = route.call(request).await;
        response
    }
}
