//! A task that panics ends the server, which would otherwise serve on without it.

use std::sync::atomic::Ordering::SeqCst;

use tokio::task::JoinSet;

use super::{Fixture, OPTIONS};
use crate::{log::GameId, server};

#[tokio::test]
async fn a_panic_in_the_writer_ends_the_server() {
    let fixture = Fixture::sqlite();
    let mut replica = fixture.start(OPTIONS).await;
    replica.faults.panics_on_load.store(true, SeqCst);
    assert!(replica.handlers.service.get_game(GameId::generate()).await.is_err());
    let error = server::first_task_failure(&mut replica.writer, &mut JoinSet::new()).await;
    assert!(error.to_string().contains("the writer stopped"), "{error}");
}

#[tokio::test]
async fn a_panic_in_a_chore_ends_the_server() {
    let fixture = Fixture::sqlite();
    let mut replica = fixture.start(OPTIONS).await;
    replica.faults.panics_on_load.store(true, SeqCst);
    let mut tasks = JoinSet::new();
    tasks.spawn(replica.handlers.service.clone().run_chores());
    let error = server::first_task_failure(&mut replica.writer, &mut tasks).await;
    assert!(error.to_string().contains("a background task stopped"), "{error}");
    replica.handlers.service.stop();
}
