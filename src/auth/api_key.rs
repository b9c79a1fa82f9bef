//! An API key, which allows the calls of its role and signs tokens.

use jsonwebtoken::{DecodingKey, EncodingKey};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use super::role::Role;

pub(super) const MIN_KEY_CHARS: usize = 16;

/// What the server derives from an API key. The key itself is not kept.
pub(crate) struct ApiKey {
    /// The SHA-256 of the key, to compare with that of a caller's credential.
    pub(super) digest: [u8; 32],
    pub(super) signing_key: EncodingKey,
    pub(super) verifying_key: DecodingKey,
    pub(super) holder: KeyHolder,
}

/// Whose a key is. While a key is being changed, the old one and the new have the same holder.
#[derive(Default, PartialEq, Eq)]
pub(crate) struct KeyHolder {
    /// Empty if the key has no name.
    pub(super) name: String,
    pub(super) role: Role,
}

impl ApiKey {
    /// Validates a key and derives its secrets. The error never quotes the key.
    pub fn new(key: &SecretString, holder: KeyHolder) -> Result<Self, String> {
        let key = key.expose_secret().trim();
        if key.chars().count() < MIN_KEY_CHARS {
            return Err(format!(
                "an API key needs at least {MIN_KEY_CHARS} characters; make one with `openssl rand -hex 32`"
            ));
        }
        if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("an API key may hold only visible ASCII characters, and no spaces".into());
        }
        let token_secret =
            Sha256::new().chain_update("tictactoe token v1\n").chain_update(key).finalize();
        Ok(Self {
            digest: Sha256::digest(key).into(),
            signing_key: EncodingKey::from_secret(&token_secret)
                .map_err(|error| error.to_string())?,
            verifying_key: DecodingKey::from_secret(&token_secret)
                .map_err(|error| error.to_string())?,
            holder,
        })
    }
}
