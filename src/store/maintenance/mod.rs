//! Work on a whole database: verify, rebuild, export, import, backup and restore.

mod backup;
mod judge;
mod line;
mod rebuild;
mod transfer;
mod verify;

use std::time::{Duration, Instant};

pub(crate) use backup::{backup, restore};
pub(crate) use rebuild::rebuild;
pub(crate) use transfer::{export, import};
pub(crate) use verify::verify;

use super::{Connection, Position, Store, StoreError, page::Page, row::Row};
use crate::engine::Time;

const PAGE_ROWS: usize = 4096;

/// Hears how many events are done, and how many there are if that is known.
pub(crate) type Progress<'a> = &'a dyn Fn(u64, Option<u64>);

/// Reads the whole log in order.
struct Scan<'a> {
    page: Page,
    events: u64,
    total: u64,
    time: Duration,
    progress: Progress<'a>,
}

impl<'a> Scan<'a> {
    async fn start(
        connection: &mut Connection,
        progress: Progress<'a>,
    ) -> Result<Self, StoreError> {
        let total = connection.count("events").await?;
        let started = Instant::now();
        let page = connection.page_after(Position(i64::MIN), PAGE_ROWS).await?;
        Ok(Self { page, events: 0, total, time: started.elapsed(), progress })
    }

    /// Gives `work` a page while the database reads the next. `None` after the last.
    async fn next<T>(
        &mut self,
        connection: &mut Connection,
        work: impl FnOnce(&[Row]) -> T,
    ) -> Result<Option<T>, StoreError> {
        let (page, started) = (std::mem::take(&mut self.page), Instant::now());
        let Some(last) = page.last else { return Ok(None) };
        let working = async { page.into_rows().map(|rows| (rows.len(), work(&rows))) };
        let (next, worked) = tokio::join!(biased; connection.page_after(last, PAGE_ROWS), working);
        let (count, result) = worked?;
        self.events += count as u64;
        (self.progress)(self.events, Some(self.total));
        self.page = next?;
        self.time += started.elapsed();
        Ok(Some(result))
    }
}

impl Store {
    /// A connection that sees one moment of the database, and holds up no server.
    async fn snapshot(&self) -> Result<Connection, StoreError> {
        let mut connection = self.reader().await?;
        connection.close_on_drop();
        connection.wait_forever();
        let begin = if self.is_shared() {
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        } else {
            "BEGIN"
        };
        connection.script(begin).await?;
        Ok(connection)
    }

    /// A transaction that keeps all other writers out, and is undone unless it is committed.
    async fn exclusive(&self) -> Result<Connection, StoreError> {
        let mut connection = self.writer().await?;
        connection.wait_forever();
        let lock = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on;
                    LOCK TABLE checkpoint IN EXCLUSIVE MODE";
        connection.script(if self.is_shared() { lock } else { "BEGIN IMMEDIATE" }).await?;
        Ok(connection)
    }
}

impl Connection {
    async fn count(&mut self, from: &str) -> Result<u64, StoreError> {
        let count = self.script(&format!("SELECT count(*) FROM {from}")).await?;
        Ok(count.unwrap_or(0).unsigned_abs())
    }

    /// Ends an exclusive transaction that left the derived tables complete up to `head`.
    async fn commit_complete(&mut self, Position(head): Position) -> Result<(), StoreError> {
        let sql = format!("DELETE FROM checkpoint; INSERT INTO checkpoint VALUES ({head}); COMMIT");
        self.script(&sql).await.map(drop)
    }

    /// Discards the positions after `head`, up to one that no lost event can have had, and returns
    /// it. No log grows by an event each microsecond, so the time is past every position in use.
    async fn skip_lost(&mut self, head: Position, now: Time) -> Result<Position, StoreError> {
        let last = Position(now.0).max(head).next();
        self.record_lost(head.next(), last).await?;
        Ok(last)
    }

    async fn record_lost(&mut self, first: Position, last: Position) -> Result<(), StoreError> {
        self.execute("INSERT INTO lost_positions VALUES ($1, $2)", [first.0.into(), last.0.into()])
            .await
    }
}
