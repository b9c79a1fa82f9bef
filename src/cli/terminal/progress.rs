//! Progress bars. They are drawn on standard error, and only if that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::store::ProgressCallback;

const SPINNER_INTERVAL: Duration = Duration::from_millis(100);

/// A bar of this length, or without a length, a spinner with a count.
pub(crate) fn progress_bar(length: Option<u64>) -> ProgressBar {
    let (bar, template) = match length {
        Some(length) => (ProgressBar::new(length), "{wide_bar} {percent:>3}% {elapsed}"),
        None => (ProgressBar::no_length(), "{spinner} {human_pos} {elapsed}"),
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}

/// Shows a spinner while the work runs. It becomes a bar once the work reports its total.
pub(crate) async fn with_progress<T>(work: impl AsyncFnOnce(ProgressCallback) -> T) -> T {
    let bar = progress_bar(None);
    bar.enable_steady_tick(SPINNER_INTERVAL);
    let progress = |done, total: Option<u64>| {
        if let Some(total) = total
            && bar.length().is_none()
        {
            bar.set_style(progress_bar(Some(total)).style());
            bar.set_length(total);
        }
        bar.set_position(done);
    };
    let result = work(&progress).await;
    bar.finish_and_clear();
    result
}
