//! Reads a JSON request, and says where it is wrong.

use prost_reflect::{DynamicMessage, Kind, MessageDescriptor};
use serde_path_to_error::{Path, Segment};
use tonic::Status;

use super::reply;
use crate::grpc::MAX_REQUEST_ITEMS;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub(super) fn parse(descriptor: MessageDescriptor, text: &[u8]) -> Result<DynamicMessage, Status> {
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    if text.trim_ascii().is_empty() {
        return Ok(DynamicMessage::new(descriptor));
    }
    if count_objects(text) > MAX_REQUEST_ITEMS {
        return Err(reply::invalid("request", "has more items than a batch may: split it"));
    }
    let mut reader = serde_json::Deserializer::from_slice(text);
    let mut track = serde_path_to_error::Track::new();
    let tracked = serde_path_to_error::Deserializer::new(&mut reader, &mut track);
    let parsed = DynamicMessage::deserialize(descriptor.clone(), tracked);
    parsed.and_then(|message| reader.end().map(|()| message)).map_err(|error| {
        let (path, problem) = (track.path(), error.to_string());
        let forms = describe_valid_values(descriptor, &path).filter(|_| error.is_data());
        let path = (path.iter().len() > 0 && error.is_data()).then(|| path.to_string());
        let unknown = problem.strip_prefix("unrecognized field name '");
        match (path, unknown.and_then(|rest| rest.rsplit_once('\''))) {
            (path, Some((name, _))) => {
                let parent = path.map(|path| path + ".").unwrap_or_default();
                reply::invalid(&(parent + name), "is not a known field")
            }
            (path, None) => reply::invalid(
                path.as_deref().unwrap_or("request"),
                &forms.unwrap_or_else(|| format!("cannot be read: {problem}")),
            ),
        }
    })
}

/// Counts the opening braces that are not inside a string.
fn count_objects(json: &[u8]) -> usize {
    let (mut count, mut is_in_string, mut bytes) = (0, false, json.iter());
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
    let step = |kind: Kind, segment: &Segment| match (&kind, segment) {
        (Kind::Message(message), Segment::Map { key }) => Some(
            message.get_field_by_json_name(key).or_else(|| message.get_field_by_name(key))?.kind(),
        ),
        _ => Some(kind),
    };
    match path.iter().try_fold(Kind::Message(message), step)? {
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
