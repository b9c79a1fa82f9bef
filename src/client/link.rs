//! The links of the page.

use anyhow::{Context, ensure};

use super::connect::Remote;
use crate::cli::terminal::game::escape;

/// `view` is such as `game=ID&seat=2`.
pub(crate) fn to_page(remote: &Remote, view: &str, token: Option<&str>) -> String {
    let token = token.map(|token| format!("&token={token}")).unwrap_or_default();
    escape(&format!("{}/#{view}{token}", remote.url().trim_end_matches('/')))
}

/// Takes a game's id, or a link to it, and returns the id and the link's seat. A link also says
/// which server to call, and with which token.
pub(crate) fn open(text: &str, remote: &mut Remote) -> anyhow::Result<(String, Option<i32>)> {
    let text = text.trim();
    let Some((server, fragment)) = text.split_once('#') else {
        ensure!(!text.contains("://"), "this link names no game: it needs its #game=ID");
        return Ok((text.into(), None));
    };
    let field = |name| {
        let mut fields = url::form_urlencoded::parse(fragment.as_bytes());
        fields.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    };
    let id = field("game").context("this link names no game: a round's link is for a browser")?;
    let seat = field("seat").map(|seat| seat.parse()).transpose();
    if !server.is_empty() {
        remote.turn_to(server.trim_end_matches('/'));
    }
    remote.token = field("token").map(Into::into).or(remote.token.take());
    Ok((id, seat.context("this link's seat is no number")?))
}
