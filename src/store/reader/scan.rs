//! Reads the whole log in order.

use std::time::{Duration, Instant};

use super::{JsonRows, Reader};
use crate::{
    log::{EventRow, Position},
    store::error::Result,
};

pub(crate) const PAGE_ROWS: usize = 4096;

/// Hears how many events are done, and how many there are if that is known.
pub(crate) type ProgressCallback<'a> = &'a (dyn Fn(u64, Option<u64>) + Sync);

pub(crate) struct LogScan<'a> {
    /// The page that is next, with its last position.
    page: Option<(Position, JsonRows)>,
    pub events: u64,
    /// Spent on reading, and on the work for each page.
    pub time: Duration,
    total: u64,
    progress: ProgressCallback<'a>,
}

impl<'a> LogScan<'a> {
    pub async fn start(reader: &mut Reader, progress: ProgressCallback<'a>) -> Result<Self> {
        let total = reader.count("events").await?;
        let started = Instant::now();
        let start = Position(i64::MIN);
        let end = reader.page_end(start, PAGE_ROWS).await?;
        let page = read(reader, start, end).await?;
        Ok(Self { page, events: 0, time: started.elapsed(), total, progress })
    }

    /// Gives `work` a page while the database reads the next. `None` after the last.
    pub async fn next<T>(
        &mut self,
        reader: &mut Reader,
        work: impl FnOnce(&[EventRow]) -> T,
    ) -> Result<Option<T>> {
        let Some((last, page)) = self.page.take() else { return Ok(None) };
        let started = Instant::now();
        let next_end = reader.page_end(last, PAGE_ROWS).await?;
        let working = async { page.into_events().map(|rows| (rows.len(), work(&rows))) };
        let (next, worked) = tokio::join!(biased; read(reader, last, next_end), working);
        let (count, result) = worked?;
        self.page = next?;
        self.events += count as u64;
        self.time += started.elapsed();
        (self.progress)(self.events, Some(self.total));
        Ok(Some(result))
    }
}

async fn read(
    reader: &mut Reader,
    after: Position,
    end: Option<Position>,
) -> Result<Option<(Position, JsonRows)>> {
    let Some(last) = end else { return Ok(None) };
    Ok(Some((last, reader.page(after, last).await?)))
}
