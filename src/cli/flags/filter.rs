//! The flags that choose which games to list.

use anyhow::{Context, bail};
use clap::ValueEnum;

use crate::{
    client::escape,
    proto::{GameStatus, ListGamesRequest},
};

#[derive(clap::Args)]
pub(crate) struct FilterFlags {
    /// Only games in this state
    #[arg(long)]
    status: Option<StatusFlag>,
    /// Only games with a seat for this user id
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Only games with this label; give it again for games that have several
    #[arg(long = "label", value_parser = parse_label, value_name = "KEY=VALUE")]
    labels: Vec<(String, String)>,
}

#[derive(Clone, Copy, ValueEnum)]
enum StatusFlag {
    InProgress,
    Won,
    Draw,
    Aborted,
}

impl FilterFlags {
    /// The request for the first page of the games that the flags choose.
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
            if request.labels.contains_key(&key) {
                bail!("--label {} is given twice, but a game has one value for it", escape(&key));
            }
            request.labels.insert(key, value);
        }
        Ok(request)
    }
}

fn parse_label(text: &str) -> anyhow::Result<(String, String)> {
    let (key, value) = text.split_once('=').context("must be KEY=VALUE, such as cup=spring")?;
    Ok((key.into(), value.into()))
}
