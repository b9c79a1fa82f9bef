//! The queries on the table `outages`. It keeps every row, because `verify` needs them all.

use super::{Reader, scan::PAGE_ROWS};
use crate::{
    engine::Outages,
    log::OutageRow,
    store::{columns::Value, error::Result},
};

/// Up to this many outages stay in memory, which is cheaper than finding the oldest running clock.
pub(crate) const MIN_OUTAGES_TO_EXPIRE: usize = 1024;

impl Reader {
    /// The outages after the first `known`, in order.
    pub async fn outages_after(&mut self, known: usize) -> Result<Vec<OutageRow>> {
        let mut rows = Vec::new();
        self.for_each_outage(known, |row| rows.push(row)).await?;
        Ok(rows)
    }

    /// The outages that a running clock may still need.
    pub async fn recent_outages(&mut self) -> Result<Outages> {
        let expired = self.expired_outage_count().await?;
        let mut outages = Outages::after_forgotten(expired);
        self.for_each_outage(expired, |row| outages.push(row.outage())).await?;
        Ok(outages)
    }

    /// How many of the oldest outages no clock can need any more. The first one that is kept is
    /// still older than every game whose clock runs.
    pub async fn expired_outage_count(&mut self) -> Result<usize> {
        if self.last_outage_number("").await? <= MIN_OUTAGES_TO_EXPIRE {
            return Ok(0);
        }
        // `+ 0` keeps the database from walking all games in search of the minimum.
        let oldest_game = "SELECT min(game + 0) FROM games WHERE deadline IS NOT NULL";
        let is_older = format!("WHERE after_position < coalesce(({oldest_game}), {})", i64::MAX);
        Ok(self.last_outage_number(&is_older).await?.saturating_sub(1))
    }

    /// The highest number among the rows that pass `filter`, or 0.
    async fn last_outage_number(&mut self, filter: &str) -> Result<usize> {
        let last = format!("(SELECT number FROM outages {filter} ORDER BY 1 DESC LIMIT 1) AS last");
        let [number] = self.select("number", &last, &[]).await?.pop().unwrap_or_default();
        Ok(number)
    }

    async fn for_each_outage(
        &mut self,
        known: usize,
        mut visit: impl FnMut(OutageRow),
    ) -> Result<()> {
        let page = "(SELECT * FROM outages WHERE number > $1 ORDER BY number LIMIT $2) AS page";
        let mut after = known as i64;
        loop {
            let arguments = [Value::number(after), Value::number(PAGE_ROWS as i64)];
            let mut rows: Vec<OutageRow> = self.select_rows(page, &arguments).await?;
            rows.sort_unstable_by_key(|row| row.number);
            for &row in &rows {
                visit(row);
            }
            match rows.get(PAGE_ROWS - 1) {
                Some(last) => after = last.number,
                None => return Ok(()),
            }
        }
    }
}
