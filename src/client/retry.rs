//! Repeats calls while the server is unavailable.

use std::time::Duration;

use tonic::{Code, Response, Status};
use tonic_types::StatusExt;

use super::text::tell_user;

/// The wait before a call is repeated, or a stream is opened again.
pub(super) const RECONNECT_DELAY: Duration = Duration::from_millis(500);

/// Repeats a call until the server answers it, and tells the user of the wait. The call must be
/// idempotent.
pub(crate) async fn retry<T, F>(mut call: impl FnMut() -> F) -> Result<T, Status>
where
    F: Future<Output = Result<Response<T>, Status>>,
{
    let mut has_waited = false;
    loop {
        match call().await {
            Err(status) if is_transient(&status) => {
                if !has_waited {
                    tell_user("The server is not available. Trying again; Ctrl-C gives up.");
                    has_waited = true;
                }
                tokio::time::sleep(RECONNECT_DELAY).await;
            }
            reply => {
                if has_waited {
                    tell_user("The server is back.");
                }
                return reply.map(Response::into_inner);
            }
        }
    }
}

/// Whether the same call may succeed later.
pub(super) fn is_transient(status: &Status) -> bool {
    match status.code() {
        Code::Unavailable | Code::ResourceExhausted => true,
        // The server gives each of its errors a reason, so an error without one is the
        // connection's.
        Code::Unknown | Code::Cancelled | Code::Internal => {
            status.get_details_error_info().is_none()
        }
        _ => false,
    }
}
