//! Reports the service's health to gRPC's standard health service.

use tonic_health::{ServingStatus, server::HealthReporter};

use crate::{
    proto::game_service_server::SERVICE_NAME,
    service::{Health, Service},
};

/// The names that a health check may ask for: the server as a whole, and its one service.
const SERVICE_NAMES: [&str; 2] = ["", SERVICE_NAME];

/// Keeps the standard health service in step with the referee, until the referee drains.
pub(crate) async fn report_health(service: Service, reporter: HealthReporter) {
    let mut changes = ChangeReporter { reporter, last_status: ServingStatus::NotServing };
    let mut health = service.health();
    let follow_health = async {
        loop {
            let latest = *health.borrow_and_update();
            changes.report(latest).await;
            let _ = health.changed().await;
        }
    };
    service.until_drained(follow_health).await;
    changes.report(Health::Draining).await;
    // This ends each `Watch` stream after its last status. An open one would hold up the shutdown.
    for name in SERVICE_NAMES {
        changes.reporter.clear_service_status(name).await;
    }
}

pub(super) async fn set_status(reporter: &HealthReporter, status: ServingStatus) {
    for name in SERVICE_NAMES {
        reporter.set_service_status(name, status).await;
    }
}

/// Reports a status only when it changes, because tonic sends every report to every watcher.
struct ChangeReporter {
    reporter: HealthReporter,
    last_status: ServingStatus,
}

impl ChangeReporter {
    async fn report(&mut self, health: Health) {
        let is_serving = health == Health::Serving;
        let status = if is_serving { ServingStatus::Serving } else { ServingStatus::NotServing };
        if status != self.last_status {
            self.last_status = status;
            set_status(&self.reporter, status).await;
        }
    }
}
