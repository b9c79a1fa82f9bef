//! Makes the calls of a game's tokens take turns, so that no token can crowd anyone else out.
//!
//! Each seat has a line, and the game's watchers share one. So watchers cannot hold up its players.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures_util::{FutureExt, future::Either};
use http_body_util::BodyExt;
use tokio::sync::Semaphore;
use tonic::{Status, body::Body};
use tower::{Layer, layer::layer_fn, service_fn};

use super::{Request, Response, Rpc, method_of};
use crate::{
    grpc::access::Grant,
    service::{Cause, Error},
};

/// Calls in a line: that the server works on, whose replies are still to be sent, and in all.
const RUNNING: usize = 2;
const UNSENT: usize = 128;
const IN_LINE: usize = 10_000;

type Holder = (String, Option<i32>);
type Lines = Arc<Mutex<HashMap<Holder, Arc<Line>>>>;

struct Line {
    running: Semaphore,
    unsent: Arc<Semaphore>,
}

/// A place in a line. The last one to leave takes the line away.
struct Place {
    lines: Lines,
    holder: Holder,
    line: Option<Arc<Line>>,
}

pub(in crate::grpc) fn layer<S: Rpc>() -> impl Layer<S, Service: Rpc> {
    let lines = Lines::default();
    layer_fn(move |mut inner: S| {
        let lines = lines.clone();
        service_fn(move |request: Request| match request.extensions().get().map(Grant::holder) {
            None => Either::Left(inner.call(request)),
            Some(holder) => {
                let place = Place { lines: lines.clone(), holder, line: None };
                let call = take_turn(place, inner.clone(), request);
                Either::Right(call.map(|reply| Ok(reply.unwrap_or_else(Status::into_http))).boxed())
            }
        })
    })
}

async fn take_turn(
    mut place: Place,
    mut inner: impl Rpc,
    request: Request,
) -> Result<Response, Status> {
    let line = place.join()?;
    let (is_stream, (head, body)) =
        (method_of(&request).starts_with("Watch"), request.into_parts());
    // A request that is slow to arrive must not hold a turn meanwhile.
    let request = Request::from_parts(head, Body::new(body.collect().await?));
    let unsent = line.unsent.clone().acquire_owned().await;
    let running = line.running.acquire().await;
    let Ok(response) = inner.call(request).await;
    drop(running);
    // A stream is counted among the watchers from here on.
    let held = (!is_stream).then_some((unsent, place));
    Ok(response.map(|body| {
        Body::new(body.map_frame(move |frame| {
            let _ = &held;
            frame
        }))
    }))
}

impl Place {
    fn join(&mut self) -> Result<&Line, Error> {
        let new = || {
            Arc::new(Line {
                running: Semaphore::new(RUNNING),
                unsent: Arc::new(Semaphore::new(UNSENT)),
            })
        };
        let line = lock(&self.lines).entry(self.holder.clone()).or_insert_with(new).clone();
        let line = self.line.insert(line);
        if Arc::strong_count(line) > 1 + IN_LINE {
            return Err(Cause::Overloaded("too many calls wait with this game's tokens").into());
        }
        Ok(line)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut lines = lock(&self.lines);
        self.line = None;
        if lines.get(&self.holder).is_some_and(|line| Arc::strong_count(line) == 1) {
            lines.remove(&self.holder);
        }
    }
}

fn lock(lines: &Lines) -> MutexGuard<'_, HashMap<Holder, Arc<Line>>> {
    lines.lock().unwrap_or_else(PoisonError::into_inner)
}
