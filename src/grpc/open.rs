//! Health and reflection, which need no key.

use tonic::codec::CompressionEncoding::Gzip;
use tonic_health::{
    ServingStatus,
    pb::health_server::HealthServer,
    server::{HealthReporter, HealthService},
};

use super::{
    layers::{Route, SMALL_REQUEST_BYTES},
    proto::{self, game_service_server::SERVICE_NAME},
};
use crate::service::{Health, Service};

/// Each service with its name. Health says "not serving" until `report_health` runs.
pub(super) async fn services(
    reporter: &HealthReporter,
) -> anyhow::Result<[(&'static str, Route); 3]> {
    report(reporter, Health::Starting).await;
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
    let health = HealthServer::new(HealthService::from_health_reporter(reporter.clone()))
        .max_decoding_message_size(SMALL_REQUEST_BYTES)
        .accept_compressed(Gzip);
    let v1 = reflection()
        .build_v1()?
        .max_decoding_message_size(SMALL_REQUEST_BYTES)
        .accept_compressed(Gzip);
    let v1alpha = reflection()
        .build_v1alpha()?
        .max_decoding_message_size(SMALL_REQUEST_BYTES)
        .accept_compressed(Gzip);
    Ok([
        ("grpc.health.v1.Health", Route::new(health)),
        ("grpc.reflection.v1.ServerReflection", Route::new(v1)),
        ("grpc.reflection.v1alpha.ServerReflection", Route::new(v1alpha)),
    ])
}

/// Keeps the standard health service in step with the referee, until that drains.
pub(crate) async fn report_health(service: Service, mut reporter: HealthReporter) {
    let (mut health, mut was_serving) = (service.health(), None);
    // A watcher hears each report, so one that says nothing new is left out.
    let mut is_news = |health| {
        let is_serving = Some(health == Health::Serving);
        std::mem::replace(&mut was_serving, is_serving) != is_serving
    };
    let follow = async {
        loop {
            let latest = *health.borrow_and_update();
            if is_news(latest) {
                report(&reporter, latest).await;
            }
            let _ = health.changed().await;
        }
    };
    service.until_drained(follow).await;
    if is_news(Health::Draining) {
        report(&reporter, Health::Draining).await;
    }
    // Ends each Watch after its last status, or it would hold up the shutdown.
    for name in ["", SERVICE_NAME] {
        reporter.clear_service_status(name).await;
    }
}

async fn report(reporter: &HealthReporter, health: Health) {
    let is_serving = health == Health::Serving;
    let status = if is_serving { ServingStatus::Serving } else { ServingStatus::NotServing };
    for name in ["", SERVICE_NAME] {
        reporter.set_service_status(name, status).await;
    }
}
