//! The errors of checking a credential or issuing a token.

use super::role::Role;

pub(super) type Result<T, E = AuthError> = std::result::Result<T, E>;

/// Why a credential is refused, or a token cannot be issued.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum AuthError {
    /// The credential is missing, unknown or expired.
    #[error("{0}")]
    CredentialsInvalid(&'static str),
    /// The caller may not make this call.
    #[error("{0}")]
    NotPermitted(&'static str),
    #[error("this key has the role {}, and this call needs {}", .role.name(), .required.name())]
    RoleTooLow { role: Role, required: Role },
    #[error(
        "the key that signed this token has the role {}, and this call needs {}",
        .role.name(), .required.name()
    )]
    SignersRoleTooLow { role: Role, required: Role },
    #[error("tokens are signed with an API key, and this server has none: start it with --api-key")]
    NoApiKey,
    #[error("a bug in the server: a token could not be signed")]
    Signing,
}

/// Fails with `NotPermitted` and this message unless the call is allowed.
pub(super) fn require(is_allowed: bool, message: &'static str) -> Result<()> {
    if is_allowed { Ok(()) } else { Err(AuthError::NotPermitted(message)) }
}
