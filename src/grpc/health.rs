//! gRPC's standard health service, which tells the referee's health.

use std::future::pending;

use futures_util::{StreamExt, stream, stream::BoxStream};
use tokio::sync::watch;
use tonic::{Request, Response, Status};
use tonic_health::pb::{
    HealthCheckRequest, HealthCheckResponse, health_check_response::ServingStatus, health_server,
};

use crate::{
    proto::game_service_server::SERVICE_NAME,
    service::{Health, Service},
};

/// The handlers of `grpc.health.v1.Health`.
pub(super) struct HealthHandlers {
    service: Service,
    health: watch::Receiver<Health>,
}

impl HealthHandlers {
    pub fn new(service: Service) -> Self {
        Self { health: service.health(), service }
    }
}

#[tonic::async_trait]
impl health_server::Health for HealthHandlers {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        check_name(&request.get_ref().service)?;
        Ok(Response::new(reply_for(*self.health.borrow())))
    }

    /// Sends the status, and then each change of it. The stream ends when the referee drains,
    /// because an open one would hold up the shutdown.
    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        check_name(&request.get_ref().service)?;
        let replies =
            stream::unfold((self.service.clone(), None), async |(service, last_reply)| {
                let reply = next_reply(&service, last_reply).await?;
                Some((Ok(reply), (service, Some(reply))))
            });
        Ok(Response::new(replies.boxed()))
    }
}

/// Waits for a reply that differs from the last. `None` once the referee drains, and that is told.
async fn next_reply(
    service: &Service,
    last_reply: Option<HealthCheckResponse>,
) -> Option<HealthCheckResponse> {
    let is_news = |health: &Health| Some(reply_for(*health)) != last_reply;
    let mut health = service.health();
    let latest = tokio::select! {
        changed = health.wait_for(is_news) => *changed.ok()?,
        () = service.until_drained(pending()) => Health::Draining,
    };
    is_news(&latest).then(|| reply_for(latest))
}

/// A check may ask for the server as a whole, or for its one service.
fn check_name(name: &str) -> Result<(), Status> {
    if name.is_empty() || name == SERVICE_NAME {
        return Ok(());
    }
    Err(Status::not_found(format!("no such service: ask for {SERVICE_NAME}, or for none")))
}

fn reply_for(health: Health) -> HealthCheckResponse {
    let is_serving = health == Health::Serving;
    let status = if is_serving { ServingStatus::Serving } else { ServingStatus::NotServing };
    HealthCheckResponse { status: status.into() }
}
