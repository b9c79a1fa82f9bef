//! Calls the handler that an RPC's name stands for.

use hyper::{Request, Response};
use tonic::{Status, body::Body};

use super::{
    handlers::Handlers,
    messages::{decode, streaming, unary},
};
use crate::{
    proto::game_service_server::GameService,
    service::{Error, ErrorKind},
};

/// Decodes `message`, runs the handler of `method`, and encodes its reply.
pub(super) async fn call_handler(
    handlers: &Handlers,
    method: &str,
    request: &mut Request<Body>,
    message: Vec<u8>,
) -> Result<Response<Body>, Status> {
    Ok(match method {
        "CreateGame" => unary(handlers.create_game(decode(request, message)?).await?),
        "Move" => unary(handlers.r#move(decode(request, message)?).await?),
        "GetGame" => unary(handlers.get_game(decode(request, message)?).await?),
        "BatchCreateGames" => unary(handlers.batch_create_games(decode(request, message)?).await?),
        "BatchMove" => unary(handlers.batch_move(decode(request, message)?).await?),
        "Resign" => unary(handlers.resign(decode(request, message)?).await?),
        "AbortGame" => unary(handlers.abort_game(decode(request, message)?).await?),
        "OfferDraw" => unary(handlers.offer_draw(decode(request, message)?).await?),
        "EndGame" => unary(handlers.end_game(decode(request, message)?).await?),
        "Arbitrate" => unary(handlers.arbitrate(decode(request, message)?).await?),
        "DeleteGame" => unary(handlers.delete_game(decode(request, message)?).await?),
        "ListGames" => unary(handlers.list_games(decode(request, message)?).await?),
        "ListEvents" => unary(handlers.list_events(decode(request, message)?).await?),
        "WatchGame" => streaming(handlers.watch_game(decode(request, message)?).await?),
        "WatchEvents" => streaming(handlers.watch_events(decode(request, message)?).await?),
        "IssueToken" => unary(handlers.issue_token(decode(request, message)?).await?),
        "SuggestMove" => unary(handlers.suggest_move(decode(request, message)?).await?),
        _ => return Err(Error::from(ErrorKind::Bug("an RPC has no handler")).into()),
    })
}
