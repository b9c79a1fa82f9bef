//! Ends a stream at its call's deadline, or once its credential is not good any more.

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

pub(super) type ResponseStream<T> = BoxStream<'static, Result<T, Status>>;

/// Waits for the first reason to end a stream.
pub(super) struct StreamExpiry(BoxFuture<'static, Status>);

impl StreamExpiry {
    pub fn of<T>(
        request: &Request<T>,
        authenticator: Arc<Authenticator>,
        service: Service,
    ) -> Self {
        let deadline: Option<Deadline> = request.extensions().get().copied();
        let authorization = request.metadata().get("authorization");
        let credential =
            authorization.and_then(|it| bearer_credential(it.as_bytes())).map(<[u8]>::to_vec);
        let passed = async move {
            let Some(deadline) = deadline else { return pending().await };
            deadline.passed().await
        };
        let refused = async move {
            // Only a server with no key admits a call without one.
            let Some(credential) = credential else { return pending().await };
            authenticator.until_invalid(&credential, || service.now()).await
        };
        let first = async {
            tokio::select! {
                status = passed => status,
                refusal = refused => refusal.into(),
            }
        };
        Self(first.boxed())
    }

    /// Reads only when the client takes more, so a stalled client holds one page.
    pub fn limit<T: Send + 'static>(
        self,
        messages: BoxStream<'static, service::Result<T>>,
    ) -> ResponseStream<T> {
        let next =
            async |(mut expiry, mut messages): (Self, BoxStream<'static, service::Result<T>>)| {
                // In this order, or a stream that is always ready would never end.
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
