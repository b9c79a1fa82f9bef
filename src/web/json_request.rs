//! Reads a JSON request, and says where it is wrong.

use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor};
use serde_json::Value;
use serde_path_to_error::{Path, Segment};
use tonic::Status;

use super::error::invalid_field;
use crate::grpc::MAX_REQUEST_ITEMS;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// What to do with a field that the proto does not have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UnknownFields {
    Refuse,
    Ignore,
}

/// Parses JSON as a message of this type. An empty body is an empty message.
pub(super) fn parse(
    descriptor: MessageDescriptor,
    text: &[u8],
    unknown_fields: UnknownFields,
) -> Result<DynamicMessage, Status> {
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    if text.trim_ascii().is_empty() {
        return Ok(DynamicMessage::new(descriptor));
    }
    if count_objects(text) > MAX_REQUEST_ITEMS {
        return Err(invalid_field("request", "has more items than a batch may: split it"));
    }
    let parsed = parse_strictly(descriptor.clone(), text);
    // prost-reflect can ignore unknown fields only together with unknown values of an enum, and
    // would then seat a person for `"bot": "HARD"`.
    if parsed.is_err()
        && unknown_fields == UnknownFields::Ignore
        && let Ok(mut json) = serde_json::from_slice(text)
        && remove_unknown_fields(&mut json, &descriptor) > 0
    {
        return parse_strictly(descriptor, json.to_string().as_bytes());
    }
    parsed
}

fn parse_strictly(descriptor: MessageDescriptor, text: &[u8]) -> Result<DynamicMessage, Status> {
    let mut reader = serde_json::Deserializer::from_slice(text);
    let mut track = serde_path_to_error::Track::new();
    let tracked = serde_path_to_error::Deserializer::new(&mut reader, &mut track);
    let parsed = DynamicMessage::deserialize(descriptor.clone(), tracked);
    let parsed = parsed.and_then(|message| reader.end().map(|()| message));
    parsed.map_err(|error| explain(&error, descriptor, &track.path()))
}

/// Removes the unknown fields of a message, or of a list of messages. Returns how many it removed.
fn remove_unknown_fields(json: &mut Value, message: &MessageDescriptor) -> usize {
    let mut count = 0;
    match json {
        Value::Array(items) => {
            count +=
                items.iter_mut().map(|item| remove_unknown_fields(item, message)).sum::<usize>();
        }
        Value::Object(fields) => fields.retain(|name, value| {
            let Some(field) = field_named(message, name) else {
                count += 1;
                return false;
            };
            if let Kind::Message(inner) = field.kind()
                && !field.is_map()
            {
                count += remove_unknown_fields(value, &inner);
            }
            true
        }),
        _ => {}
    }
    count
}

/// A field by either of the names that JSON may use.
fn field_named(message: &MessageDescriptor, name: &str) -> Option<FieldDescriptor> {
    message.get_field_by_json_name(name).or_else(|| message.get_field_by_name(name))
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
        (Kind::Message(message), Segment::Map { key }) => Some(field_named(message, key)?.kind()),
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
