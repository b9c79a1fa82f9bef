//! Reading or writing.

/// Whether a database, a transaction or a job only reads, or may also write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AccessMode {
    /// Opening a database for writing creates and migrates it, and locks a SQLite file.
    Write,
    /// A database can be opened for reading beside a running server.
    Read,
}
