//! A credential that the server has accepted, and the calls that it allows.

use std::sync::Arc;

use super::{
    api_key::ApiKey,
    error::{AuthError, Result},
    permission::Permission,
    role::Role,
    token::TokenClaims,
};

/// A credential that the server has accepted. It is cheap to clone.
#[derive(Clone)]
pub(crate) enum VerifiedCredential {
    /// The server has no key, so everyone may do everything.
    Open,
    Key(Arc<ApiKey>),
    /// A token, and the key that signed it.
    Token(Arc<TokenClaims>, Arc<ApiKey>),
}

impl VerifiedCredential {
    /// The token's claims, if this is a token.
    pub fn claims(&self) -> Option<&TokenClaims> {
        match self {
            Self::Token(claims, _) => Some(claims),
            Self::Open | Self::Key(_) => None,
        }
    }

    /// The name that the log gives the caller, which may be empty.
    pub fn name(&self) -> &str {
        match self {
            Self::Key(key) => &key.holder.name,
            Self::Token(claims, _) => claims.scope.arbiter().unwrap_or_default(),
            Self::Open => "",
        }
    }

    /// A word for what the credential allows: a key's role, or `seat` or `arbiter` for a token that
    /// can act. Any other token counts as `read`.
    pub fn role_name(&self) -> &'static str {
        let allows = |permission| self.check_permission(permission).is_ok();
        match self {
            Self::Open => Role::Admin.name(),
            Self::Key(key) => key.holder.role.name(),
            Self::Token(..) if allows(Permission::Arbitrate) => "arbiter",
            Self::Token(..) if allows(Permission::Play) => "seat",
            Self::Token(..) => Role::Read.name(),
        }
    }

    /// Checks that the credential may call an RPC that requires this permission. A token must
    /// still be checked against the game that the call names.
    pub fn check_permission(&self, required: Permission) -> Result<()> {
        let role = Role::required_for(required);
        if let Some(claims) = self.claims() {
            claims.scope.check_permission(required)?;
            // Otherwise a `play` key could sign itself a token, and abort games in any name.
            if claims.scope.arbiter().is_some() && role > Role::Read {
                return self.check_role(Role::Admin);
            }
        }
        self.check_role(role)
    }

    /// Checks the role of the key. Whoever holds a key can compute its signatures, so a token is
    /// bound by the role of the key that signed it.
    pub fn check_role(&self, required: Role) -> Result<()> {
        match self {
            Self::Key(key) if key.holder.role < required => {
                Err(AuthError::RoleTooLow { role: key.holder.role, required })
            }
            Self::Token(_, key) if key.holder.role < required => {
                Err(AuthError::SignersRoleTooLow { role: key.holder.role, required })
            }
            _ => Ok(()),
        }
    }
}
