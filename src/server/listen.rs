//! Opens a port, with room for a crowd that connects at once.

use std::io;

use tokio::net::{TcpListener, TcpSocket, lookup_host};

/// The system lowers this to its own limit.
const BACKLOG: u32 = 4096;
/// For the database, the probes and the runtime.
const SPARE_FILES: u64 = 256;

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

pub(super) fn raise_file_limit(max_connections: usize) {
    let needed = max_connections as u64 + SPARE_FILES;
    match rlimit::increase_nofile_limit(needed) {
        Ok(limit) if limit >= needed => {}
        Ok(limit) => tracing::warn!(
            "only {limit} files may be open, and --max-connections {max_connections} needs {needed}; \
             raise `ulimit -Hn`, or lower the flag"
        ),
        Err(error) => tracing::warn!(%error, "cannot raise the limit on open files to {needed}"),
    }
}
