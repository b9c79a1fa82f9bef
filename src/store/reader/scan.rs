//! Reads the whole log in order.

use std::time::{Duration, Instant};

use super::{JsonRows, Reader};
use crate::{
    log::{EventRow, Position},
    store::error::Result,
};

/// How many rows are read or written at a time by work that covers a whole table.
pub(crate) const PAGE_ROWS: usize = 4096;

/// Is told how many events are done, and how many there are if that is known.
pub(crate) type ProgressCallback<'a> = &'a (dyn Fn(u64, Option<u64>) + Sync);

/// A pass over the whole log, a page at a time.
pub(crate) struct LogScan<'a> {
    /// The next page, with its last position.
    page: Option<(Position, JsonRows)>,
    /// How many events have been handed out so far.
    pub event_count: u64,
    /// The time spent on reading and on the work for each page.
    pub elapsed: Duration,
    total: u64,
    progress: ProgressCallback<'a>,
}

impl<'a> LogScan<'a> {
    pub async fn start(reader: &mut Reader, progress: ProgressCallback<'a>) -> Result<Self> {
        let total = reader.count("events").await?;
        let started = Instant::now();
        let start = Position(i64::MIN);
        let end = reader.page_end(start, PAGE_ROWS).await?;
        let page = read_page(reader, start, end).await?;
        Ok(Self { page, event_count: 0, elapsed: started.elapsed(), total, progress })
    }

    /// Runs `work` on a page while the database reads the next one. `None` after the last page.
    pub async fn next<T>(
        &mut self,
        reader: &mut Reader,
        work: impl FnOnce(&[EventRow]) -> T,
    ) -> Result<Option<T>> {
        let Some((last, page)) = self.page.take() else { return Ok(None) };
        let started = Instant::now();
        let next_end = reader.page_end(last, PAGE_ROWS).await?;
        let working = async { page.parse_events().map(|rows| (rows.len(), work(&rows))) };
        let (next, worked) = tokio::join!(biased; read_page(reader, last, next_end), working);
        let (count, result) = worked?;
        self.page = next?;
        self.event_count += count as u64;
        self.elapsed += started.elapsed();
        (self.progress)(self.event_count, Some(self.total));
        Ok(Some(result))
    }
}

async fn read_page(
    reader: &mut Reader,
    after: Position,
    end: Option<Position>,
) -> Result<Option<(Position, JsonRows)>> {
    let Some(last) = end else { return Ok(None) };
    Ok(Some((last, reader.page(after, last).await?)))
}
