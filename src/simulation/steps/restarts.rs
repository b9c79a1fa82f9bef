//! The step that stops or crashes a replica, and starts it again.

use crate::simulation::{Simulation, model::Availability};

/// How a replica ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Shutdown {
    Clean,
    Crash,
}

impl Simulation {
    pub async fn restart_random_replica(&mut self) {
        let replica = self.random_replica();
        let shutdown = if self.one_in(3) { Shutdown::Crash } else { Shutdown::Clean };
        self.restart(replica, shutdown).await;
    }

    /// Restarts a replica. Its watchers then resume from the last event that they saw.
    pub async fn restart(&mut self, replica: usize, shutdown: Shutdown) {
        let disconnected: Vec<_> =
            self.watchers.extract_if(.., |watcher| watcher.replica == replica).collect();
        let old = self.replicas.remove(replica);
        let mut cursors = Vec::new();
        for mut watcher in disconnected {
            if shutdown == Shutdown::Clean {
                old.handlers.service.drain();
                self.read_until_shutdown(&mut watcher).await;
            }
            cursors.push(watcher.cursor);
        }
        match shutdown {
            Shutdown::Clean => {
                old.stop().await;
                self.record_case("clean stop");
            }
            Shutdown::Crash => {
                old.crash().await;
                self.record_case("crash");
            }
        }
        self.replicas.insert(replica, self.start_replica().await);
        let is_only_replica = self.replicas.len() == 1;
        let availability =
            if is_only_replica { Availability::Interrupted } else { Availability::Continuous };
        self.store_alive_time(availability).await;
        for cursor in cursors {
            self.resume(cursor).await;
        }
    }
}
