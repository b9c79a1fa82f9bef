//! The model's times and durations, which are microseconds in an `i64`.

use prost_types::Timestamp;

pub const SECOND: i64 = 1_000_000;

pub fn micros(time: Timestamp) -> i64 {
    time.seconds * SECOND + i64::from(time.nanos) / 1000
}

pub fn timestamp(micros: i64) -> Timestamp {
    Timestamp { seconds: micros / SECOND, nanos: (micros % SECOND * 1000) as i32 }
}

pub fn optional_micros(duration: Option<prost_types::Duration>) -> Option<i64> {
    duration.map(|span| span.seconds * SECOND + i64::from(span.nanos) / 1000)
}
