//! What is known of one connection: whose it is, what it holds, and where its task waits.

use std::{future::poll_fn, net::IpAddr, pin::pin, sync::Arc, time::Instant};

use hyper::Version;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{
    caller::{Caller, CallerId, Callers, MAX_RUNNING_CALLS, host_address},
    eviction::ConnectionUsage,
    memory::{ConnectionMemory, MemoryBudget, Reservation},
    task::{self, ClosedFlag, Runnable, Task},
};

/// How much a connection may read in one turn, which bounds the calls that the turn can start.
const MAX_READ_BYTES_PER_TURN: usize = 4 << 10;
/// Nobody knows who will make the next call on a new or idle connection. It gets this many turns in
/// its address's queue of arrivals to find out: enough for TLS, HTTP/2's settings and the headers.
const ARRIVAL_TURNS: u8 = 8;
/// The length of one address's queue of arrivals on a full server: a few milliseconds of work.
pub(super) const MAX_WAITING_ARRIVALS: usize = 128;
/// The memory of a connection's task and buffers. A connection whose caller has a token counts this
/// only while it waits for its peer.
pub(super) const CONNECTION_BYTES: usize = 32 << 10;
/// The memory of a connection that has sent nothing, and so has a task but no buffers.
const SILENT_CONNECTION_BYTES: usize = 4 << 10;
/// What the kernel, TLS and HTTP/2 buffer for a peer who does not read.
const SEND_BUFFER_BYTES: usize = 192 << 10;
/// What HTTP/2 keeps for each of the calls that a connection ever had open at once.
const STREAM_SLOT_BYTES: usize = 2 << 10;
/// The most input that can be unfinished headers. hyper refuses longer ones, so any more was a body
/// or a control frame.
const MAX_UNPARSED_BYTES: usize = 64 << 10;

/// What is tracked for one client connection. A *turn* of a connection is one poll of its task.
pub(crate) struct Connection {
    /// The peer's [`host_address`].
    host: IpAddr,
    callers: Arc<Callers>,
    /// That address's queue of arrivals, which takes turns like a caller: [`CallerId::Arriving`].
    arriving: Arc<Caller>,
    pub(super) memory: Arc<ConnectionMemory>,
    /// The memory that belongs to no single call.
    overhead: Reservation,
    pub(super) closed: ClosedFlag,
    state: Mutex<ConnectionState>,
}

/// A caller as seen from one connection.
#[derive(Clone)]
pub(super) struct CallerOnConnection {
    pub caller: Arc<Caller>,
    /// [`MAX_RUNNING_CALLS`] permits, for the caller's calls on this connection alone.
    pub connection_permits: Arc<Semaphore>,
}

/// While this lives, the connection counts as waiting for its peer: to finish a request, or to read
/// a frame.
pub(super) struct PeerWait(Arc<Connection>);

struct ConnectionState {
    /// Whose the connection is: its most trusted caller since it last had no open call.
    owner: Arc<Caller>,
    /// The caller of the call that began last. Before any call, the anonymous caller of the
    /// address.
    latest: CallerOnConnection,
    started_calls: u64,
    open_calls: usize,
    /// The open calls, and those whose end may not have been written to the socket yet.
    unflushed_calls: usize,
    peak_unflushed_calls: usize,
    /// Whether the peer has sent nothing at all yet.
    is_silent: bool,
    is_http2: bool,
    idle_since: Instant,
    /// What is left of the [`ARRIVAL_TURNS`].
    arrival_turns_left: u8,
    read_this_turn: usize,
    /// The bytes read since a call began or anything was written, which may be unfinished headers.
    unparsed_bytes: usize,
    /// Whether the socket was full at the last write or flush.
    is_write_blocked: bool,
    /// The number of [`PeerWait`]s that exist.
    peer_waits: usize,
}

