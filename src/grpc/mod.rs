//! The gRPC edge: admits each call, and converts its request, its reply and its errors.

mod cutoff;
mod deadline;
mod framing;
mod from_proto;

mod handlers;

mod intake;
mod measure;
mod methods;
mod open;
mod page;
mod router;
mod ruling;
mod status;
mod to_proto;

pub(crate) use framing::{PREFIX_BYTES, framed, split_prefix};
#[cfg(test)]
pub(crate) use handlers::Handlers;
pub(crate) use intake::{Encoding, MAX_PARTS};
pub(crate) use open::report_health;
pub(crate) use router::{CallContext, Reply, Router};
pub(crate) use status::code_name;
