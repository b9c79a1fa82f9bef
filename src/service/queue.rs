//! The bounded way to the writer.

use std::sync::Arc;

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::{
    error::{Cause, Error, Result},
    job::{Job, Op, Ops, Replies, weight},
};
use crate::log::GameId;

const REPLIES_AT_ONCE: usize = 32;

pub(super) enum Message {
    Job(Job),
    Stop,
}

/// The writer's ends of the courier's channels.
pub(super) struct Post {
    pub arrivals: mpsc::UnboundedReceiver<Vec<Message>>,
    /// Decided jobs, whose replies may go out.
    pub answers: mpsc::UnboundedSender<Vec<Job>>,
}

pub(super) struct Queue {
    /// Bounded by `room`, whose permits the jobs hold.
    courier: mpsc::UnboundedSender<Message>,
    room: Arc<Semaphore>,
    size: u32,
    /// Batches also take from this, so that single calls and reads always have room left.
    bulk_room: Arc<Semaphore>,
    /// Says that another replica may have appended.
    pub wake: Notify,
}

/// Who sends a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sender {
    /// Is refused at once when the queue is full.
    Caller,
    /// The same, but has only a share of the queue, and lets the others' writes go first.
    Batch,
    /// A part of a batch that has begun, and so waits for room.
    RestOfBatch,
    /// Waits for room, and so goes before callers who come later.
    Server,
}

impl Queue {
    pub fn new(size: u32) -> (Self, Post) {
        let (courier, sent) = mpsc::unbounded_channel();
        let ((writer, arrivals), (answers, decided)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        tokio::spawn(carry_jobs(sent, writer));
        tokio::spawn(carry_answers(decided));
        let [room, bulk_room] =
            [size, bulk_share(size)].map(|size| Arc::new(Semaphore::new(size as usize)));
        (Self { courier, room, size, bulk_room, wake: Notify::new() }, Post { arrivals, answers })
    }

    pub fn depth(&self) -> usize {
        self.size as usize - self.room.available_permits()
    }

    /// Refuses new jobs. Those already queued still finish.
    pub fn close(&self) {
        self.room.close();
    }

    /// Once the writer has ended, a job is dropped, and its caller learns of that.
    pub fn send(&self, message: Message) {
        let _ = self.courier.send(message);
    }

    pub async fn run_one<O: Op>(&self, id: GameId, op: O) -> Result<O::Reply> {
        self.run(Sender::Caller, vec![(id, op)])
            .await?
            .pop()
            .ok_or(Cause::Bug("an operation got no reply"))?
    }

    pub async fn run<O: Op>(&self, sender: Sender, ops: Vec<(GameId, O)>) -> Result<Replies<O>> {
        let (is_bulk, waits) = (
            matches!(sender, Sender::Batch | Sender::RestOfBatch),
            matches!(sender, Sender::Server | Sender::RestOfBatch),
        );
        // A job that is larger than its share goes in when that is free.
        let count = u32::try_from(weight(&ops)).unwrap_or(u32::MAX).clamp(1, bulk_share(self.size));
        let share = if is_bulk { Some(take(&self.bulk_room, count, waits).await?) } else { None };
        let (room, (caller, replies)) = (take(&self.room, count, waits).await?, oneshot::channel());
        self.send(Message::Job(Box::new(Ops {
            ops,
            replies: Vec::new(),
            caller,
            _room: room,
            share,
        })));
        replies.await.map_err(|_| Cause::ShuttingDown)?
    }
}

fn bulk_share(size: u32) -> u32 {
    size - size / 4
}

async fn take(room: &Arc<Semaphore>, count: u32, waits: bool) -> Result<OwnedSemaphorePermit> {
    match room.clone().try_acquire_many_owned(count) {
        Ok(permit) => Ok(permit),
        Err(_) if waits || room.is_closed() => Box::pin(room.clone().acquire_many_owned(count))
            .await
            .map_err(|_| Error::from(Cause::ShuttingDown)),
        Err(_) => Err(Cause::Overloaded("the server's queue is full").into()),
    }
}

/// Waking another thread costs as much as deciding many moves, so jobs cross to it in bundles.
async fn carry_jobs(
    mut sent: mpsc::UnboundedReceiver<Message>,
    writer: mpsc::UnboundedSender<Vec<Message>>,
) {
    let mut bundle = Vec::new();
    while sent.recv_many(&mut bundle, usize::MAX).await > 0 {
        let _ = writer.send(std::mem::take(&mut bundle));
    }
}

/// The same on the way back. Replies leave in small groups, so that the first callers are sending
/// again while the rest are answered, and one large wave does not keep each thread waiting in turn.
async fn carry_answers(mut decided: mpsc::UnboundedReceiver<Vec<Job>>) {
    while let Some(jobs) = decided.recv().await {
        for (count, job) in (1..).zip(jobs) {
            job.answer(None);
            if count % REPLIES_AT_ONCE == 0 {
                tokio::task::yield_now().await;
            }
        }
    }
}