impl Connection {
    pub(super) fn new(peer: IpAddr, callers: Arc<Callers>, budget: Arc<MemoryBudget>) -> Arc<Self> {
        let host = host_address(peer);
        let arriving = callers.get(CallerId::Arriving(host));
        let memory = ConnectionMemory::new(budget);
        let state = ConnectionState {
            owner: arriving.clone(),
            latest: CallerOnConnection::new(callers.get(CallerId::Anonymous(host))),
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
            closed: ClosedFlag::default(),
            state: Mutex::new(state),
        })
    }

    /// Notes that the peer has sent something, so the connection is about to get its buffers.
    pub fn note_first_bytes(&self) {
        self.state.lock().is_silent = false;
    }

    /// Counts a new call, and finds its caller. `caller` is `None` without a valid credential.
    pub(super) fn note_call_started(
        &self,
        caller: Option<CallerId>,
        version: Version,
    ) -> CallerOnConnection {
        let id = caller.unwrap_or(CallerId::Anonymous(self.host));
        let mut state = self.state.lock();
        if state.latest.caller.id != id {
            state.latest = CallerOnConnection::new(self.callers.get(id));
        }
        // A greater id is a more trusted caller.
        if state.open_calls == 0 || id > state.owner.id {
            state.owner = state.latest.caller.clone();
        }
        state.started_calls += 1;
        state.open_calls += 1;
        state.unflushed_calls += 1;
        state.is_http2 = version == Version::HTTP_2;
        state.arrival_turns_left = 0;
        state.unparsed_bytes = 0;
        state.latest.clone()
    }

    /// Runs the task of the call that began last, in its caller's turns.
    pub fn spawn_latest_call(&self, call: impl Future<Output = ()> + Send + 'static) {
        let caller = self.state.lock().latest.caller.clone();
        if caller.id == CallerId::Key {
            tokio::spawn(call);
        } else {
            self.spawn_call_task(caller, call).detach();
        }
    }

    /// `Some` while the connection waits for a request's headers. The number is that of the calls
    /// before it, which tells one wait from the next.
    pub fn awaiting_headers(&self) -> Option<u64> {
        let state = self.state.lock();
        if state.awaits_headers() { Some(state.started_calls) } else { None }
    }

    /// Begins a wait for the rest of a request, which is charged at once.
    pub(super) fn wait_for_request(self: &Arc<Self>) -> PeerWait {
        let mut state = self.state.lock();
        state.peer_waits += 1;
        self.overhead.resize(state.overhead_bytes());
        PeerWait(self.clone())
    }

    /// Begins a wait for the peer to read a frame. The wait counts as memory only if it outlasts
    /// the connection's next turn. Otherwise a move sent to many spectators would count them all at
    /// once.
    pub(super) fn wait_for_reader(self: &Arc<Self>) -> PeerWait {
        self.state.lock().peer_waits += 1;
        PeerWait(self.clone())
    }

    pub(super) fn note_call_ended(&self) {
        self.state.lock().open_calls -= 1;
    }

    /// Makes the task that reads and writes the socket, from hyper's future for the connection.
    pub(super) fn new_connection_task(
        self: &Arc<Self>,
        serving: impl Future<Output = ()> + Send + 'static,
    ) -> (Runnable, Task<()>) {
        let connection = self.clone();
        let serving_in_turns = async move {
            let mut serving = pin!(serving);
            let take_turn = poll_fn(|context| {
                let outcome = serving.as_mut().poll(context);
                connection.end_turn();
                outcome
            });
            take_turn.await;
        };
        let connection = self.clone();
        task::new(self.closed.clone(), serving_in_turns, move |task| connection.schedule(task))
    }

    /// Runs work for one of the connection's calls, in that caller's turns.
    pub(super) fn spawn_call_task<F: Future<Output: Send> + Send + 'static>(
        &self,
        caller: Arc<Caller>,
        work: F,
    ) -> Task<F::Output> {
        let (runnable, task) =
            task::new(self.closed.clone(), work, move |task| caller.schedule(task));
        runnable.schedule();
        task
    }

    /// How many connections from this one's address wait in its queue of arrivals.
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

    /// Notes whether a flush found the socket full. Under TLS a write only fills a buffer, and
    /// cannot tell.
    pub(super) fn note_flush(&self, is_blocked: bool) {
        self.state.lock().is_write_blocked = is_blocked;
    }

    /// What the connection holds, for choosing which to evict.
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
            if started_calls == 0 { state.latest.caller.clone() } else { state.owner.clone() };
        drop(state);
        if arrival_turns_left == 0
            || caller.id == CallerId::Key
            || self.closed.is_connection_closed()
        {
            caller.schedule(task);
        } else if is_silent {
            self.arriving.schedule(task);
        } else if started_calls == 0 {
            // This connection has allocated its buffers, so it goes before the silent ones.
            // Otherwise every connection of a crowd would allocate them before any showed a
            // credential.
            self.arriving.schedule_first(task);
        } else if self.waiting_arrivals() < caller.waiting_tasks().min(MAX_WAITING_ARRIVALS / 2) {
            // Its next call may be someone else's: a proxy can send a player's move on a connection
            // that has just carried a flood. Half of the queue is left for new connections.
            self.arriving.schedule(task);
        } else {
            caller.schedule(task);
        }
    }

    /// Updates the accounts after a poll of the connection's task.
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

impl CallerOnConnection {
    fn new(caller: Arc<Caller>) -> Self {
        Self { caller, connection_permits: Arc::new(Semaphore::new(MAX_RUNNING_CALLS)) }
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
    /// Whether the first request has yet to come, or a later HTTP/1 request has begun to arrive.
    fn awaits_headers(&self) -> bool {
        let has_begun = !self.is_http2 && self.open_calls == 0 && self.unparsed_bytes > 0;
        self.started_calls == 0 || has_begun
    }

    fn waits_for_peer(&self) -> bool {
        self.peer_waits > 0 || self.is_write_blocked || self.awaits_headers()
    }

    /// Estimates the memory that the connection is charged, beside that of its calls.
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
