//! `tictactoe health`.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::client::connect::{Remote, explain};

const CHECK_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub(super) struct HealthArgs {
    #[command(flatten)]
    remote: Remote,
}

pub(super) async fn run(HealthArgs { remote }: HealthArgs) -> anyhow::Result<()> {
    let server = &remote.server;
    let check = async {
        let reply =
            HealthClient::new(remote.channel().await?).check(HealthCheckRequest::default()).await;
        reply.map_err(|status| anyhow!("{server} failed the health check: {}", explain(status)))
    };
    let reply = tokio::time::timeout(CHECK_TIMEOUT, check).await.ok();
    let reply = reply.with_context(|| format!("{server} did not answer in time"))??;
    ensure!(reply.get_ref().status() == ServingStatus::Serving, "{server} is not serving");
    println!("serving");
    Ok(())
}
