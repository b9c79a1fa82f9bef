//! Opens a port, with a backlog and a limit on open files that suit many clients at once.

use std::{io, net::SocketAddr};

use tokio::net::{TcpListener, TcpSocket, lookup_host};

/// How many connections may wait to be accepted. The system lowers this to its own limit.
const BACKLOG: u32 = 4096;
/// The file descriptors that are kept for the database and the runtime.
const RESERVED_FILES: usize = 64;
/// The limit on connections of a port that answers only probes and metrics.
const MAX_PROBE_CONNECTIONS: usize = 128;

/// How many connections each port may have.
pub(super) struct ConnectionLimits {
    pub main_port: usize,
    pub probe_port: usize,
}

/// Listens on the first of a `HOST:PORT`'s addresses that can be bound.
pub(crate) async fn bind(address: &str) -> io::Result<TcpListener> {
    let mut last_error = io::Error::other("the name has no address");
    for address in lookup_host(address).await? {
        match listen_on(address) {
            Ok(listener) => return Ok(listener),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

/// Raises the limit on open files as far as the connections need. If the system allows too few,
/// the limits on connections are lowered to fit.
pub(super) fn fit_to_file_limit(max_connections: usize) -> ConnectionLimits {
    let needed = max_connections + MAX_PROBE_CONNECTIONS + RESERVED_FILES;
    let limit = match rlimit::increase_nofile_limit(needed as u64) {
        Ok(limit) => usize::try_from(limit).unwrap_or(needed),
        Err(error) => {
            tracing::warn!(%error, "cannot raise the limit on open files to {needed}");
            needed
        }
    };
    if limit >= needed {
        return ConnectionLimits { main_port: max_connections, probe_port: MAX_PROBE_CONNECTIONS };
    }
    let spare = limit.saturating_sub(RESERVED_FILES).max(8);
    let probes = MAX_PROBE_CONNECTIONS.min(spare / 8);
    let connections = max_connections.min(spare - probes);
    tracing::warn!(
        "only {limit} files may be open, so the server takes {connections} connections; \
         for --max-connections {max_connections}, raise `ulimit -Hn` to {needed}"
    );
    ConnectionLimits { main_port: connections, probe_port: probes }
}

fn listen_on(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    // On Windows this would let two servers share the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
