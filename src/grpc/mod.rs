//! The gRPC edge: admits each call, and converts its request, its reply and its errors. Knows no
//! SQL, and no rules of play.
//!
//! A `Move` comes from `server/http.rs`, and passes through:
//!
//! 1. [`router`], which authenticates the caller and applies the call's limits.
//! 2. [`request_reader`], which reads the body into memory, and turns JSON into protobuf.
//! 3. [`dispatch`], which has [`messages`] decode the request, and calls `move` in [`handlers`].
//! 4. [`from_proto`], which validates the fields and makes a command for `Service::play`.
//! 5. [`to_proto`] for the reply, or [`status`] for an error.

mod authorization;
mod call_recorder;
mod deadline;
mod dispatch;
mod framing;
mod from_proto;
mod handlers;
mod health;
mod list_request;
mod messages;
mod methods;
mod pagination;
mod request_reader;
mod router;
mod ruling;
mod standard_services;
mod status;
mod stream_expiry;
mod to_proto;

pub(crate) use framing::{PREFIX_BYTES, UNCOMPRESSED, frame_message, split_prefix};
#[cfg(test)]
pub(crate) use handlers::Handlers;
pub(crate) use request_reader::{BodyFormat, MAX_REQUEST_ITEMS};
pub(crate) use router::{CallContext, ResponseFuture, Router};
pub(crate) use status::code_name;
