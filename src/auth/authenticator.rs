//! Verifies credentials, and issues tokens. A backend has an API key, and its users have tokens.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

use jsonwebtoken::{Algorithm, Header, Validation};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::{sync::watch, time::timeout};

use super::{
    api_key::ApiKey,
    credential::VerifiedCredential,
    error::{AuthError, Result},
    token::{TokenClaims, TokenScope},
};
use crate::engine::Time;

/// Holds the server's API keys. With no key the server is *open*: everyone may do everything.
pub(crate) struct Authenticator {
    keys: watch::Sender<Vec<Arc<ApiKey>>>,
    key_generation: AtomicU64,
    /// Fixed at start-up, so that no reload of the keys can open a server.
    is_open: bool,
    validation: Validation,
}

impl Authenticator {
    pub fn new(keys: Vec<ApiKey>) -> Self {
        // This fails only if the provider is installed already.
        let _ = super::hs256::PROVIDER.install_default();
        let mut validation = Validation::new(Algorithm::HS256);
        // `authenticate` checks the expiry instead, by the service's clock and with no leeway.
        validation.validate_exp = false;
        Self {
            is_open: keys.is_empty(),
            keys: watch::Sender::new(keys.into_iter().map(Arc::new).collect()),
            key_generation: AtomicU64::new(0),
            validation,
        }
    }

    pub fn replace_keys(&self, keys: Vec<ApiKey>) {
        self.keys.send_replace(keys.into_iter().map(Arc::new).collect());
        self.key_generation.fetch_add(1, SeqCst);
    }

    /// Counts the replacements of the keys. While it is unchanged, an accepted key is still valid,
    /// and has the same role.
    pub fn key_generation(&self) -> u64 {
        self.key_generation.load(SeqCst)
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Verifies an API key or a token. Its permissions must still be checked against the call.
    pub fn authenticate(
        &self,
        credential: Option<&[u8]>,
        now: impl FnOnce() -> Time,
    ) -> Result<VerifiedCredential> {
        if self.is_open() {
            return Ok(VerifiedCredential::Open);
        }
        let credential = credential.ok_or(AuthError::CredentialsInvalid(
            "this server needs an API key or a token: send `authorization: Bearer KEY`",
        ))?;
        // Digests are compared in constant time, so timing reveals neither a key nor its length.
        let digest = Sha256::digest(credential);
        let keys = self.keys.borrow();
        if let Some(key) = keys.iter().find(|key| key.digest.ct_eq(&digest).into()) {
            return Ok(VerifiedCredential::Key(key.clone()));
        }
        let verify = |key: &Arc<ApiKey>| {
            let token = jsonwebtoken::decode(credential, &key.verifying_key, &self.validation);
            Some((token.ok()?.claims, key.clone()))
        };
        let unknown = AuthError::CredentialsInvalid("the API key or token is not valid here");
        let (claims, signer): (TokenClaims, _) = keys.iter().find_map(verify).ok_or(unknown)?;
        if claims.expire_time() <= now() {
            return Err(AuthError::CredentialsInvalid("the token has expired: ask for a new one"));
        }
        Ok(VerifiedCredential::Token(Arc::new(claims), signer))
    }

    /// Waits until a credential becomes invalid, because it expires or its key is removed.
    /// Every role may read, so a change of role ends no stream.
    pub async fn until_invalid(&self, credential: &[u8], now: impl Fn() -> Time) -> AuthError {
        let mut keys = self.keys.subscribe();
        loop {
            match self.authenticate(Some(credential), &now) {
                Ok(VerifiedCredential::Token(claims, _)) => {
                    let time_left = now().until(claims.expire_time());
                    let _ = timeout(time_left, keys.changed()).await;
                }
                Ok(_) => _ = keys.changed().await,
                Err(error) => return error,
            }
        }
    }

    /// Signs a token. Also returns when it expires, which is `until` rounded up to a second.
    pub fn issue(
        &self,
        issuer: &VerifiedCredential,
        scope: TokenScope,
        until: Time,
    ) -> Result<(String, Time)> {
        let key = self.signer_for(issuer, &scope)?;
        let claims = TokenClaims::new(scope, until);
        let token = jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &key.signing_key);
        Ok((token.map_err(|_| AuthError::Signing)?, claims.expire_time()))
    }

    /// The key that signs a caller's token: the first that has the same holder as the caller's own.
    /// So that token ends when its holder's keys are dropped, and no other holder's does.
    fn signer_for(&self, issuer: &VerifiedCredential, scope: &TokenScope) -> Result<Arc<ApiKey>> {
        match issuer {
            VerifiedCredential::Open => Err(AuthError::NoApiKey),
            // No ruling can revoke an arbiter's token, so it must end with the very key.
            VerifiedCredential::Key(own) if scope.arbiter().is_some() => Ok(own.clone()),
            VerifiedCredential::Key(own) => {
                let keys = self.keys.borrow();
                Ok(keys.iter().find(|key| key.holder == own.holder).unwrap_or(own).clone())
            }
            VerifiedCredential::Token(_, signer) => Ok(signer.clone()),
        }
    }
}

/// Extracts the key or token from an `authorization: Bearer ...` header.
pub(crate) fn bearer_credential(header: &[u8]) -> Option<&[u8]> {
    let (scheme, credential) = header.split_at_checked("Bearer ".len())?;
    if scheme.eq_ignore_ascii_case(b"Bearer ") { Some(credential.trim_ascii()) } else { None }
}
