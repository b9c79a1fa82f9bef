//! Reads a file that a user names, such as a key file or a certificate.

use std::path::Path;

use anyhow::Context;

/// Reads a file's bytes, without the byte order mark that some editors put first.
pub(crate) fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

/// Reads a file as UTF-8, without a byte order mark.
pub(crate) fn read_text(path: &Path) -> anyhow::Result<String> {
    let text = String::from_utf8(read(path)?).ok();
    text.with_context(|| format!("{} is not UTF-8 text; save it as UTF-8", path.display()))
}
