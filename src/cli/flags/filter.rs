//! The flags that choose which games to list.

use anyhow::{Context, bail};
use clap::{ValueEnum, builder::NonEmptyStringValueParser};
use prost_types::Timestamp;

use crate::{
    client::escape,
    proto::{GameStatus, ListGamesRequest},
};

#[derive(clap::Args)]
pub(crate) struct FilterFlags {
    /// Only games in this state
    #[arg(long)]
    status: Option<StatusFlag>,
    /// Only games that are won, drawn or aborted
    #[arg(long, conflicts_with = "status")]
    finished: bool,
    /// Only games with a seat for this user id
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Only games in which that user is to move, and that are not paused
    #[arg(long, requires = "user")]
    on_turn: bool,
    /// Only games of that user against this one
    #[arg(long, requires = "user", value_parser = NonEmptyStringValueParser::new(), value_name = "ID")]
    opponent: Option<String>,
    /// Only games created at or after this time, such as 2026-03-01 or 2026-03-01T18:00:00+01:00; UTC if it has no offset
    #[arg(long, value_parser = parse_time, value_name = "TIME")]
    created_after: Option<Timestamp>,
    /// Only games created before this time
    #[arg(long, value_parser = parse_time, value_name = "TIME")]
    created_before: Option<Timestamp>,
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
        let mut request = ListGamesRequest {
            user_id: self.user,
            on_turn: self.on_turn,
            opponent_user_id: self.opponent.unwrap_or_default(),
            finished: self.finished,
            created_after: self.created_after,
            created_before: self.created_before,
            page_size,
            ..Default::default()
        };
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

fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    let problem = "must be a date or a time, such as 2026-03-01 or 2026-03-01T18:00:00+01:00";
    text.trim().parse().map_err(|_| problem)
}
