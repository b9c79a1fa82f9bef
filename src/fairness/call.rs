//! One call, from its headers to the end of its reply.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use hyper::Request;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    caller::{Caller, CallerId},
    connection::{CallerOnConnection, Connection},
    memory::Reservation,
    task::Task,
};

/// The memory of a call's task, and of its codec's buffers.
const CALL_BYTES: usize = 4 << 10;
/// The memory of a header's entry in its map, beside its name and value.
const HEADER_BYTES: usize = 128;

/// A call in progress. It counts against its caller and its connection until it is dropped.
pub(crate) struct ActiveCall {
    pub(super) connection: Arc<Connection>,
    caller: Arc<Caller>,
    /// The permits that it shares with the same caller's other calls on this connection.
    connection_permits: Arc<Semaphore>,
    /// The memory that it is charged. `None` for the key, whose calls the service's queue bounds.
    reservation: Option<Reservation>,
    /// The memory of its task and its headers.
    base_bytes: usize,
    is_stream: AtomicBool,
}

impl ActiveCall {
    /// Begins a call when its headers have come. `caller` is `None` without a valid credential.
    pub fn begin<B>(
        connection: &Arc<Connection>,
        caller: Option<CallerId>,
        request: &Request<B>,
    ) -> Arc<Self> {
        let CallerOnConnection { caller, connection_permits } =
            connection.note_call_started(caller, request.version());
        let mut base_bytes = 0;
        let mut reservation = None;
        if caller.id != CallerId::Key {
            base_bytes = CALL_BYTES + head_bytes(request);
            reservation = Some(connection.memory.reserve(base_bytes));
        }
        Arc::new(Self {
            connection: connection.clone(),
            caller,
            connection_permits,
            reservation,
            base_bytes,
            is_stream: AtomicBool::new(false),
        })
    }

    /// Whether the caller has the API key, which `fairness` trusts and does not limit.
    pub fn has_key(&self) -> bool {
        self.caller.id == CallerId::Key
    }

    /// Sets how much the call holds in buffers. It is charged twice that, for what the allocator
    /// keeps.
    pub fn set_buffered_bytes(&self, bytes: usize) {
        if let Some(reservation) = &self.reservation {
            reservation.resize(self.base_bytes + 2 * bytes);
        }
    }

    /// Runs `work` in its caller's turns.
    pub fn spawn<F: Future<Output: Send> + Send + 'static>(&self, work: F) -> Task<F::Output> {
        self.connection.spawn_call_task(self.caller.clone(), work)
    }

    /// Waits until few enough of the caller's calls are running. The connection's permit comes
    /// first, so that one spectator's backlog does not delay the others who have the same token.
    pub async fn acquire_permits(&self) -> Option<[SemaphorePermit<'_>; 2]> {
        let connection_permit = self.connection_permits.acquire().await.ok()?;
        let caller_permit = self.caller.call_permits.acquire().await.ok()?;
        Some([connection_permit, caller_permit])
    }

    /// Whether the caller may open one more of the server's streams. A token can take two thirds of
    /// those that it finds free, and watchers leave the last tenth to the seats.
    pub fn may_open_stream(&self, free: usize, max: usize) -> bool {
        let available = match self.caller.id {
            CallerId::Watchers(_) => free.saturating_sub(max.div_ceil(10)),
            _ => free,
        };
        self.caller.streams.load(Relaxed) < 2 * available
    }

    /// Counts the call among its caller's streams. From now on only its unsent messages are
    /// charged.
    pub fn count_as_stream(&self) {
        self.is_stream.store(true, Relaxed);
        self.caller.streams.fetch_add(1, Relaxed);
        if let Some(reservation) = &self.reservation {
            reservation.resize(0);
        }
    }
}

impl Drop for ActiveCall {
    fn drop(&mut self) {
        if self.is_stream.load(Relaxed) {
            self.caller.streams.fetch_sub(1, Relaxed);
        }
        self.connection.note_call_ended();
    }
}

/// The memory of a request's URI and headers. A few compressed bytes can decode to many kilobytes.
fn head_bytes<B>(request: &Request<B>) -> usize {
    let (uri, headers) = (request.uri(), request.headers());
    let header_text: usize =
        headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    let path = uri.path_and_query().map_or(0, |path| path.as_str().len());
    let authority = uri.authority().map_or(0, |authority| authority.as_str().len());
    header_text + path + authority + headers.capacity() * HEADER_BYTES
}
