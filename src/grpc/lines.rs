//! Makes the calls of a game's tokens take turns, so that no token can fill the queue.
//!
//! Each seat has a line, a game's watchers share one, and so do a round's. So watchers cannot hold up
//! the players.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use http_body_util::BodyExt;
use tokio::sync::Semaphore;
use tonic::body::Body;

use super::{grant::Scope, methods::Method, router::Response};
use crate::service::{Cause, Result};

/// Calls in a line that the server works on.
const RUNNING: usize = 2;
/// Those and the ones whose replies are still to be sent.
const UNSENT: usize = 128;
const IN_LINE: usize = 10_000;

#[derive(Clone, Default)]
pub(super) struct Lines(Arc<Mutex<HashMap<Scope, Line>>>);

/// A place in a line. The last one to leave takes the line away.
pub(super) struct Place {
    lines: Lines,
    scope: Scope,
    running: Arc<Semaphore>,
    unsent: Arc<Semaphore>,
}

struct Line {
    places: usize,
    running: Arc<Semaphore>,
    unsent: Arc<Semaphore>,
}

impl Lines {
    pub fn join(&self, scope: &Scope) -> Result<Place> {
        let mut lines = self.lock();
        let line = lines.entry(scope.clone()).or_insert_with(|| Line {
            places: 0,
            running: Arc::new(Semaphore::new(RUNNING)),
            unsent: Arc::new(Semaphore::new(UNSENT)),
        });
        if line.places == IN_LINE {
            return Err(Cause::Overloaded("too many calls wait with this token").into());
        }
        line.places += 1;
        Ok(Place {
            lines: self.clone(),
            scope: scope.clone(),
            running: line.running.clone(),
            unsent: line.unsent.clone(),
        })
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Scope, Line>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Place {
    pub async fn in_turn<F>(self, method: &Method, call: impl FnOnce() -> F) -> Response
    where
        F: Future<Output = Response>,
    {
        let unsent = self.unsent.clone().acquire_owned().await;
        let running = self.running.acquire().await;
        let response = call().await;
        drop(running);
        if method.descriptor.is_server_streaming() {
            // It is counted among the watchers from here on.
            return response;
        }
        let held = (unsent, self);
        let hold_until_sent = move |frame| {
            let _ = &held;
            frame
        };
        response.map(|body| Body::new(body.map_frame(hold_until_sent)))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut lines = self.lines.lock();
        let Some(line) = lines.get_mut(&self.scope) else { return };
        line.places -= 1;
        if line.places == 0 {
            lines.remove(&self.scope);
        }
    }
}
