//! Reads of the log that replay nothing.

use std::collections::HashMap;

use super::{contract::Tables, derived::GameRow, error::Result, queries::GameFilter};
use crate::{
    engine::{Summary, Version},
    log::{Damage, Fact, Notice, Position, Record, Row},
};

impl dyn Tables + '_ {
    /// The last position that was ever used.
    pub async fn head(&mut self) -> Result<Position> {
        let (row, last) = self.ends().await?;
        // An import can have left the row ahead of the log. If the row is wrong, skipping is harmless.
        let stored = row.map(|row| Position(row.position)).filter(|&it| it < Position::LIMIT);
        Ok(last.max(stored.unwrap_or_default()))
    }

    /// Whether any game under a time control is in progress.
    pub async fn has_clocks(&mut self) -> Result<bool> {
        Ok(self.count("(SELECT 1 FROM games WHERE has_clock = 1 LIMIT 1) AS one").await? > 0)
    }

    /// The next events of all games, each with its game's id.
    pub async fn notices_after(
        &mut self,
        after: Position,
        limit: usize,
    ) -> Result<Vec<Result<Notice, Damage>>> {
        let (mut games, mut notices) = (HashMap::new(), Vec::new());
        for row in self.page_with_creations(after, limit).await? {
            let notice = row.decode().and_then(|record| {
                match &record.fact {
                    Fact::Deleted(id) => return Ok(Notice::bare(id.clone(), record)),
                    Fact::Created(id, rules, _) => {
                        _ = games.insert(record.position, (id.clone(), rules.clone()))
                    }
                    Fact::Acted(..) => {}
                }
                let orphan =
                    Damage { position: record.position, problem: "belongs to no sound game" };
                let (id, rules) = games.get(&record.game).ok_or(orphan)?;
                Ok(Notice::new(id.clone(), record, rules))
            });
            notices.extend((row.position > after.0).then_some(notice));
        }
        Ok(notices)
    }

    /// Games created before `before`, newest first, found through the rarest of the filter's tags.
    pub async fn search(
        &mut self,
        filter: &GameFilter,
        before: Position,
        limit: usize,
    ) -> Result<Vec<GameRow>> {
        const SAMPLE: usize = 32;
        if filter.tags.len() < 2 {
            return self.list(filter, before, limit).await;
        }
        let mut ranked = Vec::new();
        for tag in &filter.tags {
            let alone = GameFilter { status: filter.status, tags: vec![tag.clone()] };
            // The rarer the tag, the further back its newest games reach.
            let reach =
                self.list(&alone, before, SAMPLE).await?.get(SAMPLE - 1).map(|row| row.game);
            ranked.push((reach, tag.clone()));
        }
        ranked.sort();
        let tags = ranked.into_iter().map(|(_, tag)| tag).collect();
        self.list(&GameFilter { status: filter.status, tags }, before, limit).await
    }

    /// The events at these positions, which must rise.
    pub async fn records_at(
        &mut self,
        positions: &[Position],
    ) -> Result<Result<Vec<Record>, Damage>> {
        let mut rows =
            self.rows_at(&Vec::from_iter(positions.iter().map(|it| it.0))).await?.into_iter();
        let record = |&position: &Position| {
            let row = rows.next().filter(|row| row.position == position.0);
            row.ok_or(Damage { position, problem: "is missing" })?.decode()
        };
        Ok(positions.iter().map(record).collect())
    }

    /// Games as their rows and their first and last events show them, by key. Leaves out a game if
    /// one of the three is damaged. It is wrong for a game whose row lags.
    pub async fn summaries(&mut self, keys: &[i64]) -> Result<HashMap<i64, Summary>> {
        let games = self.games_at(keys).await?;
        let ends: Vec<_> = games.iter().flat_map(|row| [row.game, row.last_position]).collect();
        let rows = self.rows_at(&ends).await?;
        let records: HashMap<_, _> =
            rows.iter().filter_map(|row| Some((row.position, row.decode().ok()?))).collect();
        let summary = |row: &GameRow| {
            let (first, last) = (records.get(&row.game)?, records.get(&row.last_position)?);
            let Fact::Created(_, rules, _) = &first.fact else { return None };
            let summary = Summary {
                rules: rules.clone(),
                version: last.version,
                standing: last.standing()?.clone(),
                eliminated: row.eliminated.try_into().ok()?,
                line_ends: row.line_ends(),
                create_time: first.time,
                update_time: last.time,
            };
            row.checked_id().map(|_| (row.game, summary))
        };
        Ok(games.iter().filter_map(summary).collect())
    }

    /// The positions of a damaged game's rows, every branch of them, and its highest version.
    pub async fn remains(&mut self, key: Position) -> Result<(Vec<Position>, Version)> {
        let mut rows = self.strays(key).await?;
        // Only the log's own word counts here: a row that is intact in another game stays.
        rows.retain(|row| {
            row.game == key.0
                || row.is_intact_in(key.0)
                || (row.position == key.0 && row.decode().is_err())
        });
        let version = |row: &Row| Some(row.decode().ok()?.version);
        let highest = rows.iter().filter_map(version).max().unwrap_or_default();
        Ok((rows.iter().map(|row| Position(row.position)).collect(), highest))
    }
}
