//! The links of the page.

use super::{remote::Remote, screen::escape};

/// `view` is such as `game=ID&seat=2`.
pub(super) fn to_page(remote: &Remote, view: &str, token: Option<&str>) -> String {
    let token = token.map(|token| format!("&token={token}")).unwrap_or_default();
    escape(&format!("{}/#{view}{token}", remote.url().trim_end_matches('/')))
}
