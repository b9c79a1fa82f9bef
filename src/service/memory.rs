//! The writer's picture of the log: how it is built, filled on demand, and kept up with replicas.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use hashlink::LinkedHashMap;

use super::{cache::Cache, checkpoint::Checkpoints, job::Job, shared::Shared, uptime::Uptime};
use crate::{
    engine::Outages,
    log::{GameId, OutageRow, Position, Record},
    store::{Found, Lane, Reader, Result, StoreError, Tip},
};

const PAGE_EVENTS: usize = 4096;
/// The most ids in one load.
const LOAD_IDS: usize = 4096;
/// Further behind than this, a replica forgets its games instead of following each event.
const MOST_CATCH_UP_EVENTS: i64 = 50_000;

pub(super) type Loaded = Result<Vec<Found>>;

pub(super) struct Memory {
    shared: Arc<Shared>,
    pub cache: Cache,
    pub checkpoints: Checkpoints,
    pub uptime: Uptime,
    /// The last event that is known to be durable.
    pub head: Position,
    /// Games to load, oldest wish first, each with what other replicas appended to it meanwhile.
    /// However many jobs need a game, it is here once.
    wanted: LinkedHashMap<GameId, Vec<Record>>,
    pub load: Option<BoxFuture<'static, Loaded>>,
}

impl Memory {
    pub fn new(shared: Arc<Shared>) -> Self {
        let cache = Cache::new(shared.options.cache_bytes);
        let (checkpoints, head, wanted) = Default::default();
        let uptime = Uptime { has_restarted: shared.store.was_alone(), ..Uptime::default() };
        Self { shared, cache, checkpoints, uptime, head, wanted, load: None }
    }

    /// Starts afresh, and replays the games whose rows lag. It only reads, so it works on a full disk.
    pub async fn recover(&mut self) -> Result<()> {
        let mut reader = self.shared.store.reader(Lane::Service).await?;
        let (row, last) = reader.ends().await?;
        let wrong =
            || StoreError::Unfit("the row of `head` is wrong; restart, which mends it".into());
        let row = row.filter(|row| row.is_intact()).ok_or_else(wrong)?;
        let checkpoint = Position(row.position);
        self.uptime.alive = row.alive();
        let noticed = self.uptime.outages.0.len();
        self.read_outages(&mut reader).await?;
        // An outage whose commit failed is still due.
        self.uptime.has_restarted |= self.uptime.outages.0.len() < noticed;
        self.uptime.has_restarted &= self.uptime.alive.is_some();
        self.restart_at(last.max(checkpoint));
        self.checkpoints = Checkpoints::at(checkpoint);
        self.checkpoints.events_since = usize::from(checkpoint < self.head);
        for found in reader.lagging(checkpoint, self.head).await? {
            self.cache.admit(&found.id().clone(), found, true);
        }
        Ok(())
    }

    /// Whether the job's games are all here. Those that are not will be loaded.
    pub fn prepare(&mut self, job: &Job) -> bool {
        let mut is_ready = true;
        job.needs(&mut |id| {
            if !self.cache.contains(id) {
                is_ready = false;
                if !self.wanted.contains_key(id) {
                    self.wanted.insert(id.clone(), Vec::new());
                }
            }
        });
        is_ready
    }

    pub fn begin_load(&mut self) {
        if self.load.is_none() && !self.wanted.is_empty() {
            let ids: Vec<_> = self.wanted.keys().take(LOAD_IDS).cloned().collect();
            // What this load leaves over goes behind the games that have not had a turn.
            ids.iter().for_each(|id| _ = self.wanted.to_back(id));
            let store = self.shared.store.clone();
            self.load =
                Some(Box::pin(async move { store.reader(Lane::Service).await?.load(&ids).await }));
        }
    }

    pub fn land_load(&mut self, loaded: Loaded) -> Result<()> {
        for found in loaded.inspect_err(|_| self.wanted.clear())? {
            let id = found.id().clone();
            if let Found::Game(chain) = &found {
                self.shared.metrics.loaded_events.inc_by(chain.positions().len() as u64);
            }
            let missed = self.wanted.remove(&id).unwrap_or_default();
            self.cache.admit(&id, found, false);
            missed.iter().for_each(|record| self.cache.change(&id, |entry| entry.follow(record)));
        }
        Ok(())
    }

    /// Follows what other replicas appended, at least up to the tip. False if it had to start afresh.
    pub async fn catch_up(&mut self, tip: Tip) -> Result<bool> {
        let head = Position(tip.head.position);
        self.uptime.alive = tip.head.alive();
        if tip.outages != self.uptime.outages.0.len() {
            let mut reader = self.shared.store.reader(Lane::Service).await?;
            self.read_outages(&mut reader).await?;
        }
        while (1..=MOST_CATCH_UP_EVENTS).contains(&(head.0 - self.head.0)) {
            let mut reader = self.shared.store.reader(Lane::Service).await?;
            let page = reader.notices_after(self.head, PAGE_EVENTS).await?;
            let notices: Vec<_> = page.into_iter().collect::<Result<_, _>>().unwrap_or_default();
            // Damage, or a jump in positions. Either way, loads know best.
            let Some(last) = notices.last() else { break };
            self.head = last.record.position;
            for notice in &notices {
                if self.cache.contains(&notice.game_id) {
                    self.cache.change(&notice.game_id, |entry| entry.follow(&notice.record));
                } else if let Some(missed) = self.wanted.get_mut(&notice.game_id) {
                    missed.push(notice.record.clone());
                }
            }
            // The next `head` row must not put the log back.
            self.checkpoints.position = self.head;
            self.shared.feed.publish(notices);
            if self.head > head {
                return Ok(true);
            }
        }
        let has_followed = self.head == head;
        if !has_followed {
            self.restart_at(head);
        }
        Ok(has_followed)
    }

    async fn read_outages(&mut self, tables: &mut Reader) -> Result<()> {
        let outages = tables.outages().await?.iter().map(OutageRow::outage).collect();
        self.uptime.outages = Arc::new(Outages(outages));
        self.shared.publish_outages(&self.uptime.outages);
        Ok(())
    }

    fn restart_at(&mut self, head: Position) {
        self.cache.clear();
        self.wanted.clear();
        (self.head, self.checkpoints, self.load) = (head, Checkpoints::at(head), None);
        self.shared.feed.reread();
    }
}
