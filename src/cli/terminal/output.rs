//! Writes to standard output, and measures the window.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

/// The program that read the output, such as `head`, has closed it. The command then stops, and
/// exits with success.
#[derive(Debug, thiserror::Error)]
#[error("the output was closed")]
pub(crate) struct OutputClosed;

/// The size of the terminal's window, in characters.
pub(crate) struct WindowSize {
    pub lines: usize,
    pub columns: usize,
}

impl WindowSize {
    /// Measures the window. A pipe has no limit. `LINES` and `COLUMNS` override either.
    pub fn current() -> Self {
        let (lines, columns) =
            console::Term::stdout().size_checked().unwrap_or((u16::MAX, u16::MAX));
        Self {
            lines: size_from_variable("LINES").unwrap_or(lines.into()),
            columns: size_from_variable("COLUMNS").unwrap_or(columns.into()),
        }
    }
}

/// Writes text and flushes it. Where `print!` would panic, it fails, with `OutputClosed` for a
/// closed pipe.
pub(crate) fn print(text: &str) -> anyhow::Result<()> {
    let mut output = io::stdout().lock();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(OutputClosed.into()),
        written => Ok(written?),
    }
}

pub(crate) fn print_line(line: &str) -> anyhow::Result<()> {
    print(&format!("{line}\n"))
}

/// The spaces that pad text to a width in terminal columns, where an emoji takes two.
pub(crate) fn padding(text: &str, width: usize) -> String {
    " ".repeat(width.saturating_sub(text.width()))
}

fn size_from_variable(name: &str) -> Option<usize> {
    let size = std::env::var(name).ok()?.trim().parse().ok();
    size.filter(|&size| size > 0)
}
