//! Polls the log, and tells the writer what other replicas have appended.
//!
//! Where no other process can append, a poll only checks that the database is still there.

use std::{convert::Infallible, time::Duration};

use tokio::{sync::mpsc::UnboundedReceiver, time::sleep};

use super::{Shared, error::ErrorKind, queue::WriterMessage};
use crate::store::{LogTail, Result};

const RETRY_DELAY: Duration = Duration::from_millis(250);

/// Polls when a message waits for that, or when the log may have grown.
///
/// A message goes on to the writer only behind a poll that began after the message arrived. That is
/// how a read sees every write that any replica acknowledged before it.
pub(super) async fn keep_polling(
    shared: &Shared,
    mut inbox: UnboundedReceiver<WriterMessage>,
) -> Infallible {
    loop {
        let mut waiting = Vec::new();
        tokio::select! {
            biased;
            1.. = inbox.recv_many(&mut waiting, usize::MAX) => {}
            () = shared.log_may_have_grown.notified() => {}
        }
        if let Err(error) = poll_log(shared).await {
            shared.queue.send(WriterMessage::LogPolled(Err(error)));
            refuse_jobs(waiting);
            sleep(RETRY_DELAY).await;
            continue;
        }
        for message in waiting {
            shared.queue.send(message);
        }
    }
}

async fn poll_log(shared: &Shared) -> Result<()> {
    let asked_at = shared.clock.instant();
    let durable_before = shared.published.durable();
    let Some(log_end) = shared.store.log_end().await? else { return Ok(()) };
    shared.clock.correct(log_end.now, asked_at);
    log_end.check_reaches(durable_before)?;
    let tail = LogTail::read(&*shared.store, shared.published.durable(), log_end).await?;
    shared.queue.send(WriterMessage::LogPolled(Ok(Box::new(tail))));
    Ok(())
}

/// Heartbeats are dropped, since a server that cannot read the log is not available.
fn refuse_jobs(messages: Vec<WriterMessage>) {
    for message in messages {
        if let WriterMessage::Job(job) = message {
            job.refuse(ErrorKind::StorageUnavailable);
        }
    }
}
