//! Reads the whole log in order.

use std::time::{Duration, Instant};

use super::{
    contract::{Page, Tables},
    error::Result,
};
use crate::log::{Position, Row};

pub(crate) const PAGE_ROWS: usize = 4096;

/// Hears how many events are done, and how many there are if that is known.
pub(crate) type Progress<'a> = &'a (dyn Fn(u64, Option<u64>) + Sync);

pub(crate) struct Scan<'a> {
    page: Option<Page>,
    pub events: u64,
    /// Spent on reading, and on the work for each page.
    pub time: Duration,
    total: u64,
    progress: Progress<'a>,
}

impl<'a> Scan<'a> {
    pub async fn start(tables: &mut dyn Tables, progress: Progress<'a>) -> Result<Self> {
        let (total, started) = (tables.count("events").await?, Instant::now());
        let page = Some(tables.page_after(Position(i64::MIN), PAGE_ROWS).await?);
        Ok(Self { page, events: 0, time: started.elapsed(), total, progress })
    }

    /// Gives `work` a page while the database reads the next. `None` after the last.
    pub async fn next<T>(
        &mut self,
        tables: &mut dyn Tables,
        work: impl FnOnce(&[Row]) -> T,
    ) -> Result<Option<T>> {
        let Some(Page { last: Some(last), rows }) = self.page.take() else { return Ok(None) };
        let started = Instant::now();
        let working = async { rows().map(|rows| (rows.len(), work(&rows))) };
        let (next, worked) = tokio::join!(biased; tables.page_after(last, PAGE_ROWS), working);
        let (count, result) = worked?;
        self.page = Some(next?);
        self.events += count as u64;
        self.time += started.elapsed();
        (self.progress)(self.events, Some(self.total));
        Ok(Some(result))
    }
}
