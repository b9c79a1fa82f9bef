//! Short forms of the calls that most tests make.

use std::collections::BTreeMap;

use tonic::{Request, Status, transport::Channel};
use tonic_types::StatusExt;

use super::proto::{game_service_client::GameServiceClient, *};

pub type Client = GameServiceClient<Channel>;

/// A classic game with this id.
pub fn classic(id: &str) -> CreateGameRequest {
    CreateGameRequest { game_id: id.into(), ..Default::default() }
}

pub fn mark(id: &str, row: i32, col: i32, player: i32) -> MoveRequest {
    MoveRequest {
        game_id: id.into(),
        row: Some(row),
        col: Some(col),
        player,
        expected_version: None,
    }
}

pub async fn create(client: &mut Client, request: CreateGameRequest) -> Game {
    client.create_game(request).await.unwrap().into_inner().game.unwrap()
}

/// Plays the cells with two players alternating from 1, and returns each reply.
pub async fn play(client: &mut Client, id: &str, cells: &[(i32, i32)]) -> Vec<MoveResponse> {
    let mut replies = Vec::new();
    for (&(row, col), player) in cells.iter().zip([1, 2].into_iter().cycle()) {
        replies.push(client.r#move(mark(id, row, col, player)).await.unwrap().into_inner());
    }
    replies
}

pub async fn get(client: &mut Client, id: &str) -> Result<Game, Status> {
    let reply = client.get_game(GetGameRequest { game_id: id.into(), version: None }).await?;
    Ok(reply.into_inner().game.unwrap())
}

/// The `ErrorInfo` reason of a call that must have failed.
#[track_caller]
pub fn reason<T: std::fmt::Debug>(result: Result<T, Status>) -> String {
    let status = result.unwrap_err();
    status.get_details_error_info().unwrap_or_else(|| panic!("no ErrorInfo in {status:?}")).reason
}

pub fn cells(moves: &[(i32, i32)]) -> Vec<Cell> {
    moves.iter().map(|&(row, col)| Cell { row: Some(row), col: Some(col) }).collect()
}

pub fn labels(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

/// The field that a call was refused for.
#[track_caller]
pub fn field<T: std::fmt::Debug>(result: Result<T, Status>) -> String {
    let info = result.unwrap_err().get_details_error_info().unwrap();
    assert_eq!(info.reason, "INVALID_FIELD");
    info.metadata["field"].clone()
}

/// With an API key or a token.
pub fn signed<T>(secret: &str, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("authorization", format!("Bearer {secret}").parse().unwrap());
    request
}
