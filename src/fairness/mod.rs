//! Shares the server among its callers, so that none can crowd out the others. Knows neither how a
//! credential is checked, nor what a request means.
//!
//! Every call and connection belongs to a *caller*, which is the credential that it showed.
//!
//! - **CPU.** Each caller has a queue of tasks, and the callers take turns ([`caller`]).
//! - **Memory.** Each connection is charged an estimate of what it holds ([`memory`]).
//! - **Eviction.** When memory or connections run out, the connections of the caller that holds the
//!   most are closed ([`eviction`]).

mod body;
mod call;
mod caller;
mod connection;
mod eviction;
mod memory;
mod socket;
mod task;

use std::{collections::HashMap, convert::Infallible, net::IpAddr, sync::Arc, time::Duration};

pub(crate) use body::{ReplyBody, RequestBody};
pub(crate) use call::ActiveCall;
pub(crate) use caller::CallerId;
pub(crate) use connection::Connection;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
pub(crate) use socket::Socket;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::sleep,
};

use self::{
    caller::Callers,
    connection::{CONNECTION_BYTES, MAX_WAITING_ARRIVALS},
    eviction::ConnectionUsage,
    memory::MemoryBudget,
    task::Task,
};

/// How often the accept loop looks whether the queue of new connections has become short enough.
const ARRIVALS_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Runs the connections of one port, within its limits on their number and their memory.
pub(crate) struct Fairness {
    max_connections: usize,
    /// One permit for each connection. It is returned only when the socket is closed, so this also
    /// bounds the open files.
    slots: Arc<Semaphore>,
    budget: Arc<MemoryBudget>,
    callers: Arc<Callers>,
    open: Mutex<OpenConnections>,
}

/// The connections that can be evicted.
#[derive(Default)]
struct OpenConnections {
    last_id: u64,
    by_id: HashMap<u64, ConnectionHandle>,
}

/// Owns a connection's task. Dropping this cancels the task, which closes the socket.
struct ConnectionHandle {
    connection: Arc<Connection>,
    _task: Task<()>,
}

/// Keeps a connection among the open ones for as long as its task lives.
struct Registration {
    fairness: Arc<Fairness>,
    id: u64,
    _slot: OwnedSemaphorePermit,
}

impl Fairness {
    pub fn new(max_connections: usize, max_bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            max_connections,
            slots: Arc::new(Semaphore::new(max_connections)),
            budget: Arc::new(MemoryBudget::new(max_bytes)),
            callers: Callers::new(),
            open: Mutex::default(),
        })
    }

    /// Takes a slot for one more connection, and evicts others if the port is full. Returns `None`
    /// if it is full and no connection may be evicted.
    pub async fn acquire_slot(&self) -> Option<OwnedSemaphorePermit> {
        if self.slots.available_permits() == 0 {
            let chosen = eviction::choose_for_slot(self.usage(), self.max_connections)?;
            self.evict(chosen);
        }
        self.slots.clone().acquire_owned().await.ok()
    }

    /// Starts a connection's task, which `serve` makes. It runs in the turns of whoever calls on
    /// the connection. Returns when the next connection may be accepted: on a nearly full port that
    /// waits, so that later connections cannot evict this one before it has been read.
    pub async fn spawn<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        slot: OwnedSemaphorePermit,
        peer: IpAddr,
        serve: impl FnOnce(Arc<Connection>) -> F,
    ) {
        let connection = Connection::new(peer, self.callers.clone(), self.budget.clone());
        self.start(slot, connection.clone(), Box::pin(serve(connection.clone())));
        let max_waiting_when_full = MAX_WAITING_ARRIVALS.min(self.max_connections / 8);
        while connection.waiting_arrivals() > max_waiting_when_full + self.room_for_connections() {
            sleep(ARRIVALS_POLL_INTERVAL).await;
        }
    }

    /// Evicts connections whenever the memory budget is exceeded.
    pub async fn enforce_budget(&self) -> Infallible {
        loop {
            self.budget.exceeded().await;
            let chosen = eviction::choose_for_memory(self.usage(), self.budget.max_bytes);
            self.evict(chosen);
        }
    }

    /// How many more connections fit, by their number and by their memory.
    fn room_for_connections(&self) -> usize {
        self.slots.available_permits().min(self.budget.free_bytes() / CONNECTION_BYTES)
    }

    /// Registers a connection as open, and schedules its task.
    fn start(
        self: &Arc<Self>,
        slot: OwnedSemaphorePermit,
        connection: Arc<Connection>,
        serving: BoxFuture<'static, ()>,
    ) {
        let mut open = self.open.lock();
        open.last_id += 1;
        let id = open.last_id;
        let registration = Registration { fairness: self.clone(), id, _slot: slot };
        let (runnable, task) = connection.new_connection_task(async move {
            let _registration = registration;
            serving.await;
        });
        open.by_id.insert(id, ConnectionHandle { connection, _task: task });
        drop(open);
        runnable.schedule();
    }

    fn usage(&self) -> Vec<ConnectionUsage> {
        let open = self.open.lock();
        open.by_id.iter().map(|(&id, handle)| handle.connection.usage(id)).collect()
    }

    fn evict(&self, evicted: Vec<ConnectionUsage>) {
        for ConnectionUsage { id, caller, bytes, .. } in evicted {
            let removed = self.open.lock().by_id.remove(&id);
            if let Some(handle) = removed {
                tracing::debug!(?caller, bytes, "closed a connection to make room");
                handle.connection.closed.set();
            }
        }
        self.callers.prioritize_closed_tasks();
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // Bound to a name, so that the handle is dropped after the lock is released.
        let _removed = self.fairness.open.lock().by_id.remove(&self.id);
    }
}

