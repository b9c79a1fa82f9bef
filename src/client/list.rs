//! Lists games, across the pages of `ListGames`.

use futures_util::{Stream, TryStreamExt, stream};
use tonic::Response;

use super::{connect::Client, errors::explain, retry::retry};
use crate::proto::{Game, ListGamesRequest};

/// The largest page that the server sends.
pub(crate) const MAX_PAGE_SIZE: i32 = 1000;

/// What to do while the server is unavailable.
#[derive(Clone, Copy)]
pub(crate) enum IfUnavailable {
    Fail,
    Wait,
}

/// Streams the games that match a request, newest first. Each page is fetched when it is needed.
pub(crate) fn list_games(
    client: &Client,
    request: ListGamesRequest,
    if_unavailable: IfUnavailable,
) -> impl Stream<Item = anyhow::Result<Game>> {
    let fetch_page = move |request: Option<ListGamesRequest>| async move {
        let Some(request) = request else { return anyhow::Ok(None) };
        let call = || async { client.clone().list_games(request.clone()).await };
        let page = match if_unavailable {
            IfUnavailable::Fail => call().await.map(Response::into_inner),
            IfUnavailable::Wait => retry(call).await,
        };
        let page = page.map_err(explain)?;
        let next_request = if page.next_page_token.is_empty() {
            None
        } else {
            Some(ListGamesRequest { page_token: page.next_page_token, ..request })
        };
        let games = stream::iter(page.games.into_iter().map(Ok));
        Ok(Some((games, next_request)))
    };
    stream::try_unfold(Some(request), fetch_page).try_flatten()
}
