//! Keeps a copy of a remote game up to date, through restarts of the server.
//!
//! The copy has its `move_deadline` in the time of this machine.

use std::{io::Write, time::Duration};

use futures_util::{Stream, stream};
use tonic::{Code, Response, Status, Streaming};
use tonic_types::StatusExt;

use super::{
    ClockOffset,
    connect::{Client, explain},
};
use crate::proto::{
    Cell, EndReason, Event, Game, GameStatus, GetGameRequest, MoveRequest, WatchGameRequest,
    WatchGameResponse, event::Kind, watch_game_response::Update,
};

const RECONNECT_DELAY: Duration = Duration::from_millis(500);

struct Follower {
    client: Client,
    game: Game,
    events: Option<(Streaming<WatchGameResponse>, ClockOffset)>,
}

pub(crate) fn is_in_progress(game: &Game) -> bool {
    game.status() == GameStatus::InProgress
}

pub(crate) async fn fetch(client: &Client, id: &str) -> anyhow::Result<Game> {
    let request = GetGameRequest { game_id: id.into(), version: None };
    let reply = client.clone().get_game(request).await.map_err(explain)?;
    let offset = ClockOffset::of(reply.metadata());
    let game = reply.into_inner().game.unwrap_or_default();
    Ok(Game { move_deadline: offset.to_local(game.move_deadline), ..game })
}

/// The game after each later event, until it is over. Without an event, an outage moved its deadline.
pub(crate) fn follow(
    client: Client,
    game: Game,
) -> impl Stream<Item = anyhow::Result<(Game, Option<Event>)>> {
    stream::try_unfold(Follower { client, game, events: None }, |mut follower| async {
        if !is_in_progress(&follower.game) {
            return Ok(None);
        }
        let (update, offset) = follower.next_update().await.map_err(explain)?;
        let event = match update {
            Update::Game(game) => {
                follower.game = game;
                None
            }
            Update::Event(event) => {
                follower.apply(&event).await;
                Some(event)
            }
        };
        follower.game.move_deadline = offset.to_local(follower.game.move_deadline);
        Ok(Some(((follower.game.clone(), event), follower)))
    })
}

/// Repeats a call that is safe to repeat until the server answers it.
pub(crate) async fn retry<T, F>(mut call: impl FnMut() -> F) -> Result<T, Status>
where
    F: Future<Output = Result<Response<T>, Status>>,
{
    let mut has_waited = false;
    loop {
        match call().await {
            Err(status) if is_transient(&status) => {
                if !std::mem::replace(&mut has_waited, true) {
                    note("The server is not available. Trying again; Ctrl-C gives up.");
                }
                tokio::time::sleep(RECONNECT_DELAY).await;
            }
            answer => {
                if has_waited {
                    note("The server is back.");
                }
                return answer.map(Response::into_inner);
            }
        }
    }
}

/// Returns the version that it made. The request must have an `expected_version`, or a retry could
/// play it twice.
pub(crate) async fn send_move(client: &Client, request: MoveRequest) -> Result<i32, Status> {
    Ok(retry(|| async { client.clone().r#move(request.clone()).await }).await?.version)
}

/// The server gives each of its own errors a reason. One without comes from the connection.
fn is_transient(status: &Status) -> bool {
    match status.code() {
        Code::Unavailable | Code::ResourceExhausted => true,
        Code::Unknown | Code::Cancelled | Code::Internal => {
            status.get_details_error_info().is_none()
        }
        _ => false,
    }
}

pub(crate) fn note(line: &str) {
    // The game goes on even if nobody reads this.
    let _ = writeln!(std::io::stderr(), "{line}");
}

impl Follower {
    async fn watch(&self) -> Result<(Streaming<WatchGameResponse>, ClockOffset), Status> {
        let game_id = self.game.game_id.clone();
        let request = WatchGameRequest { game_id, after_version: Some(self.game.version) };
        let client = &self.client;
        retry(|| async {
            let reply = client.clone().watch_game(request.clone()).await?;
            let offset = ClockOffset::of(reply.metadata());
            Ok(reply.map(|events| (events, offset)))
        })
        .await
    }

    async fn next_update(&mut self) -> Result<(Update, ClockOffset), Status> {
        loop {
            let Some((events, offset)) = &mut self.events else {
                self.events = Some(self.watch().await?);
                continue;
            };
            match events.message().await {
                Ok(Some(WatchGameResponse { update: Some(update) })) => {
                    return Ok((update, *offset));
                }
                Ok(Some(_)) => {}
                Err(status) if !is_transient(&status) => return Err(status),
                Ok(None) | Err(_) => {
                    self.events = None;
                    tokio::time::sleep(RECONNECT_DELAY).await;
                }
            }
        }
    }

    async fn apply(&mut self, event: &Event) {
        let game = &mut self.game;
        match &event.kind {
            Some(Kind::Moved(it)) => set_owner(game, Cell { row: it.row, col: it.col }, it.player),
            Some(Kind::Ruled(it)) => it.cleared.iter().for_each(|&cell| set_owner(game, cell, 0)),
            Some(Kind::Resigned(it)) => game.eliminated_players.push(it.player),
            Some(Kind::TimedOut(it)) => game.eliminated_players.push(it.player),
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
        // Events do not carry the line. The result stands without it.
        if game.end_reason() == EndReason::Line
            && let Ok(finished) = fetch(&self.client, &game.game_id).await
        {
            game.winning_line = finished.winning_line;
        }
    }
}

fn set_owner(game: &mut Game, cell: Cell, player: i32) {
    let index = i64::from(cell.row()) * i64::from(game.size) + i64::from(cell.col());
    if let Some(owner) = usize::try_from(index).ok().and_then(|index| game.cells.get_mut(index)) {
        *owner = player;
    }
}
