//! Reads a JSON request, and says where it is wrong.

use prost_reflect::{DynamicMessage, Kind, MessageDescriptor};
use serde_path_to_error::{Path, Segment};
use tonic::Status;

use super::error::invalid_field;
use crate::grpc::MAX_REQUEST_ITEMS;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Parses JSON as a message of this type. An empty body is an empty message.
pub(super) fn parse(descriptor: MessageDescriptor, text: &[u8]) -> Result<DynamicMessage, Status> {
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    if text.trim_ascii().is_empty() {
        return Ok(DynamicMessage::new(descriptor));
    }
    if count_objects(text) > MAX_REQUEST_ITEMS {
        return Err(invalid_field("request", "has more items than a batch may: split it"));
    }
    let mut reader = serde_json::Deserializer::from_slice(text);
    let mut track = serde_path_to_error::Track::new();
    let tracked = serde_path_to_error::Deserializer::new(&mut reader, &mut track);
    let parsed = DynamicMessage::deserialize(descriptor.clone(), tracked);
    let parsed = parsed.and_then(|message| reader.end().map(|()| message));
    parsed.map_err(|error| explain(&error, descriptor, &track.path()))
}

/// Turns the parser's error at this path into one that names the field.
fn explain(error: &serde_json::Error, descriptor: MessageDescriptor, path: &Path) -> Status {
    let problem = error.to_string();
    // An error of syntax belongs to no field.
    let has_field = error.is_data() && path.iter().len() > 0;
    if let Some(rest) = problem.strip_prefix("unrecognized field name '")
        && let Some((name, _)) = rest.rsplit_once('\'')
    {
        let field = if has_field { format!("{path}.{name}") } else { name.to_owned() };
        return invalid_field(&field, "is not a known field");
    }
    let field = if has_field { path.to_string() } else { "request".to_owned() };
    match describe_valid_values(descriptor, path) {
        Some(valid_values) if error.is_data() => invalid_field(&field, &valid_values),
        _ => invalid_field(&field, &format!("cannot be read: {problem}")),
    }
}

/// Counts the opening braces that are not inside a string.
fn count_objects(json: &[u8]) -> usize {
    let mut count = 0;
    let mut is_in_string = false;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => _ = bytes.next(),
            b'{' if !is_in_string => count += 1,
            _ => {}
        }
    }
    count
}

/// What the field at this path takes, where the parser's own message would not show it.
fn describe_valid_values(message: MessageDescriptor, path: &Path) -> Option<String> {
    let descend = |kind: Kind, segment: &Segment| match (&kind, segment) {
        (Kind::Message(message), Segment::Map { key }) => Some(
            message.get_field_by_json_name(key).or_else(|| message.get_field_by_name(key))?.kind(),
        ),
        _ => Some(kind),
    };
    match path.iter().try_fold(Kind::Message(message), descend)? {
        Kind::Enum(names) => {
            let names: Vec<_> = names.values().map(|value| value.name().to_owned()).collect();
            Some(format!("must be one of {}", names.join(", ")))
        }
        Kind::Message(message) if message.full_name() == "google.protobuf.Duration" => {
            Some(r#"must be a number of seconds as a string, such as "60s" or "0.5s""#.into())
        }
        _ => None,
    }
}
