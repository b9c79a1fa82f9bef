//! A gRPC stream as server-sent events, each with the cursor to resume after it.

use std::{convert::Infallible, time::Duration};

use axum::{
    http::HeaderMap,
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::stream;
use prost_reflect::{DynamicMessage, MessageDescriptor, Value};
use tonic::Status;

use super::{error, reply, reply_messages::ReplyMessages};

pub(super) const LAST_EVENT_ID: &str = "last-event-id";

/// Sends the replies as server-sent events. A message is fetched only when the last has been sent,
/// so a stalled reader piles nothing up.
pub(super) fn respond(
    replies: ReplyMessages,
    reply_type: MessageDescriptor,
    keepalive: Duration,
) -> Response {
    let events = stream::unfold(Some((replies, reply_type)), |remaining| async {
        let (mut replies, reply_type) = remaining?;
        let (event, rest) = match next_event(&mut replies, reply_type.clone()).await {
            Ok(Some(event)) => (event, Some((replies, reply_type))),
            Ok(None) => (Event::default().event("end").data("{}"), None),
            Err(status) => {
                (Event::default().event("error").data(error::status_json(&status)), None)
            }
        };
        Some((Ok::<_, Infallible>(event), rest))
    });
    let events = Sse::new(events).keep_alive(KeepAlive::new().interval(keepalive));
    // nginx would hold the events back otherwise.
    ([("x-accel-buffering", "no")], events).into_response()
}

/// Puts `Last-Event-ID` in place of the request's own cursor, if it has one.
pub(super) fn resume(request: &mut DynamicMessage, headers: &HeaderMap) -> Result<(), Status> {
    let Some(id) = headers.get(LAST_EVENT_ID).filter(|id| !id.is_empty()) else { return Ok(()) };
    let id = id.to_str().unwrap_or_default();
    let invalid =
        |_| error::invalid_field("Last-Event-ID", "must be the id of an event of the stream");
    if let Some(Value::I32(version)) = request.get_field_by_name_mut("after_version") {
        *version = id.parse().map_err(invalid)?;
    }
    if let Some(Value::I64(position)) = request.get_field_by_name_mut("after_position") {
        *position = id.parse().map_err(invalid)?;
        request.clear_field_by_name("from_now");
    }
    Ok(())
}

async fn next_event(
    replies: &mut ReplyMessages,
    reply_type: MessageDescriptor,
) -> Result<Option<Event>, Status> {
    let Some(message) = replies.next().await? else { return Ok(None) };
    let reply = reply::decode(reply_type, message)?;
    let event = cursor(&reply).map_or_else(Event::default, |id| Event::default().id(id));
    Ok(Some(event.data(reply::to_json(&reply)?)))
}

/// The feed's position, or the version of the game or event that the reply holds.
fn cursor(reply: &DynamicMessage) -> Option<String> {
    if let Some(position) = reply.get_field_by_name("position") {
        return Some(position.as_i64()?.to_string());
    }
    let (_, update) = reply.fields().next()?;
    Some(update.as_message()?.get_field_by_name("version")?.as_i32()?.to_string())
}
