//! Why a credential is refused.

pub(super) type Result<T, E = AuthError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum AuthError {
    #[error("{0}")]
    CredentialsInvalid(&'static str),
    #[error("{0}")]
    NotPermitted(&'static str),
    #[error("tokens are signed with an API key, and this server has none: start it with --api-key")]
    NoApiKey,
    #[error("a bug in the server: a token could not be signed")]
    Signing,
}

/// Refuses with `advice` unless the call `is_allowed`.
pub(super) fn require(is_allowed: bool, advice: &'static str) -> Result<()> {
    if is_allowed { Ok(()) } else { Err(AuthError::NotPermitted(advice)) }
}
