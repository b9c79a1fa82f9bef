//! What is known of one connection: whose it is, what it holds, and where its task waits.

use std::{
    future::poll_fn,
    net::IpAddr,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use async_task::{Builder, Task};
use hyper::{Request, Version};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{
    call::ActiveCall,
    caller::{Caller, CallerId, Callers, MAX_RUNNING_CALLS, Runnable, host_address},
    eviction::ConnectionUsage,
    memory::{ConnectionMemory, MemoryBudget, Reservation},
};

/// Bounds the calls that one turn of a connection can start.
const MAX_READ_BYTES_PER_TURN: usize = 4 << 10;
/// The turns in which a connection may show who calls next: enough for TLS, settings and headers.
const ARRIVAL_TURNS: u8 = 8;
/// On a full server, keeps the queue of one address's arrivals to a few milliseconds of work.
pub(super) const MAX_WAITING_ARRIVALS: usize = 128;
/// A connection's task and buffers. With a credential, they count only while it waits for its peer.
const CONNECTION_BYTES: usize = 32 << 10;
/// A connection that has sent nothing has only its task.
const SILENT_CONNECTION_BYTES: usize = 4 << 10;
/// What the kernel, TLS and HTTP/2 buffer for a peer who does not read.
const SEND_BUFFER_BYTES: usize = 192 << 10;
/// HTTP/2 keeps this much for each call that a connection ever had at once.
const STREAM_SLOT_BYTES: usize = 2 << 10;
/// hyper refuses longer headers, so input beyond this was a body or a control frame.
const MAX_UNPARSED_BYTES: usize = 64 << 10;

pub(crate) struct Connection {
    host: IpAddr,
    callers: Arc<Callers>,
    arriving: Arc<Caller>,
    pub(super) memory: Arc<ConnectionMemory>,
    /// For what belongs to no single call.
    overhead: Reservation,
    is_closed: AtomicBool,
    state: Mutex<ConnectionState>,
}

struct ConnectionState {
    /// Whose the connection is: the most trusted caller since it last had no call.
    owner: Arc<Caller>,
    latest_caller: Arc<Caller>,
    /// Where the latest caller's calls on this connection wait to run.
    latest_permits: Arc<Semaphore>,
    started_calls: u64,
    open_calls: usize,
    /// The open calls, and those whose end may not have been written to the socket yet.
    unflushed_calls: usize,
    peak_unflushed_calls: usize,
    is_silent: bool,
    is_http2: bool,
    idle_since: Instant,
    arrival_turns_left: u8,
    read_this_turn: usize,
    /// Read since the last call began or anything was written, so perhaps the start of a request.
    unparsed_bytes: usize,
    is_write_blocked: bool,
    peer_waits: usize,
}

/// A request that the peer has yet to finish, or a frame that it has yet to read.
pub(super) struct PeerWait(Arc<Connection>);

impl Connection {
    pub(super) fn new(peer: IpAddr, callers: Arc<Callers>, budget: Arc<MemoryBudget>) -> Arc<Self> {
        let host = host_address(peer);
        let arriving = callers.get(CallerId::Arriving(host));
        let memory = ConnectionMemory::new(budget);
        let state = ConnectionState {
            owner: arriving.clone(),
            latest_caller: callers.get(CallerId::Anonymous(host)),
            latest_permits: new_call_permits(),
            started_calls: 0,
            open_calls: 0,
            unflushed_calls: 0,
            peak_unflushed_calls: 0,
            is_silent: true,
            is_http2: false,
            idle_since: Instant::now(),
            arrival_turns_left: ARRIVAL_TURNS,
            read_this_turn: 0,
            unparsed_bytes: 0,
            is_write_blocked: false,
            peer_waits: 0,
        };
        Arc::new(Self {
            host,
            callers,
            arriving,
            overhead: memory.reserve(SILENT_CONNECTION_BYTES),
            memory,
            is_closed: AtomicBool::new(false),
            state: Mutex::new(state),
        })
    }

    pub fn note_first_bytes(&self) {
        self.state.lock().is_silent = false;
    }

    /// `caller` is `None` for a call without a valid credential.
    pub fn begin_call<B>(
        self: &Arc<Self>,
        caller: Option<CallerId>,
        request: &Request<B>,
    ) -> Arc<ActiveCall> {
        let id = caller.unwrap_or(CallerId::Anonymous(self.host));
        let mut state = self.state.lock();
        if state.latest_caller.id != id {
            state.latest_caller = self.callers.get(id);
            state.latest_permits = new_call_permits();
        }
        let caller = state.latest_caller.clone();
        let connection_permits = state.latest_permits.clone();
        if state.open_calls == 0 || id > state.owner.id {
            state.owner = caller.clone();
        }
        state.started_calls += 1;
        state.open_calls += 1;
        state.unflushed_calls += 1;
        state.is_http2 = request.version() == Version::HTTP_2;
        state.arrival_turns_left = 0;
        state.unparsed_bytes = 0;
        drop(state);
        Arc::new(ActiveCall::new(self.clone(), caller, connection_permits, request))
    }

    /// Runs the task of the call that began last.
    pub fn spawn_latest_call(self: &Arc<Self>, call: impl Future<Output = ()> + Send + 'static) {
        let caller = self.state.lock().latest_caller.clone();
        if caller.id == CallerId::Key {
            tokio::spawn(call);
        } else {
            self.spawn_call_task(caller, call).detach();
        }
    }

    /// While a request's headers are due, the number of calls before it.
    pub fn awaiting_headers(&self) -> Option<u64> {
        let state = self.state.lock();
        state.awaits_headers().then_some(state.started_calls)
    }

    pub(super) fn wait_for_request(self: &Arc<Self>) -> PeerWait {
        let mut state = self.state.lock();
        state.peer_waits += 1;
        self.overhead.resize(state.overhead_bytes());
        PeerWait(self.clone())
    }

    /// It counts only if it outlasts the connection's next turn, or one move would count a whole crowd.
    pub(super) fn wait_for_reader(self: &Arc<Self>) -> PeerWait {
        self.state.lock().peer_waits += 1;
        PeerWait(self.clone())
    }

    pub(super) fn end_call(&self) {
        self.state.lock().open_calls -= 1;
    }

    /// The connection's own task.
    pub(super) fn new_connection_task(
        self: &Arc<Self>,
        serving: impl Future<Output = ()> + Send + 'static,
    ) -> (Runnable, Task<(), Arc<Self>>) {
        let connection = self.clone();
        let in_turns = async move {
            let mut serving = pin!(serving);
            let take_turn = poll_fn(|context| {
                let outcome = serving.as_mut().poll(context);
                connection.end_turn();
                outcome
            });
            take_turn.await;
        };
        let schedule = |task: Runnable| task.metadata().clone().schedule(task);
        Builder::new().metadata(self.clone()).propagate_panic(true).spawn(|_| in_turns, schedule)
    }

    pub(super) fn spawn_call_task<F: Future<Output: Send> + Send + 'static>(
        self: &Arc<Self>,
        caller: Arc<Caller>,
        work: F,
    ) -> Task<F::Output, Arc<Self>> {
        let schedule = move |task| caller.schedule(task);
        let builder = Builder::new().metadata(self.clone()).propagate_panic(true);
        let (runnable, task) = builder.spawn(|_| work, schedule);
        runnable.schedule();
        task
    }

    /// The connections from its address that wait to be read.
    pub(super) fn waiting_arrivals(&self) -> usize {
        self.arriving.waiting_tasks()
    }

    /// How much the socket may still read in this turn.
    pub(super) fn read_allowance(&self) -> usize {
        let state = self.state.lock();
        match state.owner.id {
            CallerId::Key => usize::MAX,
            _ => MAX_READ_BYTES_PER_TURN.saturating_sub(state.read_this_turn),
        }
    }

    pub(super) fn note_read(&self, bytes: usize) {
        let mut state = self.state.lock();
        state.read_this_turn += bytes;
        state.unparsed_bytes = MAX_UNPARSED_BYTES.min(state.unparsed_bytes + bytes);
    }

    pub(super) fn note_write(&self, is_blocked: bool) {
        let mut state = self.state.lock();
        state.is_write_blocked = is_blocked;
        if !is_blocked {
            state.unparsed_bytes = 0;
        }
    }

    /// Under TLS a write only fills a buffer, and the flush finds the socket full.
    pub(super) fn note_flush(&self, is_blocked: bool) {
        self.state.lock().is_write_blocked = is_blocked;
    }

    pub(super) fn mark_closed(&self) {
        self.is_closed.store(true, Relaxed);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    pub(super) fn usage(&self, id: u64) -> ConnectionUsage {
        let state = self.state.lock();
        ConnectionUsage {
            id,
            caller: state.owner.id,
            bytes: self.memory.bytes(),
            is_idle: state.started_calls > 0 && state.unflushed_calls == 0,
            since: state.idle_since,
        }
    }

    /// Puts the connection's own task in the queue of whoever it works for.
    fn schedule(&self, task: Runnable) {
        let state = self.state.lock();
        let ConnectionState { started_calls, is_silent, arrival_turns_left, .. } = *state;
        let caller =
            if started_calls == 0 { state.latest_caller.clone() } else { state.owner.clone() };
        drop(state);
        if arrival_turns_left == 0 || caller.id == CallerId::Key || self.is_closed() {
            caller.schedule(task);
        } else if is_silent {
            self.arriving.schedule(task);
        } else if started_calls == 0 {
            // Or all of a crowd would have made their buffers before any showed a credential.
            self.arriving.schedule_first(task);
        } else if self.waiting_arrivals() < caller.waiting_tasks().min(MAX_WAITING_ARRIVALS / 2) {
            // A proxy may send a player's move on a connection that has just carried a flood.
            self.arriving.schedule(task);
        } else {
            caller.schedule(task);
        }
    }

    fn end_turn(&self) {
        let mut state = self.state.lock();
        state.read_this_turn = 0;
        state.arrival_turns_left = state.arrival_turns_left.saturating_sub(1);
        if state.owner.id != CallerId::Key {
            state.peak_unflushed_calls = state.peak_unflushed_calls.max(state.unflushed_calls);
        }
        if !state.is_write_blocked {
            if state.open_calls == 0 && state.unflushed_calls > 0 {
                state.arrival_turns_left = ARRIVAL_TURNS;
                state.idle_since = Instant::now();
            }
            state.unflushed_calls = state.open_calls;
        }
        self.overhead.resize(state.overhead_bytes());
    }
}

impl Drop for PeerWait {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.peer_waits -= 1;
        self.0.overhead.resize(state.overhead_bytes());
    }
}

impl ConnectionState {
    fn awaits_headers(&self) -> bool {
        let has_begun = !self.is_http2 && self.open_calls == 0 && self.unparsed_bytes > 0;
        self.started_calls == 0 || has_begun
    }

    fn waits_for_peer(&self) -> bool {
        self.peer_waits > 0 || self.is_write_blocked || self.awaits_headers()
    }

    fn overhead_bytes(&self) -> usize {
        // Buffers grow by doubling.
        let input = 2 * self.unparsed_bytes;
        let output = if self.is_write_blocked { SEND_BUFFER_BYTES } else { 0 };
        let buffers = input + output + self.peak_unflushed_calls * STREAM_SLOT_BYTES;
        match self.owner.id {
            _ if self.is_silent => SILENT_CONNECTION_BYTES,
            CallerId::Key => 0,
            CallerId::Seat(_) | CallerId::Watchers(_) if !self.waits_for_peer() => buffers,
            _ => buffers + CONNECTION_BYTES,
        }
    }
}

fn new_call_permits() -> Arc<Semaphore> {
    Arc::new(Semaphore::new(MAX_RUNNING_CALLS))
}
