//! The bounded way to the writer.

use std::sync::Arc;

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::{
    error::{Cause, Result},
    job::{Job, Op, Ops, Replies, weight},
};
use crate::log::GameId;

pub(super) enum Message {
    Job(Job),
    Stop,
}

pub(super) type Inbox = mpsc::UnboundedReceiver<Message>;

pub(super) struct Queue {
    /// Bounded by `room`, whose permits the jobs hold.
    inbox: mpsc::UnboundedSender<Message>,
    room: Arc<Semaphore>,
    size: u32,
    /// Says that another replica may have appended.
    pub wake: Notify,
}

impl Queue {
    pub fn new(size: u32) -> (Self, Inbox) {
        let (inbox, messages) = mpsc::unbounded_channel();
        let room = Arc::new(Semaphore::new(size as usize));
        (Self { inbox, room, size, wake: Notify::new() }, messages)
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
        let _ = self.inbox.send(message);
    }

    pub async fn run_one<O: Op>(&self, id: GameId, op: O) -> Result<O::Reply> {
        self.run(vec![(id, op)]).await?.pop().ok_or(Cause::Bug("an operation got no reply"))?
    }

    /// For callers, who are refused at once when the queue is full.
    pub async fn run<O: Op>(&self, ops: Vec<(GameId, O)>) -> Result<Replies<O>> {
        match self.room.clone().try_acquire_many_owned(self.room_for(weight(&ops))) {
            Ok(room) => self.submit(ops, room).await,
            Err(_) if self.room.is_closed() => Err(Cause::ShuttingDown.into()),
            Err(_) => Err(Cause::Overloaded("the server's queue is full").into()),
        }
    }

    /// For the server's own commands, which wait for room and so go before callers who come later.
    pub async fn run_patiently<O: Op>(&self, ops: Vec<(GameId, O)>) -> Result<Replies<O>> {
        let room = self.room.clone().acquire_many_owned(self.room_for(weight(&ops))).await;
        self.submit(ops, room.map_err(|_| Cause::ShuttingDown)?).await
    }

    /// A batch that is larger than the whole queue goes in when the queue is empty.
    fn room_for(&self, ops: usize) -> u32 {
        u32::try_from(ops).unwrap_or(u32::MAX).clamp(1, self.size)
    }

    async fn submit<O: Op>(
        &self,
        ops: Vec<(GameId, O)>,
        room: OwnedSemaphorePermit,
    ) -> Result<Replies<O>> {
        let (caller, replies) = oneshot::channel();
        self.send(Message::Job(Box::new(Ops { ops, replies: Vec::new(), caller, _room: room })));
        replies.await.map_err(|_| Cause::ShuttingDown)?
    }
}
