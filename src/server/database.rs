//! Opens the database at start-up, and waits for older replicas before it migrates one.

use std::{convert::Infallible, sync::Arc, time::Duration};

use tokio::time::sleep;

use crate::store::{self, AccessMode, Location, OpenError, Store};

const RETRY_INTERVAL: Duration = Duration::from_secs(1);

type OpenResult = Result<Arc<dyn Store>, OpenError>;

/// Opens the database. If it must first wait for older replicas to stop, `while_waiting` runs
/// meanwhile.
pub(super) async fn open(
    location: &Location,
    while_waiting: impl Future<Output = Infallible>,
) -> OpenResult {
    let opened = try_to_open(location).await;
    let Err(OpenError::OlderReplicas(replicas)) = opened else { return opened };
    tokio::select! {
        opened = wait_for_replicas(replicas, location) => opened,
        never = while_waiting => match never {},
    }
}

/// Retries until no older replica is left, and logs their names whenever those change.
async fn wait_for_replicas(mut replicas: String, location: &Location) -> OpenResult {
    log_wait(&replicas);
    loop {
        sleep(RETRY_INTERVAL).await;
        let opened = try_to_open(location).await;
        let Err(OpenError::OlderReplicas(remaining)) = opened else { return opened };
        if remaining != replicas {
            log_wait(&remaining);
            replicas = remaining;
        }
    }
}

async fn try_to_open(location: &Location) -> OpenResult {
    store::open(location, AccessMode::Write, &log_progress).await
}

fn log_wait(replicas: &str) {
    tracing::warn!(
        "waiting to migrate the database until these replicas of an earlier release have stopped: \
         {replicas}; `tictactoe migrate` does it at once, and they can then write nothing"
    );
}

/// Logs how far a rebuild of the derived tables has come: at its start, now and then, and at its
/// end.
fn log_progress(done: u64, total: Option<u64>) {
    const PAGE: u64 = store::PAGE_ROWS as u64;
    if done <= PAGE || done.is_multiple_of(256 * PAGE) || Some(done) == total {
        let total = total.unwrap_or(done);
        tracing::info!("making the derived tables from the log: {done} of {total} events");
    }
}
