//! Progress bars. They are drawn on standard error, and only if that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{client::STATUS_BAR, store::ProgressCallback};

const SPINNER_INTERVAL: Duration = Duration::from_millis(100);

/// A bar of this length, or without a length, a spinner with a count.
pub(crate) fn progress_bar(length: Option<u64>) -> ProgressBar {
    let template = match length {
        Some(_) => "{wide_bar} {percent:>3}% {elapsed}",
        None => "{spinner} {human_pos} {elapsed}",
    };
    styled_bar(length, template)
}

/// The same with a message. It stays below the lines that are written meanwhile.
pub(crate) fn status_bar(length: Option<u64>) -> &'static ProgressBar {
    let template = match length {
        Some(_) => "{bar:20} {pos}/{len} {elapsed} {wide_msg}",
        None => "{spinner} {elapsed} {wide_msg}",
    };
    let bar = STATUS_BAR.get_or_init(|| styled_bar(length, template));
    bar.enable_steady_tick(SPINNER_INTERVAL);
    bar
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

fn styled_bar(length: Option<u64>, template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}
