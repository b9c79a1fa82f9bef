//! Reads and writes links to the web page, such as `http://HOST/#game=ID&seat=2&token=TOKEN`.

use anyhow::{Context, ensure};
use secrecy::SecretString;

use super::{connect::Remote, text::escape};

/// A game that a user named, by a link or by its id alone.
pub(crate) struct GameLink {
    pub game_id: String,
    pub seat: Option<i32>,
    pub server: Option<String>,
    pub token: Option<SecretString>,
}

impl GameLink {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let text = text.trim();
        let Some((server, fragment)) = text.split_once('#') else {
            ensure!(!text.contains("://"), "this link names no game: it needs its #game=ID");
            return Ok(Self { game_id: text.into(), seat: None, server: None, token: None });
        };
        let field = |name| {
            let mut fields = url::form_urlencoded::parse(fragment.as_bytes());
            fields.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
        };
        let game_id =
            field("game").context("this link names no game: a round's link is for a browser")?;
        let seat = field("seat").map(|seat| seat.parse()).transpose();
        let seat = seat.context("this link's seat is no number")?;
        let server =
            if server.is_empty() { None } else { Some(server.trim_end_matches('/').into()) };
        Ok(Self { game_id, seat, server, token: field("token").map(Into::into) })
    }
}

/// A link to the server's page, escaped for printing. `view` says what the page shows, such as
/// `game=ID&seat=2`.
pub(crate) fn page_link(remote: &Remote, view: &str, token: Option<&str>) -> String {
    let token = token.map(|token| format!("&token={token}")).unwrap_or_default();
    escape(&format!("{}/#{view}{token}", remote.url().trim_end_matches('/')))
}
