//! `tictactoe health`: asks a server's gRPC health check.

use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use super::flags::ServerFlags;
use crate::client::{Remote, explain};

/// The time allowed for connecting and for the answer together.
const CHECK_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub(super) struct HealthArgs {
    #[command(flatten)]
    server: ServerFlags,
}

pub(super) async fn run(HealthArgs { server }: HealthArgs) -> anyhow::Result<()> {
    let remote = server.remote();
    let Ok(status) = tokio::time::timeout(CHECK_TIMEOUT, check(&remote)).await else {
        bail!("{} did not answer in time", remote.server);
    };
    ensure!(status? == ServingStatus::Serving, "{} is not serving", remote.server);
    println!("serving");
    Ok(())
}

async fn check(remote: &Remote) -> anyhow::Result<ServingStatus> {
    let mut client = HealthClient::new(remote.open_channel().await?);
    match client.check(HealthCheckRequest::default()).await {
        Ok(reply) => Ok(reply.get_ref().status()),
        Err(status) => {
            Err(anyhow!("{} failed the health check: {}", remote.server, explain(status)))
        }
    }
}
