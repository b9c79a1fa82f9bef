//! The threads that search, and the turns that wait for them.

use std::sync::Arc;

use tokio::sync::{Mutex, Semaphore, mpsc};

use crate::log::GameId;

/// Turns in hand at once. The rest wait in the database, oldest first.
pub(super) const MOST_TURNS: usize = 4096;

pub(super) struct Pool {
    pub threads: Arc<Semaphore>,
    /// One more thread, for seats whose clock cannot wait for the pool.
    pub express: Arc<Semaphore>,
    offers: mpsc::Sender<GameId>,
    pub offered: Mutex<mpsc::Receiver<GameId>>,
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        let (offers, offered) = mpsc::channel(MOST_TURNS);
        let (threads, express) = (Arc::new(Semaphore::new(threads)), Arc::new(Semaphore::new(1)));
        Self { threads, express, offers, offered: Mutex::new(offered) }
    }

    /// A bot came on turn. If there is no room to say so, the poll finds the game.
    pub fn offer(&self, id: GameId) {
        let _ = self.offers.try_send(id);
    }
}
