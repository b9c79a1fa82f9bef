//! API keys, tokens, and what each allows. Knows no transport and no database.

mod api_key;
mod authenticator;
mod error;
mod hs256;
pub(crate) mod key_files;
mod permission;
mod principal;
mod token;

pub(crate) use api_key::ApiKey;
pub(crate) use authenticator::{Authenticator, VerifiedCredential, bearer_credential};
pub(crate) use error::AuthError;
pub(crate) use permission::Permission;
pub(crate) use principal::{GameToken, Principal};
pub(crate) use token::{TokenClaims, TokenScope};
