//! Short forms of the arbiter's calls.

use tonic::Status;

use super::{
    Client, get, mark,
    proto::{ruling::*, *},
    streams::play_all,
};

pub const PAUSE: Action = Action::Pause(Pause {});
pub const RESUME: Action = Action::Resume(Resume {});
pub const ANNUL: Action = Action::Overrule(Overrule { winner: None, annul: true });

pub fn add_time(player: i32, seconds: i64) -> Action {
    Action::AddTime(AddTime { player, time: Some(prost_types::Duration { seconds, nanos: 0 }) })
}

pub fn take_back(moves: i32) -> Action {
    Action::TakeBack(TakeBack { moves })
}

pub fn revoke_tokens(player: i32) -> Action {
    Action::RevokeTokens(RevokeTokens { player })
}

pub fn warn(player: i32) -> Action {
    Action::Warn(Warn { player })
}

pub fn overrule(winner: i32) -> Action {
    Action::Overrule(Overrule { winner: Some(winner), annul: false })
}

pub fn ruling(id: &str, action: Action, expected_version: Option<i32>) -> ArbitrateRequest {
    let ruling = Ruling { action: Some(action), note: String::new() };
    ArbitrateRequest { game_id: id.into(), ruling: Some(ruling), expected_version }
}

pub async fn arbitrate(client: &mut Client, request: ArbitrateRequest) -> Result<Game, Status> {
    Ok(client.arbitrate(request).await?.into_inner().game.unwrap())
}

/// Rules on the game as it is now.
pub async fn rule(client: &mut Client, id: &str, action: Action) -> Result<Game, Status> {
    let version = get(client, id).await?.version;
    arbitrate(client, ruling(id, action, Some(version))).await
}

/// Plays `count` moves on an empty 100 x 100 board, and completes no line.
pub async fn play_long(client: &mut Client, id: &str, count: i32) {
    let moves =
        Vec::from_iter((0..count).map(|n| mark(id, n / 100, (n + n / 200) % 100, n % 2 + 1)));
    for batch in moves.chunks(4000) {
        play_all(client, batch.to_vec()).await;
    }
}
