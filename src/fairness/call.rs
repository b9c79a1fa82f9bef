//! One call, from its headers to the end of its reply.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use async_task::Task;
use hyper::Request;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    caller::{Caller, CallerId},
    connection::Connection,
    memory::Reservation,
};

/// A call's task, and the buffers of its codec.
const CALL_BYTES: usize = 4 << 10;
/// A header's entry in its map, beside its name and value.
const HEADER_BYTES: usize = 128;

pub(crate) struct ActiveCall {
    pub(super) connection: Arc<Connection>,
    caller: Arc<Caller>,
    /// Shared with the same caller's other calls on this connection.
    connection_permits: Arc<Semaphore>,
    /// `None` for the key, whose calls the service's queue bounds.
    reservation: Option<Reservation>,
    /// Its task and its headers.
    base_bytes: usize,
    is_stream: AtomicBool,
}

impl ActiveCall {
    pub(super) fn new<B>(
        connection: Arc<Connection>,
        caller: Arc<Caller>,
        connection_permits: Arc<Semaphore>,
        request: &Request<B>,
    ) -> Self {
        let is_counted = caller.id != CallerId::Key;
        let base_bytes = if is_counted { CALL_BYTES + head_bytes(request) } else { 0 };
        let reservation = is_counted.then(|| connection.memory.reserve(base_bytes));
        Self {
            connection,
            caller,
            connection_permits,
            reservation,
            base_bytes,
            is_stream: AtomicBool::new(false),
        }
    }

    pub fn has_key(&self) -> bool {
        self.caller.id == CallerId::Key
    }

    /// Says how much it now holds in buffers. They count twice, for what the allocator keeps.
    pub fn set_buffered_bytes(&self, bytes: usize) {
        if let Some(reservation) = &self.reservation {
            reservation.resize(self.base_bytes + 2 * bytes);
        }
    }

    /// Runs `work` in its caller's turns.
    pub fn spawn<F: Future<Output: Send> + Send + 'static>(
        &self,
        work: F,
    ) -> Task<F::Output, Arc<Connection>> {
        self.connection.spawn_call_task(self.caller.clone(), work)
    }

    /// Waits until few enough of its caller's calls are running. It waits within its connection
    /// first, so that one spectator's backlog does not stand before the others.
    pub async fn acquire_permits(&self) -> Option<[SemaphorePermit<'_>; 2]> {
        let on_connection = self.connection_permits.acquire().await.ok()?;
        let of_caller = self.caller.call_permits.acquire().await.ok()?;
        Some([on_connection, of_caller])
    }

    /// Whether its caller may have one more of the server's streams. A token can take two thirds of
    /// those that it finds free, and watchers leave the last tenth to the seats.
    pub fn may_open_stream(&self, free: usize, max: usize) -> bool {
        let available = match self.caller.id {
            CallerId::Watchers(_) => free.saturating_sub(max.div_ceil(10)),
            _ => free,
        };
        self.caller.streams.load(Relaxed) < 2 * available
    }

    /// From here on it counts among the streams, and only its unsent messages count as memory.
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
        self.connection.end_call();
    }
}

/// A few bytes of compressed headers can stand for many kilobytes.
fn head_bytes<B>(request: &Request<B>) -> usize {
    let (uri, headers) = (request.uri(), request.headers());
    let texts: usize = headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
    let path = uri.path_and_query().map_or(0, |path| path.as_str().len());
    let authority = uri.authority().map_or(0, |authority| authority.as_str().len());
    texts + path + authority + headers.capacity() * HEADER_BYTES
}
