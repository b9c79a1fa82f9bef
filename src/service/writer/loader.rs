//! The jobs that are parked until their games are in memory, and the one load that runs for them.

use std::{collections::HashMap, mem};

use super::cache::Cache;
use crate::{
    log::{EventRecord, GameId, LoggedEvent},
    service::queue::{CLASS_COUNT, LOAD_SHARE, job::Job},
    store::LoadedGame,
};

/// The ids to load for each class, oldest wish first.
pub(in crate::service) type IdsToLoad = [Vec<GameId>; CLASS_COUNT];

#[derive(Default)]
pub(in crate::service) struct Loader {
    /// Oldest first.
    pub parked: Vec<Job>,
    /// The ids in the running load, each with what other replicas have appended to it meanwhile.
    running: Option<HashMap<GameId, Vec<EventRecord>>>,
}

impl Loader {
    /// However many jobs need a game, it is asked for once.
    pub fn begin(&mut self, cache: &Cache) -> Option<IdsToLoad> {
        if self.running.is_some() || self.parked.is_empty() {
            return None;
        }
        let running = self.running.insert(HashMap::new());
        let mut wanted = IdsToLoad::default();
        for job in &self.parked {
            let share = &mut wanted[job.permit.class() as usize];
            for id in &job.games {
                if share.len() == LOAD_SHARE {
                    break;
                }
                if !cache.contains(id) && running.insert(id.clone(), Vec::new()).is_none() {
                    share.push(id.clone());
                }
            }
        }
        Some(wanted)
    }

    /// The load may have read this event's game before the event was there.
    pub fn note(&mut self, event: &LoggedEvent) {
        if let Some(missed) = self.running.as_mut().and_then(|ids| ids.get_mut(&event.game_id)) {
            missed.push(event.record.clone());
        }
    }

    /// What the running load brings is older than the memory that it would land in.
    pub fn disown(&mut self) {
        self.running.iter_mut().for_each(HashMap::clear);
    }

    /// Ends the load, and returns the parked jobs, some of which may be ready now.
    pub fn end(&mut self, all: Vec<LoadedGame>, cache: &mut Cache) -> Vec<Job> {
        let mut running = self.running.take().unwrap_or_default();
        for loaded in all {
            let Some((id, missed)) = running.remove_entry(loaded.lookup.id()) else { continue };
            cache.insert_loaded(loaded);
            missed.iter().for_each(|record| cache.change(&id, |entry| entry.replay(record)));
        }
        mem::take(&mut self.parked)
    }

    /// Ends a load that failed, and returns the jobs that needed it. The others stay for the next.
    pub fn fail(&mut self) -> Vec<Job> {
        let running = self.running.take().unwrap_or_default();
        let needed_it = |job: &mut Job| job.games.iter().any(|id| running.contains_key(id));
        self.parked.extract_if(.., needed_it).collect()
    }
}
