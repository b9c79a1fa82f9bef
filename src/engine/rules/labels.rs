//! A game's labels: keys and values by which callers find their games.

use std::collections::BTreeMap;

use crate::engine::invalid_field::InvalidField;

const MAX_LABELS: usize = 8;

pub(crate) type Labels = BTreeMap<String, String>;

/// Whether `labels` has every key of `wanted`, with the same value.
pub(crate) fn has_labels(labels: &Labels, wanted: &Labels) -> bool {
    wanted.iter().all(|(key, value)| labels.get(key) == Some(value))
}

/// Checks a game's labels, or a filter on them. An error quotes a key only once the key is known to
/// be valid.
pub(crate) fn check_labels(labels: &Labels) -> Result<(), InvalidField> {
    if labels.len() > MAX_LABELS {
        return Err(InvalidField::new(
            "labels",
            format!("may be {MAX_LABELS}, not {}", labels.len()),
        ));
    }
    let is_key_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    for (key, value) in labels {
        if !(1..=64).contains(&key.len()) || !key.bytes().all(is_key_byte) {
            return Err(InvalidField::new(
                "labels",
                "must have keys of 1 to 64 of A-Z a-z 0-9 _ - .",
            ));
        }
        if !(1..=128).contains(&value.len()) {
            let problem = format!("must be 1 to 128 bytes, not {}", value.len());
            return Err(InvalidField::new(format!("labels[{key}]"), problem));
        }
    }
    Ok(())
}
