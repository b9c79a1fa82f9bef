//! Opens a port, with room and files for a crowd that connects at once.

use std::io;

use tokio::net::{TcpListener, TcpSocket, lookup_host};

/// The system lowers this to its own limit.
const BACKLOG: u32 = 4096;
/// For the database and the runtime. No connection gets these.
const RESERVED_FILES: usize = 64;
const MAX_PROBE_CONNECTIONS: usize = 128;

/// How many connections each port may have.
pub(super) struct ConnectionLimits {
    pub connections: usize,
    pub probes: usize,
}

pub(crate) async fn bind(address: &str) -> io::Result<TcpListener> {
    let mut outcome = Err(io::Error::other("the name has no address"));
    for address in lookup_host(address).await? {
        outcome = outcome.or_else(|_| {
            let socket =
                if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
            // On Windows this would let two servers share the port.
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        });
    }
    outcome
}

/// Raises the limit on open files as far as the connections need, and makes do with what it gets.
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
        return ConnectionLimits { connections: max_connections, probes: MAX_PROBE_CONNECTIONS };
    }
    let spare = limit.saturating_sub(RESERVED_FILES).max(8);
    let probes = MAX_PROBE_CONNECTIONS.min(spare / 8);
    let connections = max_connections.min(spare - probes);
    tracing::warn!(
        "only {limit} files may be open, so the server takes {connections} connections; \
         for --max-connections {max_connections}, raise `ulimit -Hn` to {needed}"
    );
    ConnectionLimits { connections, probes }
}
