//! The step that stops or crashes a replica, and starts it again.

use crate::simulation::Simulation;

impl Simulation {
    pub async fn restart(&mut self, replica: usize, is_crash: bool) {
        let disconnected: Vec<_> =
            self.watchers.extract_if(.., |it| it.replica == replica).collect();
        let old = self.replicas.remove(replica);
        let mut cursors = Vec::new();
        for mut watcher in disconnected {
            if !is_crash {
                old.handlers.service.drain();
                self.read_until_shutdown(&mut watcher).await;
            }
            cursors.push(watcher.cursor);
        }
        if is_crash {
            old.crash().await
        } else {
            old.stop().await
        }
        self.record_case(if is_crash { "crash" } else { "clean stop" });
        self.replicas.insert(replica, self.start_replica().await);
        self.store_alive_time(self.replicas.len() == 1).await;
        for cursor in cursors {
            self.resume(cursor).await;
        }
    }
}
