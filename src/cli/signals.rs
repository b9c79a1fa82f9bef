//! The signals that end a command, or make it read its files again.

use std::io::{self, IsTerminal};

use futures_util::{Stream, StreamExt, stream};
#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};

/// A signal that asks the process to stop.
pub(super) enum StopSignal {
    /// SIGTERM, as a service manager sends it.
    Terminate,
    /// SIGINT, or Ctrl-C.
    Interrupt,
}

/// Returns a future for the next stop signal. It listens from this call on, and not from the first
/// poll, so that a signal during start-up is not lost.
#[cfg(unix)]
pub(super) fn shutdown_signal() -> io::Result<impl Future<Output = StopSignal>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => StopSignal::Terminate,
            _ = interrupt.recv() => StopSignal::Interrupt,
        }
    })
}

#[cfg(not(unix))]
pub(super) fn shutdown_signal() -> io::Result<impl Future<Output = StopSignal>> {
    Ok(futures_util::FutureExt::map(tokio::signal::ctrl_c(), |_| StopSignal::Interrupt))
}

/// Streams an item for each SIGHUP.
#[cfg(unix)]
pub(super) fn hangups() -> io::Result<impl Stream<Item = ()>> {
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(stream::poll_fn(move |context| hangup.poll_recv(context)))
}

#[cfg(not(unix))]
pub(super) fn hangups() -> io::Result<impl Stream<Item = ()>> {
    Ok(stream::pending())
}

/// Returns a future for the SIGHUP of a terminal that is closed. With no terminal it leaves that
/// signal alone, because to listen for it would undo `nohup`.
pub(super) fn terminal_closed() -> io::Result<impl Future<Output = ()>> {
    let has_terminal = io::stdout().is_terminal() || io::stderr().is_terminal();
    let hangups = if has_terminal { Some(hangups()?) } else { None };
    let mut hangups = stream::iter(hangups).flatten().chain(stream::pending());
    Ok(async move { hangups.next().await.unwrap_or_default() })
}

/// Runs the work until a stop signal comes. It then drops the work, which removes its scratch
/// files.
pub(super) async fn until_signal<T>(
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    tokio::select! {
        biased;
        _ = shutdown_signal()? => anyhow::bail!("interrupted; nothing was changed"),
        result = work => result,
    }
}
