//! Parsers for the flags whose values are durations and clocks.

use std::time::Duration;

use anyhow::{Context, bail, ensure};

use crate::proto::TimeControl;

/// The default of `--start-time`.
pub(crate) const DEFAULT_START_TIME: &str = "15s";
const MAX_DURATION: Duration = Duration::from_secs(100 * 366 * 24 * 3600);

/// Parses a duration above zero, such as `90s` or `30d`.
pub(crate) fn parse_duration(text: &str) -> anyhow::Result<Duration> {
    ensure!(!is_bare_number(text), "needs a unit, such as {0}s, {0}h or {0}d", text.trim());
    let duration = humantime::parse_duration(text)?;
    ensure!(
        !duration.is_zero() && duration <= MAX_DURATION,
        "must be above zero and at most 100 years"
    );
    Ok(duration)
}

pub(crate) fn parse_duration_or_zero(text: &str) -> anyhow::Result<Duration> {
    if is_zero(text) { Ok(Duration::ZERO) } else { parse_duration(text) }
}

/// Parses a long duration, or `never` as `None`. It refuses the units `m` and `M`, because to read
/// months as minutes would delete or abort games that were meant to stay.
pub(crate) fn parse_duration_or_never(text: &str) -> anyhow::Result<Option<Duration>> {
    if text.trim().eq_ignore_ascii_case("never") {
        return Ok(None);
    }
    let numbers = text.split(char::is_alphabetic).map(str::trim).filter(|part| !part.is_empty());
    let units =
        text.split(|character: char| !character.is_alphabetic()).filter(|part| !part.is_empty());
    for (number, unit) in numbers.zip(units) {
        if matches!(unit, "m" | "M") {
            bail!("{number}{unit} could be minutes or months; write {number}min or {number}months");
        }
    }
    parse_duration(text).map(Some)
}

/// Parses a clock and its increment: `5m`, `5m+3s`, or `3+2` as chess players write minutes and
/// seconds.
pub(crate) fn parse_clock(text: &str) -> anyhow::Result<TimeControl> {
    let (initial, increment) = match text.split_once('+') {
        Some((initial, increment)) => {
            (with_default_unit(initial, "m"), with_default_unit(increment, "s"))
        }
        None => (text.to_owned(), "0s".to_owned()),
    };
    let parse_part = |part| parse_duration(part).context("write it like 3+2, 5m or 5m+3s");
    Ok(TimeControl {
        initial: Some(parse_part(&initial)?.try_into()?),
        increment: if is_zero(&increment) {
            None
        } else {
            Some(parse_part(&increment)?.try_into()?)
        },
        ..Default::default()
    })
}

fn with_default_unit(text: &str, unit: &str) -> String {
    let text = text.trim();
    if is_bare_number(text) { format!("{text}{unit}") } else { text.to_owned() }
}

fn is_bare_number(text: &str) -> bool {
    text.trim().parse::<f64>().is_ok()
}

fn is_zero(text: &str) -> bool {
    humantime::parse_duration(text) == Ok(Duration::ZERO)
}
