//! Keeps a copy of a game up to date, through restarts of the server.

use futures_util::{Stream, stream};
use tonic::{Status, Streaming};

use super::{
    calls::fetch_game,
    clock_offset::ClockOffset,
    connect::Client,
    errors::explain,
    game::is_in_progress,
    retry::{RECONNECT_DELAY, is_transient, retry},
};
use crate::proto::{
    Cell, EndReason, Event, Game, WatchGameRequest, WatchGameResponse, event::Kind,
    watch_game_response::Update,
};

/// One change to a game that is being followed.
pub(crate) struct GameUpdate {
    /// The game after the change, with its `move_deadline` on this machine's clock.
    pub game: Game,
    /// The event that changed the game. `None` if an outage moved its deadline.
    pub event: Option<Event>,
}

/// Streams each later change to a game, until the game is over.
pub(crate) fn follow(client: Client, game: Game) -> impl Stream<Item = anyhow::Result<GameUpdate>> {
    stream::try_unfold(Follower { client, game, watch: None }, |mut follower| async {
        if !is_in_progress(&follower.game) {
            return Ok(None);
        }
        let update = follower.next_update().await.map_err(explain)?;
        Ok(Some((update, follower)))
    })
}

/// A copy of a game, and the stream that updates it.
struct Follower {
    client: Client,
    game: Game,
    /// `None` before the stream is first opened, and after it breaks.
    watch: Option<OpenWatch>,
}

/// An open `WatchGame` stream, and the clock offset of the server at its other end.
struct OpenWatch {
    messages: Streaming<WatchGameResponse>,
    offset: ClockOffset,
}

impl Follower {
    /// Waits for the next change, and applies it to the copy.
    async fn next_update(&mut self) -> Result<GameUpdate, Status> {
        let (update, offset) = self.receive().await?;
        let event = match update {
            Update::Game(game) => {
                self.game = game;
                None
            }
            Update::Event(event) => {
                apply(&mut self.game, &event);
                self.fetch_winning_line().await;
                Some(event)
            }
        };
        self.game.move_deadline = offset.to_local(self.game.move_deadline);
        Ok(GameUpdate { game: self.game.clone(), event })
    }

    /// Waits for the stream's next message, and opens the stream again whenever it breaks.
    async fn receive(&mut self) -> Result<(Update, ClockOffset), Status> {
        loop {
            let Some(watch) = &mut self.watch else {
                self.watch = Some(self.open_watch().await?);
                continue;
            };
            match watch.messages.message().await {
                Ok(Some(WatchGameResponse { update: Some(update) })) => {
                    return Ok((update, watch.offset));
                }
                Ok(Some(WatchGameResponse { update: None })) => {}
                Err(status) if !is_transient(&status) => return Err(status),
                Ok(None) | Err(_) => {
                    self.watch = None;
                    tokio::time::sleep(RECONNECT_DELAY).await;
                }
            }
        }
    }

    /// Opens a stream of the events that the copy does not have yet.
    async fn open_watch(&self) -> Result<OpenWatch, Status> {
        let game_id = self.game.game_id.clone();
        let request = WatchGameRequest { game_id, after_version: Some(self.game.version) };
        let client = &self.client;
        retry(|| async {
            let reply = client.clone().watch_game(request.clone()).await?;
            let offset = ClockOffset::from_reply(reply.metadata());
            Ok(reply.map(|messages| OpenWatch { messages, offset }))
        })
        .await
    }

    /// Fills in the winning line, which events do not carry. A failure is ignored, because the
    /// result can be shown without the line.
    async fn fetch_winning_line(&mut self) {
        if self.game.end_reason() == EndReason::Line
            && let Ok(finished) = fetch_game(&self.client, &self.game.game_id).await
        {
            self.game.winning_line = finished.winning_line;
        }
    }
}

/// Applies an event to a copy of its game. The event carries the new state, so no rules are needed.
fn apply(game: &mut Game, event: &Event) {
    match &event.kind {
        Some(Kind::Moved(moved)) => {
            set_owner(game, Cell { row: moved.row, col: moved.col }, moved.player);
        }
        Some(Kind::Ruled(ruled)) => {
            for &cell in &ruled.cleared {
                set_owner(game, cell, 0);
            }
        }
        Some(Kind::Resigned(resigned)) => game.eliminated_players.push(resigned.player),
        Some(Kind::TimedOut(timed_out)) => game.eliminated_players.push(timed_out.player),
        _ => {}
    }
    game.version = event.version;
    game.status = event.status;
    game.winner = event.winner;
    game.next_player = event.next_player;
    game.end_reason = event.end_reason;
    game.move_deadline = event.move_deadline;
    game.time_left.clone_from(&event.time_left);
    game.paused = event.paused;
    game.draw_offers.clone_from(&event.draw_offers);
    game.awaited_players.clone_from(&event.awaited_players);
}

/// Gives a cell to a player. Player 0 empties it.
fn set_owner(game: &mut Game, cell: Cell, player: i32) {
    let index = i64::from(cell.row()) * i64::from(game.size) + i64::from(cell.col());
    if let Some(owner) = usize::try_from(index).ok().and_then(|index| game.cells.get_mut(index)) {
        *owner = player;
    }
}
