//! The checksum of a stored row.

/// The CRC-32 of a row's numbers, with -1 for null, and of those texts that are present.
pub(crate) fn checksum<const NUMBERS: usize, const TEXTS: usize>(
    numbers: [Option<i64>; NUMBERS],
    texts: [Option<&str>; TEXTS],
) -> i64 {
    let mut hasher = crc32fast::Hasher::new();
    let mut bytes = [[0; 8]; NUMBERS];
    for (bytes, number) in bytes.iter_mut().zip(numbers) {
        *bytes = number.unwrap_or(-1).to_le_bytes();
    }
    hasher.update(bytes.as_flattened());
    for text in texts.into_iter().flatten() {
        hasher.update(text.as_bytes());
    }
    // As a signed number, the checksum takes only four bytes in SQLite.
    hasher.finalize().cast_signed().into()
}
