//! The queries on the table `outages`, which keeps every row, since `verify` needs them.

use super::{Reader, number, scan::PAGE_ROWS};
use crate::{engine::Outages, log::OutageRow, store::error::Result};

/// So few outages are not worth a look at every running clock.
pub(crate) const MIN_OUTAGES_TO_EXPIRE: usize = 1024;

impl Reader {
    /// In order, and without the first `known`.
    pub async fn outages_after(&mut self, known: usize) -> Result<Vec<OutageRow>> {
        let mut rows = Vec::new();
        self.for_each_outage(known, |row| rows.push(row)).await?;
        Ok(rows)
    }

    /// The outages that the clocks which now run may span.
    pub async fn recent_outages(&mut self) -> Result<Outages> {
        let needless = self.expired_outage_count().await?;
        let mut outages = Outages::after(needless);
        self.for_each_outage(needless, |row| outages.push(row.outage())).await?;
        Ok(outages)
    }

    /// How many of the first outages no clock can need any more. The one after them is still older
    /// than every game whose clock runs.
    pub async fn expired_outage_count(&mut self) -> Result<usize> {
        if self.last_outage("").await? <= MIN_OUTAGES_TO_EXPIRE {
            return Ok(0);
        }
        // `+ 0` keeps the database from walking all games in search of the minimum.
        let oldest_game = "SELECT min(game + 0) FROM games WHERE deadline IS NOT NULL";
        let is_older = format!("WHERE after_position < coalesce(({oldest_game}), {})", i64::MAX);
        Ok(self.last_outage(&is_older).await?.saturating_sub(1))
    }

    /// The highest number among the rows that pass `filter`, or 0.
    async fn last_outage(&mut self, filter: &str) -> Result<usize> {
        let last = format!("(SELECT number FROM outages {filter} ORDER BY 1 DESC LIMIT 1) AS last");
        let [number] = self.select("number", &last, &[]).await?.pop().unwrap_or_default();
        Ok(number)
    }

    async fn for_each_outage(
        &mut self,
        known: usize,
        mut take: impl FnMut(OutageRow),
    ) -> Result<()> {
        let page = "(SELECT * FROM outages WHERE number > $1 ORDER BY number LIMIT $2) AS page";
        let mut after = known as i64;
        loop {
            let arguments = [number(after), number(PAGE_ROWS as i64)];
            let mut rows: Vec<OutageRow> = self.rows(page, &arguments).await?;
            rows.sort_unstable_by_key(|row| row.number);
            rows.iter().copied().for_each(&mut take);
            match rows.get(PAGE_ROWS - 1) {
                Some(last) => after = last.number,
                None => return Ok(()),
            }
        }
    }
}
