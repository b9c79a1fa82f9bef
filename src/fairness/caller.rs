//! A caller, and the queue in which its tasks wait for its turn on the CPU.
//!
//! However many tasks a caller has, tokio sees one: the worker that runs them, a time slice at a
//! time. So a flood makes only its own queue long. The API key is trusted, and its tasks all go to
//! tokio.

use std::{
    collections::{HashMap, VecDeque},
    future::poll_fn,
    mem,
    net::{IpAddr, Ipv6Addr},
    sync::{Arc, Weak, atomic::AtomicUsize},
    task::Poll,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::Semaphore,
    task::{coop::has_budget_remaining, yield_now},
    time::sleep,
};

use super::task::Runnable;

/// How long a caller's tasks run before other callers get a turn.
const TIME_SLICE: Duration = Duration::from_millis(1);
/// A task cannot be preempted, so a turn can overrun. After one of at least this length, the caller
/// sleeps for as long again, as a penalty.
const LONG_TURN: Duration = Duration::from_millis(4);
/// The limit on the sleep after a long turn, since a turn also seems long if the whole process was
/// suspended.
const MAX_PENALTY_DELAY: Duration = Duration::from_millis(20);
/// How many of a token's calls the service works on at once, so that no token can fill its queue.
pub(super) const MAX_RUNNING_CALLS: usize = 2;

/// Who a call or a connection belongs to. The variants are ordered from least to most trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum CallerId {
    /// The connections from one address whose next call is still to be read.
    Arriving(IpAddr),
    /// The calls from one address that have no valid credential, or need none.
    Anonymous(IpAddr),
    /// The tokens that watch the same game or the same labels, by a hash of what they allow.
    Watchers(u64),
    /// The tokens of one seat or one arbiter, by a hash of what they allow.
    Seat(u64),
    /// Every API key, and on a server without one, every call to `GameService`.
    Key,
}

/// The state that all calls and connections of one caller share.
pub(super) struct Caller {
    pub id: CallerId,
    /// [`MAX_RUNNING_CALLS`] permits.
    pub call_permits: Semaphore,
    /// The number of its open streams.
    pub streams: AtomicUsize,
    queue: Mutex<RunQueue>,
    /// Where to spawn the worker. It is kept because a thread outside tokio can wake a task.
    runtime: Handle,
    callers: Weak<Callers>,
}

/// The callers that have a connection or a call.
pub(super) struct Callers {
    key: Arc<Caller>,
    others: Mutex<HashMap<CallerId, Weak<Caller>>>,
}

/// A caller's tasks that are ready to run.
#[derive(Default)]
struct RunQueue {
    tasks: VecDeque<Runnable>,
    /// Whether a tokio task is running these tasks.
    has_worker: bool,
}

impl CallerId {
    pub(super) fn has_credential(self) -> bool {
        !matches!(self, Self::Arriving(_) | Self::Anonymous(_))
    }
}

impl Callers {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { key: Caller::new(CallerId::Key, Weak::new()), others: Mutex::default() })
    }

    /// Finds the caller with this id, or creates it.
    pub fn get(self: &Arc<Self>, id: CallerId) -> Arc<Caller> {
        if id == CallerId::Key {
            return self.key.clone();
        }
        let mut others = self.others.lock();
        let known = others.entry(id).or_default();
        known.upgrade().unwrap_or_else(|| {
            let caller = Caller::new(id, Arc::downgrade(self));
            *known = Arc::downgrade(&caller);
            caller
        })
    }

    /// Moves the tasks of evicted connections to the front of their queues. A task frees its memory
    /// and its socket only when it leaves its queue, which may be long.
    pub fn prioritize_closed_tasks(&self) {
        let callers = Vec::from_iter(self.others.lock().values().filter_map(Weak::upgrade));
        for caller in callers {
            let mut queue = caller.queue.lock();
            queue
                .tasks
                .make_contiguous()
                .sort_by_cached_key(|task| !task.metadata().is_connection_closed());
        }
    }
}

impl Caller {
    fn new(id: CallerId, callers: Weak<Callers>) -> Arc<Self> {
        Arc::new(Self {
            id,
            call_permits: Semaphore::new(MAX_RUNNING_CALLS),
            streams: AtomicUsize::new(0),
            queue: Mutex::default(),
            runtime: Handle::current(),
            callers,
        })
    }

    /// Queues a task at the back, or at the front if it only needs to be dropped.
    pub fn schedule(self: &Arc<Self>, task: Runnable) {
        if task.metadata().is_connection_closed() {
            return self.schedule_first(task);
        }
        self.enqueue(task, VecDeque::push_back);
    }

    /// Queues a task at the front.
    pub fn schedule_first(self: &Arc<Self>, task: Runnable) {
        self.enqueue(task, VecDeque::push_front);
    }

    fn enqueue(self: &Arc<Self>, task: Runnable, push: fn(&mut VecDeque<Runnable>, Runnable)) {
        let mut queue = self.queue.lock();
        push(&mut queue.tasks, task);
        let has_worker = mem::replace(&mut queue.has_worker, true);
        drop(queue);
        if self.id == CallerId::Key {
            self.runtime.spawn(self.clone().run_one());
        } else if !has_worker {
            self.runtime.spawn(self.clone().run_in_turns());
        }
    }

    pub fn waiting_tasks(&self) -> usize {
        self.queue.lock().tasks.len()
    }

    /// Runs one of the key's tasks, as a tokio task of its own.
    async fn run_one(self: Arc<Self>) {
        yield_to_back_of_queue().await;
        self.run_next();
    }

    /// The worker: runs the queue's tasks until it is empty, and yields after each time slice.
    async fn run_in_turns(self: Arc<Self>) {
        let mut turn_start = Instant::now();
        while self.run_next() {
            match turn_start.elapsed() {
                used if used >= LONG_TURN => sleep(used.min(MAX_PENALTY_DELAY)).await,
                used if used >= TIME_SLICE || !has_budget_remaining() => yield_now().await,
                _ => continue,
            }
            turn_start = Instant::now();
        }
    }

    /// Polls the first task in the queue. Returns false if there was none.
    fn run_next(&self) -> bool {
        let mut queue = self.queue.lock();
        let Some(task) = queue.tasks.pop_front() else {
            queue.has_worker = false;
            return false;
        };
        drop(queue);
        // A closed connection's task is dropped instead.
        if !task.metadata().is_connection_closed() {
            task.run();
        }
        true
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        let Some(callers) = self.callers.upgrade() else { return };
        let mut others = callers.others.lock();
        // A new caller with the same id may have taken the entry already.
        if others.get(&self.id).is_some_and(|known| known.strong_count() == 0) {
            others.remove(&self.id);
        }
    }
}

/// The address that identifies a peer's host. For IPv6 it is the /64 prefix, since one host can
/// choose any address within that.
pub(super) fn host_address(peer: IpAddr) -> IpAddr {
    match peer.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

/// Lets tokio's other ready tasks run first. tokio runs a woken task next, so a connection would
/// make a system call for every reply. A task that wakes itself goes to the back of the queue
/// instead, and the connection then sends all replies that are ready at once.
fn yield_to_back_of_queue() -> impl Future<Output = ()> {
    let mut has_waited = false;
    poll_fn(move |context| {
        if mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
}
