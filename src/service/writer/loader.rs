//! Keeps track of the one load that brings games into memory for the parked jobs.

use std::collections::HashMap;

use super::cache::Cache;
use crate::{
    log::{EventRecord, GameId, LoggedEvent},
    service::queue::{CLASS_COUNT, Job},
    store::LoadedGame,
};

/// The most games that one load fetches for each class of jobs.
pub(super) const LOAD_SHARE: usize = 2048;

/// The ids to load for each class, those of the oldest job first.
pub(super) type IdsToLoad = [Vec<GameId>; CLASS_COUNT];

#[derive(Default)]
pub(super) struct Loader {
    /// The ids in the running load, each with what other replicas have appended to it meanwhile.
    running: Option<HashMap<GameId, Vec<EventRecord>>>,
}

impl Loader {
    /// Begins a load, unless one is running or none is needed. It asks for each game once, however
    /// many jobs need it.
    pub fn begin(&mut self, parked: &[Job], cache: &Cache) -> Option<IdsToLoad> {
        if self.running.is_some() || parked.is_empty() {
            return None;
        }
        let running = self.running.insert(HashMap::new());
        let mut ids = IdsToLoad::default();
        for job in parked {
            let share = &mut ids[job.permit.class() as usize];
            for id in &job.games {
                if share.len() == LOAD_SHARE {
                    break;
                }
                if !cache.contains(id) && running.insert(id.clone(), Vec::new()).is_none() {
                    share.push(id.clone());
                }
            }
        }
        Some(ids)
    }

    /// Keeps another replica's event, because the running load may have read its game too early.
    pub fn note_appended(&mut self, event: &LoggedEvent) {
        if let Some(running) = &mut self.running
            && let Some(appended) = running.get_mut(&event.game_id)
        {
            appended.push(event.record.clone());
        }
    }

    /// Ignores whatever the running load brings, because that is older than the rebuilt memory.
    pub fn discard_results(&mut self) {
        if let Some(running) = &mut self.running {
            running.clear();
        }
    }

    /// Ends the load, and puts its games in the cache.
    pub fn finish(&mut self, games: Vec<LoadedGame>, cache: &mut Cache) {
        let mut running = self.running.take().unwrap_or_default();
        for loaded in games {
            let Some((id, appended)) = running.remove_entry(loaded.lookup.id()) else { continue };
            cache.insert_loaded(loaded);
            for record in &appended {
                cache.with_entry(&id, |entry| entry.replay(record));
            }
        }
    }

    /// Ends a load that failed, and takes out the jobs that needed it. The others stay parked.
    pub fn fail(&mut self, parked: &mut Vec<Job>) -> Vec<Job> {
        let running = self.running.take().unwrap_or_default();
        let needed_load = |job: &mut Job| job.games.iter().any(|id| running.contains_key(id));
        parked.extract_if(.., needed_load).collect()
    }
}
