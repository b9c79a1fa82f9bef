//! API keys with their roles, tokens, and what each allows. Knows no transport and no database.

mod api_key;
mod authenticator;
mod credential;
mod error;
mod hs256;
pub(crate) mod key_files;
mod permission;
mod principal;
mod role;
mod token;

pub(crate) use api_key::ApiKey;
pub(crate) use authenticator::{Authenticator, bearer_credential};
pub(crate) use credential::VerifiedCredential;
pub(crate) use error::AuthError;
pub(crate) use permission::Permission;
pub(crate) use principal::{GameToken, Principal};
pub(crate) use role::Role;
pub(crate) use token::{TokenClaims, TokenScope};
