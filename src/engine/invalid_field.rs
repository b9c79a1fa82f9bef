//! The error for a value that is missing or outside its limits.

/// A value that is missing or outside its limits.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field} {problem}")]
pub struct InvalidField {
    field: String,
    problem: String,
}

impl InvalidField {
    pub(crate) fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }

    /// The name of the value, such as `size` or `players[1].symbol`.
    pub fn field(&self) -> &str {
        &self.field
    }
}
