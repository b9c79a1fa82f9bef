//! Sends the writer a heartbeat, which is late whenever a move would be.

use std::{convert::Infallible, time::Duration};

use tokio::{task::yield_now, time::sleep};

use crate::service::queue::Queue;

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(50);
/// On a new connection, a move and its reply wait about this many times for a busy thread, so the
/// heartbeat does too. With one wait, an overloaded server charged a player up to 0.8 s for a move.
const MOVE_HOPS: usize = 12;

pub(in crate::service) async fn keep_sending_heartbeats(queue: &Queue) -> Infallible {
    loop {
        queue.send_heartbeat();
        sleep(HEARTBEAT_INTERVAL).await;
        for _ in 0..MOVE_HOPS {
            yield_now().await;
        }
    }
}
