//! Ends a stream at its call's deadline, or when its credential becomes invalid.

use std::{future::pending, sync::Arc};

use futures_util::{
    FutureExt, StreamExt, TryStreamExt,
    future::BoxFuture,
    stream::{BoxStream, try_unfold},
};
use tonic::{Request, Status};

use super::deadline::Deadline;
use crate::{
    auth::{Authenticator, bearer_credential},
    service::{self, Service},
};

/// The messages of a streaming RPC, as tonic takes them.
pub(super) type ResponseStream<T> = BoxStream<'static, Result<T, Status>>;

/// A stream of messages from the service.
type Messages<T> = BoxStream<'static, service::Result<T>>;

/// A future that resolves, with the status to send, when a stream may not go on.
pub(super) struct StreamExpiry(BoxFuture<'static, Status>);

impl StreamExpiry {
    pub fn new<T>(
        request: &Request<T>,
        authenticator: Arc<Authenticator>,
        service: Service,
    ) -> Self {
        let deadline: Option<Deadline> = request.extensions().get().copied();
        let header = request.metadata().get("authorization");
        let credential =
            header.and_then(|header| bearer_credential(header.as_bytes())).map(<[u8]>::to_vec);
        let deadline_passed = async move {
            let Some(deadline) = deadline else { return pending().await };
            deadline.passed().await
        };
        let credential_invalid = async move {
            // Only an open server admits a call without a credential.
            let Some(credential) = credential else { return pending().await };
            authenticator.until_invalid(&credential, || service.now()).await
        };
        let expired = async {
            tokio::select! {
                status = deadline_passed => status,
                error = credential_invalid => error.into(),
            }
        };
        Self(expired.boxed())
    }

    /// Passes messages on until the stream expires. It asks for one only when the client takes
    /// more, so a stalled client holds one page of events at most.
    pub fn enforce<T: Send + 'static>(self, messages: Messages<T>) -> ResponseStream<T> {
        let next = async |(mut expiry, mut messages): (Self, Messages<T>)| {
            // The expiry comes first, or a stream that is always ready would never end.
            let message = tokio::select! {
                biased;
                status = &mut expiry.0 => return Err(status),
                message = messages.try_next() => message?,
            };
            Ok(message.map(|message| (message, (expiry, messages))))
        };
        try_unfold((self, messages), next).boxed()
    }
}
