//! The gRPC edge: admits each call, and converts its request, its reply and its errors.

mod call_recorder;
mod deadline;
mod framing;
mod from_proto;
mod handlers;
mod methods;
mod pagination;
mod request_reader;
mod router;
mod ruling;
mod standard_services;
mod status;
mod stream_expiry;
mod to_proto;

pub(crate) use framing::{PREFIX_BYTES, frame_message, split_prefix};
#[cfg(test)]
pub(crate) use handlers::Handlers;
pub(crate) use request_reader::{BodyFormat, MAX_REQUEST_ITEMS};
pub(crate) use router::{CallContext, ResponseFuture, Router};
pub(crate) use standard_services::report_health;
pub(crate) use status::code_name;
