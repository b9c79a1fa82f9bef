//! Single calls to the server that need more than the generated client does.

use tonic::Status;

use super::{
    clock_offset::ClockOffset,
    connect::Client,
    errors::{explain, reason},
    retry::retry,
};
use crate::proto::{
    Game, GetGameRequest, IssueTokenRequest, MoveRequest, OfferDrawRequest, ResignRequest,
};

/// Gets a game, with its `move_deadline` converted to this machine's clock.
pub(crate) async fn fetch_game(client: &Client, id: &str) -> anyhow::Result<Game> {
    let request = GetGameRequest { game_id: id.into(), version: None };
    let reply = client.clone().get_game(request).await.map_err(explain)?;
    let offset = ClockOffset::from_reply(reply.metadata());
    let game = reply.into_inner().game.unwrap_or_default();
    Ok(Game { move_deadline: offset.to_local(game.move_deadline), ..game })
}

/// Plays a move, with retries, and returns the game's new version. The request must have an
/// `expected_version`, or a retry could play the move twice.
pub(crate) async fn send_move(client: &Client, request: MoveRequest) -> Result<i32, Status> {
    let reply = retry(|| async { client.clone().r#move(request.clone()).await }).await?;
    Ok(reply.version)
}

/// Resigns for a player, with retries, and returns the game's new version.
pub(crate) async fn resign(client: &Client, game: &Game, player: i32) -> Result<i32, Status> {
    let request = ResignRequest { game_id: game.game_id.clone(), player, expected_version: None };
    let reply = retry(|| async { client.clone().resign(request.clone()).await }).await?;
    Ok(reply.game.unwrap_or_default().version)
}

/// Offers or accepts a draw, with retries, and returns the game's new version. The request names
/// the version, so that accepting an offer that has lapsed cannot become a new offer.
pub(crate) async fn offer_draw(client: &Client, game: &Game, player: i32) -> Result<i32, Status> {
    let game_id = game.game_id.clone();
    let request = OfferDrawRequest { game_id, player, expected_version: Some(game.version) };
    let reply = retry(|| async { client.clone().offer_draw(request.clone()).await }).await?;
    Ok(reply.game.unwrap_or_default().version)
}

/// Asks for a token. Returns `None` if the server has no API key, and so needs no tokens.
pub(crate) async fn issue_token(
    client: &Client,
    request: IssueTokenRequest,
) -> anyhow::Result<Option<String>> {
    match client.clone().issue_token(request).await {
        Ok(reply) => Ok(Some(reply.into_inner().token)),
        Err(status) if reason(&status) == "NO_API_KEY" => Ok(None),
        Err(status) => Err(explain(status)),
    }
}
