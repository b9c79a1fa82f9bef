//! Flags that choose games, and the games that they find.

use anyhow::{Context, ensure};
use clap::ValueEnum;
use futures_util::{Stream, TryStreamExt, stream};
use tonic::Response;

use crate::{
    cli::terminal::game as screen,
    client::{
        connect::{Client, explain},
        follow::retry,
    },
    proto::{Game, GameStatus, ListGamesRequest},
};

pub(crate) const MAX_PAGE_SIZE: i32 = 1000;

#[derive(clap::Args)]
pub(crate) struct FilterFlags {
    /// Only games in this state
    #[arg(long)]
    status: Option<StatusFlag>,
    /// Only games with a seat for this user id
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Only games with this label; give it again for games that have several
    #[arg(long = "label", value_parser = label, value_name = "KEY=VALUE")]
    labels: Vec<(String, String)>,
}

#[derive(Clone, Copy, ValueEnum)]
enum StatusFlag {
    InProgress,
    Won,
    Draw,
    Aborted,
}

/// What to do while the server cannot be reached.
#[derive(Clone, Copy)]
pub(crate) enum IfUnavailable {
    Fail,
    Wait,
}

impl FilterFlags {
    pub fn request(self, page_size: i32) -> anyhow::Result<ListGamesRequest> {
        let mut request = ListGamesRequest { user_id: self.user, page_size, ..Default::default() };
        request.set_status(match self.status {
            None => GameStatus::Unspecified,
            Some(StatusFlag::InProgress) => GameStatus::InProgress,
            Some(StatusFlag::Won) => GameStatus::Won,
            Some(StatusFlag::Draw) => GameStatus::Draw,
            Some(StatusFlag::Aborted) => GameStatus::Aborted,
        });
        for (key, value) in self.labels {
            let twice = format!("--label {} is given twice", screen::escape(&key));
            let is_new = request.labels.insert(key, value).is_none();
            ensure!(is_new, "{twice}, but a game has one value for it");
        }
        Ok(request)
    }
}

/// Newest first, a page at a time.
pub(crate) fn games(
    client: &Client,
    request: ListGamesRequest,
    if_unavailable: IfUnavailable,
) -> impl Stream<Item = anyhow::Result<Game>> {
    let next_page = move |request: Option<ListGamesRequest>| async move {
        let Some(request) = request else { return anyhow::Ok(None) };
        let call = || async { client.clone().list_games(request.clone()).await };
        let page = match if_unavailable {
            IfUnavailable::Fail => call().await.map(Response::into_inner),
            IfUnavailable::Wait => retry(call).await,
        };
        let page = page.map_err(explain)?;
        let next = ListGamesRequest { page_token: page.next_page_token, ..request };
        let next = Some(next).filter(|next| !next.page_token.is_empty());
        Ok(Some((stream::iter(page.games.into_iter().map(Ok)), next)))
    };
    stream::try_unfold(Some(request), next_page).try_flatten()
}

fn label(text: &str) -> anyhow::Result<(String, String)> {
    let (key, value) = text.split_once('=').context("must be KEY=VALUE, such as cup=spring")?;
    Ok((key.into(), value.into()))
}
