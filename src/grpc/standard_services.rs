//! Health and reflection, which need no key.

use std::{convert::Infallible, sync::Arc};

use bytes::Bytes;
use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use tokio::sync::mpsc::unbounded_channel;
use tonic::{Status, body::Body, codec::CompressionEncoding::Gzip};
use tonic_health::{
    ServingStatus,
    pb::health_server::HealthServer,
    server::{HealthReporter, HealthService},
};
use tonic_reflection::{pb, server::Builder};
use tower::{Service as _, util::BoxCloneSyncService};

use super::{
    request_reader::{MAX_SMALL_REQUEST_BYTES, RequestReader},
    router::{Request, Response},
};
use crate::{
    fairness::ActiveCall,
    proto::{self, game_service_server::SERVICE_NAME},
    service::{Health, Service},
};

/// The server as a whole, and its one service.
const HEALTH_NAMES: [&str; 2] = ["", SERVICE_NAME];
/// The buffer that tonic's own codec gives each reply.
const HEALTH_BYTES: usize = 8 << 10;
/// Reflection makes two answers ahead of its reader, and each can be a whole proto file.
const REFLECTION_BYTES: usize = 48 << 10;

pub(super) struct StandardServices {
    health: HealthServer<HealthService>,
    v1: BoxCloneSyncService<Request, Response, Infallible>,
    v1alpha: BoxCloneSyncService<Request, Response, Infallible>,
}

/// Tells the health service each change once, since its watchers hear every report.
struct Reports {
    reporter: HealthReporter,
    last: ServingStatus,
}

impl StandardServices {
    /// Health says "not serving" until `report_health` runs.
    pub async fn new(reporter: &HealthReporter) -> anyhow::Result<Self> {
        set_status(reporter, ServingStatus::NotServing).await;
        let health = HealthServer::new(HealthService::from_health_reporter(reporter.clone()));
        let v1 = reflection().build_v1()?.accept_compressed(Gzip);
        let v1alpha = reflection().build_v1alpha()?.accept_compressed(Gzip);
        Ok(Self {
            health: health
                .accept_compressed(Gzip)
                .max_decoding_message_size(MAX_SMALL_REQUEST_BYTES),
            v1: BoxCloneSyncService::new(v1.max_decoding_message_size(MAX_SMALL_REQUEST_BYTES)),
            v1alpha: BoxCloneSyncService::new(
                v1alpha.max_decoding_message_size(MAX_SMALL_REQUEST_BYTES),
            ),
        })
    }

    /// These services are always ready.
    pub async fn call(
        &self,
        mut request: Request,
        call: &Arc<ActiveCall>,
        request_reader: &RequestReader,
    ) -> Response {
        let reply = match request.uri().path().split('/').nth(1) {
            Some("grpc.health.v1.Health") => {
                match request_reader.buffer(&mut request, call).await {
                    Ok(()) => {
                        call.set_buffered_bytes(HEALTH_BYTES);
                        self.health.clone().call(request)
                    }
                    Err(refusal) => return refusal.into_http(),
                }
            }
            Some("grpc.reflection.v1.ServerReflection") => {
                self.v1.clone().call(request.map(|body| read_ahead(body, call)))
            }
            Some("grpc.reflection.v1alpha.ServerReflection") => {
                self.v1alpha.clone().call(request.map(|body| read_ahead(body, call)))
            }
            _ => {
                return Status::unimplemented("no such method: list them by reflection")
                    .into_http();
            }
        };
        let Ok(response) = reply.await;
        response
    }
}

/// Takes reflection's questions as they come. While its answers go unread, they would else pile up
/// in the connection's window, where no call counts them.
fn read_ahead(mut body: Body, call: &Arc<ActiveCall>) -> Body {
    let (sender, mut frames) = unbounded_channel();
    let mut held = REFLECTION_BYTES;
    call.set_buffered_bytes(held);
    let counted = call.clone();
    let reading = async move {
        while let Some(Ok(frame)) = body.frame().await {
            held += size_of_val(&frame) + frame.data_ref().map_or(0, Bytes::len);
            counted.set_buffered_bytes(held);
            // A copy, since a frame keeps the whole buffer that it was read into.
            let frame = frame.map_data(|bytes| Bytes::copy_from_slice(&bytes));
            if sender.send(Ok::<_, Infallible>(frame)).is_err() {
                return;
            }
        }
    };
    call.spawn(reading).detach();
    Body::new(StreamBody::new(stream::poll_fn(move |context| frames.poll_recv(context))))
}

/// Keeps the standard health service in step with the referee, until that drains.
pub(crate) async fn report_health(service: Service, reporter: HealthReporter) {
    let mut reports = Reports { reporter, last: ServingStatus::NotServing };
    let mut health = service.health();
    let follow = async {
        loop {
            let latest = *health.borrow_and_update();
            reports.send(latest).await;
            let _ = health.changed().await;
        }
    };
    service.until_drained(follow).await;
    reports.send(Health::Draining).await;
    // Ends each Watch after its last status, or it would hold up the shutdown.
    for name in HEALTH_NAMES {
        reports.reporter.clear_service_status(name).await;
    }
}

impl Reports {
    async fn send(&mut self, health: Health) {
        let is_serving = health == Health::Serving;
        let status = if is_serving { ServingStatus::Serving } else { ServingStatus::NotServing };
        if status != self.last {
            self.last = status;
            set_status(&self.reporter, status).await;
        }
    }
}

async fn set_status(reporter: &HealthReporter, status: ServingStatus) {
    for name in HEALTH_NAMES {
        reporter.set_service_status(name, status).await;
    }
}

fn reflection() -> Builder<'static> {
    Builder::configure()
        .include_reflection_service(false)
        .register_encoded_file_descriptor_set(pb::v1::FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(pb::v1alpha::FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(proto::DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
}