#[cfg(test)]
mod tests {
    use std::{
        future::pending,
        iter,
        sync::atomic::{AtomicUsize, Ordering::Relaxed},
    };

    use futures_util::{FutureExt, future::join_all};
    use hyper::Request;
    use tokio::task::coop::consume_budget;

    use super::*;

    fn connect(callers: &Arc<Callers>, peer: &str) -> Arc<Connection> {
        Connection::new(
            peer.parse().unwrap(),
            callers.clone(),
            Arc::new(MemoryBudget::new(1 << 30)),
        )
    }

    #[tokio::test]
    async fn a_task_waits_for_a_turn_of_another_caller_and_not_for_its_backlog() {
        let callers = Callers::new();
        let done = Arc::new(AtomicUsize::new(0));
        let spawn = |caller| {
            let call = ActiveCall::begin(&connect(&callers, "::1"), caller, &Request::new(()));
            let done = done.clone();
            call.spawn(consume_budget().map(move |()| done.fetch_add(1, Relaxed)))
        };
        let flood = Vec::from_iter((0..5000).map(|_| spawn(None)));
        let done_before = spawn(Some(CallerId::Seat(1))).await;
        assert!(done_before < 500, "it waited for {done_before}");
        assert_eq!(join_all(flood).await.len() + 1, done.load(Relaxed));
    }

    #[tokio::test]
    async fn accepting_pauses_before_unread_connections_outgrow_the_slots_or_the_memory() {
        // 128 may always wait, and as many more as there is room for.
        for (max_connections, max_bytes, expected) in [(2000, 1 << 30, 1064), (2000, 1 << 20, 142)]
        {
            let fairness = Fairness::new(max_connections, max_bytes);
            // This never yields, so no connection is read.
            let accept = || {
                let slot = fairness.slots.clone().try_acquire_owned().unwrap();
                fairness.spawn(slot, "::1".parse().unwrap(), |_| pending()).now_or_never()
            };
            assert_eq!(iter::from_fn(accept).count(), expected);
        }
    }

    #[tokio::test]
    async fn anonymous_callers_are_told_apart_by_their_hosts() {
        let callers = Callers::new();
        let caller_of = |peer| connect(&callers, peer).usage(0).caller;
        assert_eq!(caller_of("2001:db8::1"), caller_of("2001:db8::2"));
        assert_ne!(caller_of("2001:db8::1"), caller_of("2001:db8:0:1::1"));
        assert_eq!(caller_of("::ffff:192.0.2.1"), caller_of("192.0.2.1"));
        assert_ne!(caller_of("::ffff:192.0.2.1"), caller_of("::ffff:192.0.2.2"));
    }
}
