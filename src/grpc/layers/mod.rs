//! What every call goes through, whichever way it came in. Each is a tower layer.

pub(super) mod admit;
pub(super) mod deadline;
pub(super) mod intake;
pub(super) mod measure;
pub(super) mod turns;

use std::convert::Infallible;

pub(crate) use intake::{MOST_REQUEST_BYTES, Meter, SMALL_REQUEST_BYTES};
use tonic::{Code, Status, body::Body, codegen::http};
use tower::util::BoxCloneSyncService;

pub(super) type Request = http::Request<Body>;
pub(super) type Response = http::Response<Body>;
pub(super) type Route = BoxCloneSyncService<Request, Response, Infallible>;

/// The name of the RPC, which the router has checked and put in the request's extensions.
#[derive(Clone, Copy)]
pub(super) struct Method(pub &'static str);

/// What the layers wrap, and what they make of it.
pub(super) trait Rpc:
    tower::Service<Request, Response = Response, Error = Infallible, Future: Send + 'static>
    + Clone
    + Send
    + Sync
    + 'static
{
}

impl<S> Rpc for S where
    S: tower::Service<Request, Response = Response, Error = Infallible, Future: Send + 'static>
        + Clone
        + Send
        + Sync
        + 'static
{
}

fn method_of(request: &Request) -> &'static str {
    request.extensions().get().map_or("", |&Method(name)| name)
}

/// A call that fails before its first message has its status in the headers.
fn code_of(response: &Response) -> Code {
    let code = response.headers().get(Status::GRPC_STATUS);
    code.map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes()))
}
